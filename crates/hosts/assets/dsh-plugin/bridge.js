// The plugin's one way to crew: `crew dsh-bridge` as a child process, spoken to in JSON lines. The child starts the
// daemon when a call needs it and carries on through its death, so this file only has to keep the child alive.
import { spawn } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'
import { byLine } from './session.js'

/**
 * @typedef {{ error: string, code: string }} Refusal
 * @typedef {{ resolve(value: any): void, reject(error: Error): void, onNotice?: (notice: any) => unknown }} Pending
 * @typedef {import('node:child_process').ChildProcessWithoutNullStreams} Child
 */

const FIRST_PAUSE_MS = 100
const LONGEST_PAUSE_MS = 10_000

/** Why a call gave no answer. The message is a sentence for people. */
export class CrewError extends Error {
  /** @param {Refusal} refusal @param {boolean} [isLost] The child died or did not start, so the call may be worth repeating. */
  constructor(refusal, isLost = false) {
    super(refusal.error)
    this.isLost = isLost
    this.refusal = refusal
  }
}

/** @param {unknown} error */
export function describe(error) {
  return error instanceof Error ? error.message : String(error)
}

/** Runs a step whose failure, now or later, must not reach DSH. @param {() => unknown} step */
export function quietly(step) {
  new Promise(resolve => resolve(step())).catch(() => {})
}

/** What `crew install dsh` left beside the plugin. @returns {{ program?: string, home?: string }} */
function installed() {
  try {
    return JSON.parse(readFileSync(new URL('crew.json', import.meta.url), 'utf8')) ?? {}
  } catch {
    return {}
  }
}

export class Bridge {
  /** @type {Child | undefined} */
  #child
  /** @type {Map<number, Pending>} */
  #pending = new Map()
  /** @type {Set<() => unknown>} */
  #listeners = new Set()
  /** @type {NodeJS.Timeout | undefined} */
  #restart
  #pause = FIRST_PAUSE_MS
  #lastId = 0
  #isClosed = false
  #command

  /** @param {string} [command] The binary, when the plugin's config names it. */
  constructor(command) {
    this.#command = command
  }

  get isConnected() {
    return this.#child?.pid !== undefined
  }

  /** How to run crew. It is looked up anew each time, since crew may be installed or moved while DSH runs. */
  locate() {
    const { program, home } = installed()
    return {
      program: this.#command || (program && existsSync(program) ? program : 'crew'),
      env: home ? { CREW_HOME: home, ...process.env } : process.env,
    }
  }

  /**
   * Rejects with a `CrewError`. An aborted call still settles, once crew has stopped it.
   * @param {string} method @param {object} [params]
   * @param {{ signal?: AbortSignal, onNotice?: Pending['onNotice'] }} [options]
   * @returns {Promise<any>}
   */
  async call(method, params = {}, { signal, onNotice } = {}) {
    if (signal?.aborted) throw new CrewError({ error: 'The call was cancelled.', code: 'invalid' })
    const { stdin } = this.#connect()
    const id = ++this.#lastId
    // A lone surrogate, which a model can write, is not JSON to crew.
    const line = JSON.stringify({ id, method, params }, (_, value) => (typeof value === 'string' ? value.toWellFormed() : value))
    const cancel = () => stdin.write(`${JSON.stringify({ id, method: 'cancel' })}\n`)
    signal?.addEventListener('abort', cancel)
    try {
      return await new Promise((resolve, reject) => {
        this.#pending.set(id, { resolve, reject, onNotice })
        stdin.write(`${line}\n`)
      })
    } finally {
      this.#pending.delete(id)
      signal?.removeEventListener('abort', cancel)
    }
  }

  /**
   * Runs `listener` for the present child and for each later one, since a new child knows nothing of the last.
   * @param {() => unknown} listener @returns {() => void} Stops that.
   */
  onConnect(listener) {
    const stop = this.onReconnect(listener)
    quietly(this.isConnected ? listener : () => this.#connect())
    return stop
  }

  /** As `onConnect`, for later children only. @param {() => unknown} listener @returns {() => void} */
  onReconnect(listener) {
    this.#listeners.add(listener)
    return () => void this.#listeners.delete(listener)
  }

  /** Jobs go on: they are the daemon's. */
  close() {
    this.#isClosed = true
    clearTimeout(this.#restart)
    this.#child?.stdin.end()
  }

  /** @returns {Child} */
  #connect() {
    if (this.#isClosed) throw new CrewError({ error: "crew's plugin has been unloaded.", code: 'unavailable' })
    if (this.#child) return this.#child
    clearTimeout(this.#restart)
    const { program, env } = this.locate()
    const child = spawn(program, ['dsh-bridge'], { env, windowsHide: true })
    let complaint = ''
    child.on('error', error => this.#lose(child, `crew cannot be started (${error.message}). Install crew, then run \`crew install dsh\`.`))
    child.on('close', (code, signal) => {
      const cause = complaint.trim().split('\n')[0] || (signal ?? `exit code ${code}`)
      this.#lose(child, `crew stopped (${cause}). Its jobs go on, and \`crew jobs\` lists them. If this repeats, run \`crew install dsh\`.`)
    })
    for (const stream of [child.stdin, child.stdout, child.stderr]) stream.on('error', () => {})
    child.stderr.setEncoding('utf8').on('data', text => (complaint = (complaint + text).slice(0, 500)))
    child.stdout.on('data', byLine(line => quietly(() => this.#receive(JSON.parse(line)))))
    this.#child = child
    if (this.isConnected) for (const listener of this.#listeners) quietly(listener)
    return child
  }

  /** @param {{ id: number, ok?: unknown, error?: Refusal, notice?: unknown }} reply */
  #receive(reply) {
    this.#pause = FIRST_PAUSE_MS
    const pending = this.#pending.get(reply.id)
    if ('notice' in reply) return pending?.onNotice?.(reply.notice)
    return reply.error ? pending?.reject(new CrewError(reply.error)) : pending?.resolve(reply.ok)
  }

  /** @param {Child} child @param {string} error */
  #lose(child, error) {
    if (this.#child !== child) return
    this.#child = undefined
    for (const pending of this.#pending.values()) pending.reject(new CrewError({ error, code: 'unavailable' }, true))
    if (this.#isClosed) return
    this.#restart = setTimeout(() => quietly(() => this.#connect()), this.#pause).unref()
    this.#pause = Math.min(this.#pause * 2, LONGEST_PAUSE_MS)
  }
}
