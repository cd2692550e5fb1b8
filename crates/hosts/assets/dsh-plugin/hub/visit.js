// One runner's connection: a session is opened or resumed, takes one turn for a job, and is then the person's again.
import { randomUUID } from 'node:crypto'

import { describe, quietly } from '../bridge.js'
import { PERSONA_SECTION, configure, fork, instruct, jobs, steer, userMessage } from '../session.js'
import { Choice } from './choice.js'
import { closeShells } from './sessions.js'
import { Turn } from './turn.js'

/**
 * @typedef {import('../index.js').Context} Context
 * @typedef {import('./sessions.js').WebAgent} WebAgent
 * @typedef {import('../session.js').Job & { offered: string[] }} HubJob
 * @typedef {{ name: string, command: string, args: string[], env: { name: string, value: string }[] }} Server
 * @typedef {{ preset: string | null, title: string | null, grouped: boolean, offered: string[] }} Terms
 */

/** The visit that has each session. @type {Map<string, Visit>} */
export const visits = new Map()

export class Visit {
  /** @type {Turn | undefined} */
  turn
  #ctx
  #sessions
  #line
  #choice
  #id = ''
  #cwd = ''
  /** @type {Terms} */
  #terms = { preset: null, title: null, grouped: false, offered: [] }
  /** @type {Server[]} */
  #servers = []
  /** @type {WebAgent | undefined} */
  #agent
  /** What takes the job's marks off the session. @type {(() => unknown)[]} */
  #undo = []
  /** @type {Map<number, (result: any) => void>} */
  #asked = new Map()
  #lastAsked = 0
  #isCancelled = false
  /** Each step waits for the one before, so that leaving never overtakes opening. @type {Promise<unknown>} */
  #steps = Promise.resolve()
  /** @type {Promise<unknown> | undefined} */
  #closing

  /** @param {Context} ctx @param {import('./sessions.js').Sessions} sessions @param {import('./gate.js').Line} line */
  constructor(ctx, sessions, line) {
    this.#ctx = ctx
    this.#sessions = sessions
    this.#line = line
    this.#choice = new Choice(ctx)
  }

  /** @param {{ id?: any, method?: string, params?: any, result?: unknown }} message */
  receive({ id, method, params, result }) {
    if (method === undefined) return this.#asked.get(id)?.(result)
    if (method === 'session/cancel') return this.#cancel()
    if (method === '_crew/command') return quietly(() => this.#obey(params))
    quietly(() =>
      this.#answer(method, params).then(
        result => this.#line.send({ id, result: result ?? {} }),
        error => this.#line.send({ id, error: { code: -32603, message: describe(error) } }),
      ),
    )
  }

  /** The runner is gone, and nothing outlives it. */
  leave() {
    this.#cancel()
    quietly(() => this.#close())
  }

  #cancel() {
    this.#isCancelled = true
    this.turn?.cancel()
  }

