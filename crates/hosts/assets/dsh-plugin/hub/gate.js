// Keeps `crew hub-gate` running. It owns the socket, because only runners may connect and Node cannot tell who does.
// Each line to or from it starts with the number of a connection. A number alone ends that connection.
import { spawn } from 'node:child_process'

import { byLine, works } from '../session.js'

/**
 * @typedef {{ send(message: object): void, end(): void }} Line One runner's connection.
 * @typedef {{ receive(message: any): void, leave(): void }} Visitor
 */

const FIRST_PAUSE_MS = 100
const LONGEST_PAUSE_MS = 10_000

/**
 * Settles when the first gate is open or has failed. A gate that ends is started again either way, and the seam's state
 * follows each one.
 * @param {import('../index.js').Context} ctx @param {import('../index.js').Crew} crew @param {(line: Line) => Visitor} welcome
 * @returns {Promise<void>}
 */
export function openGate(ctx, { bridge, attempt }, welcome) {
  const { promise, resolve, reject } = /** @type {PromiseWithResolvers<void>} */ (Promise.withResolvers())
  let pause = FIRST_PAUSE_MS
  let isWanted = true
  let close = () => {}

  const start = () => {
    const { program, env } = bridge.locate()
    const child = spawn(program, ['hub-gate', String(process.pid)], { env, windowsHide: true })
    /** @type {Map<string, Visitor>} */
    const visitors = new Map()
    let complaint = ''
    /** @param {string} id */
    const lineOf = id => ({
      send: (/** @type {object} */ message) => void child.stdin.write(`${id} ${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`),
      end: () => void child.stdin.write(`${id}\n`),
    })
    /** @param {string} line */
    const take = line => {
      const [id] = line.split(' ', 1)
      if (id === 'open') {
        pause = FIRST_PAUSE_MS
        resolve()
        attempt('hub', () => {})
      } else if (id === line) {
        visitors.get(id)?.leave()
        visitors.delete(id)
      } else {
        if (!visitors.has(id)) visitors.set(id, welcome(lineOf(id)))
        visitors.get(id)?.receive(JSON.parse(line.slice(id.length)))
      }
    }
    child.on('error', error => (complaint = error.message))
    child.on('close', (code, signal) => {
      for (const visitor of visitors.values()) works(() => visitor.leave())
      const fault = new Error(`crew's gate is closed: ${complaint.trim().split('\n')[0] || (signal ?? `exit code ${code}`)}`)
      reject(fault)
      // Recorded after the pause, since the Ctrl-C that ends DSH reaches the gate first and is no fault.
      const retry = () => attempt('hub', () => Promise.reject(fault)).then(() => isWanted && works(start))
      setTimeout(() => isWanted && retry(), pause).unref()
      pause = Math.min(pause * 2, LONGEST_PAUSE_MS)
    })
    for (const stream of [child.stdin, child.stdout, child.stderr]) stream.on('error', () => {})
    child.stderr.setEncoding('utf8').on('data', text => (complaint = (complaint + text).slice(0, 500)))
    child.stdout.on('data', byLine(take))
    close = () => {
      // At once: the limits on a job's tools go with the plugin.
      for (const visitor of visitors.values()) works(() => visitor.leave())
      child.stdin.end()
    }
  }

  ctx.effect(() => () => {
    isWanted = false
    close()
  })
  start()
  return promise
}