  /** @template T @param {() => Promise<T>} step */
  #inOrder(step) {
    const outcome = this.#steps.then(step)
    this.#steps = outcome.catch(() => {})
    return outcome
  }

  /** @param {string} method @param {any} params @returns {Promise<unknown>} */
  async #answer(method, params) {
    switch (method) {
      case 'initialize':
        // The gate opens while DSH is still loading its providers and presets.
        await this.#ctx.get('loader').await()
        this.#line.send({ method: '_crew/hello', params: { commands: true, events: true, mode: true } })
        return { protocolVersion: 1, agentCapabilities: { promptCapabilities: { image: true }, sessionCapabilities: { close: {}, resume: {} } } }
      case '_crew/terms':
        return this.#agree(params)
      case '_crew/await_idle':
        await visits.get(params.sessionId)?.closed()
        return (await this.#sessions.resume(params.sessionId)).whenIdle()
      case 'session/new':
      case 'session/resume':
        // A new session is made only once it has a job, so that asking for the models leaves none behind.
        this.#id = params.sessionId ?? `session-${randomUUID()}`
        this.#cwd = params.cwd
        this.#servers = params.mcpServers ?? []
        if (params.sessionId) this.#agent = await this.#sessions.resume(params.sessionId, params.cwd)
        return { sessionId: this.#id, configOptions: await this.#choice.options() }
      case 'session/set_config_option':
        return { configOptions: await this.#choice.set(params.configId, params.value) }
      case 'session/prompt':
        return (await this.#inOrder(() => this.#prompt(params.prompt))).ended
      case 'session/close':
        await this.#close()
        return {}
      default:
        throw new Error(`crew's plugin does not know ${method}. Run \`crew install dsh\` and restart DSH Web.`)
    }
  }

  closed() {
    return this.#closing
  }

  /** @param {Terms} terms */
  async #agree(terms) {
    /** @type {{ id: string }[]} */
    const presets = terms.preset === null ? [] : await this.#ctx.get('agentPresets').list()
    this.#terms = terms
    return { presets: presets.map(preset => preset.id) }
  }

  /** @param {any} params */
  async #obey(params) {
    /** @type {HubJob['report']} */
    const report = (type, details) => {
      // A turn that a person had queued may come before the job's.
      if (type !== 'done' && type !== 'steered' && !this.turn?.hasBegun) return
      this.#line.send({ method: '_crew/report', params: { sessionId: params.sessionId, type, ...details } })
    }
    const command = { ...params, offered: this.#terms.offered, report }
    if (params.type === 'steer') return this.turn?.hasBegun ? steer(this.#ctx, command) : report('steered', { taken: false })
    const step = async () => {
      if (params.type === 'fork') return fork(this.#ctx, command, { agentPreset: await this.#sessions.preset(this.#terms.preset) })
      this.#agent ??= await this.#sessions.create(this.#id, this.#cwd, this.#terms.preset)
      await this.#agent.whenIdle()
      if (this.#closing || visits.has(this.#id)) throw new Error('another job has the session')
      visits.set(this.#id, this)
      return configure(this.#ctx, command, agent => this.#equip(agent, command))
    }
    return this.#inOrder(step).catch(error => report('done', { error: describe(error) }))
  }

  /** @param {import('../session.js').Agent} agent @param {HubJob} job */
  async #equip(agent, job) {
    await closeShells(this.#ctx, agent)
    for (const { name, command, args, env } of this.#servers) {
      const client = await this.#ctx.get('loader').import('@deepseek-ai/dsh-mcp-client')
      const variables = Object.fromEntries(env.map(({ name, value }) => [name, value]))
      const config = { transport: 'stdio', serverName: name, command, args, env: variables, cwd: this.#cwd, failOnStartupError: true }
      const mounted = /** @type {any} */ (agent.ctx).plugin(client, config)
      this.#undo.push(() => mounted.dispose())
      await mounted
    }
    const dismiss = instruct(agent, job)
    if (!dismiss) return true
    this.#undo.push(dismiss)
    // A preset may have a system prompt that takes no additions.
    /** @type {{ sections: { name: string }[] }} */
    const { sections } = await this.#ctx.get('systemPrompt').assemble({ agent, scope: agent })
    return sections.some(section => section.name === PERSONA_SECTION)
  }

  /** @param {({ type: 'text', text: string } | { type: 'image', data: string, mimeType: string })[]} blocks */
  async #prompt(blocks) {
    const [agent, job] = [this.#agent, jobs.get(this.#id)]
    if (!agent || !job || visits.get(this.#id) !== this) throw new Error('the session has no job')
    const images = blocks.filter(block => block.type === 'image').map(image => ({ data: Buffer.from(image.data, 'base64'), mediaType: image.mimeType }))
    if (images.length > 0) this.#choice.requireImages()
    /** @type {object[]} */
    const stored = images.length > 0 ? await this.#ctx.get('attachments').saveImages(images) : []
    if (this.#isCancelled) return { ended: { stopReason: 'cancelled' } }

    this.#choice.applyTo(agent)
    this.#sessions.present(agent, this.#terms)
    this.turn = new Turn(this.#ctx, agent, job, {
      update: update => this.#line.send({ method: 'session/update', params: { sessionId: this.#id, update } }),
      ask: (method, params) => this.#ask(method, params),
      release: () => this.#release(),
      abandon: this.#line.end,
    })
    const content = [...blocks.filter(block => block.type === 'text'), ...stored.map(attachment => ({ type: 'image', attachment }))]
    return { ended: this.turn.take(userMessage(content)) }
  }

  /** @param {string} method @param {object} params @returns {Promise<any>} */
  #ask(method, params) {
    const id = ++this.#lastAsked
    this.#line.send({ id, method, params: { sessionId: this.#id, ...params } })
    return new Promise(resolve => this.#asked.set(id, resolve)).finally(() => this.#asked.delete(id))
  }

  /** From here on the session has its preset's own tools, and DSH Web answers its approvals. */
  #release() {
    this.turn = undefined
    if (visits.get(this.#id) !== this || !jobs.delete(this.#id)) return
    const undone = this.#undo.splice(0).map(async undo => undo())
    this.#steps = Promise.allSettled([this.#steps, ...undone])
  }

  #close() {
    this.#closing ??= this.#inOrder(async () => {
      if (!this.#agent) return
      const isOurs = visits.get(this.#id) === this
      try {
        await this.turn?.finish()
      } finally {
        this.#release()
      }
      if (isOurs) await this.#sessions.putBack(this.#agent, this.#terms).finally(() => visits.delete(this.#id))
    })
    return this.#closing
  }
}
