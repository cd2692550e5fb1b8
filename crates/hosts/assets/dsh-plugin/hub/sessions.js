// The jobs' sessions as DSH Web holds them: made, titled, grouped by folder, and kept open for a person to go on with.
import { quietly } from '../bridge.js'
import { jobs, works } from '../session.js'

/**
 * @typedef {import('../session.js').Agent & {
 *   session: { seq: number, requestHeader(): unknown },
 *   followup(message: object): void, cancel(cause: object): void, whenIdle(): Promise<void>,
 * }} WebAgent
 * @typedef {import('./visit.js').Terms} Terms
 */

/** DSH itself never unloads a session. Closing one blanks a page that shows it, so the latest stay. */
const KEPT_OPEN = 32

/**
 * Some presets keep a shell open between commands, in the sandbox that it was started in.
 * @param {import('../index.js').Context} ctx @param {import('../session.js').Agent} agent
 */
export async function closeShells(ctx, agent) {
  const terminals = ctx.get('agentPresets').serviceFor(agent, 'terminals')
  /** @type {{ sessionId: string }[]} */
  const open = terminals?.list(agent) ?? []
  if (open.length === 0) return
  await Promise.all(open.map(shell => terminals.kill(agent, shell.sessionId)))
  // The tool forgets a closed shell only when a command fails on it, and that should not be one of the model's.
  const tool = ctx.get('tools').get(process.platform === 'win32' ? 'pwsh' : 'bash', agent)
  await tool?.execute({ command: 'exit' }, { agent, signal: new AbortController().signal }).catch(() => {})
}

export class Sessions {
  #ctx
  /** The sessions made here that are still loaded, oldest first. @type {Map<WebAgent, { dispose(): Promise<void>, seq?: number }>} */
  #made = new Map()
  /** One after another, so that jobs which start together in a new folder make one group. @type {Promise<unknown>} */
  #grouping = Promise.resolve()

  /** @param {import('../index.js').Context} ctx */
  constructor(ctx) {
    this.#ctx = ctx
  }

  /** @param {string | null} wanted @returns {Promise<string>} */
  async preset(wanted) {
    return (await this.#ctx.get('agentPresets').resolve(wanted ?? undefined)).id
  }

  /** @param {string} sessionId @param {string} cwd @param {string | null} preset @returns {Promise<WebAgent>} */
  async create(sessionId, cwd, preset) {
    const agentPreset = await this.preset(preset)
    const setup = async (/** @type {object} */ scope) => void (await this.#ctx.get('agentPresets').mount(scope, agentPreset))
    const { provider, model } = this.#ctx.get('agentDefaultModel').currentSelection()
    const made = await this.#ctx.get('agents').create({ sessionId, meta: { cwd, agentPreset }, agentOptions: { provider, model }, setup })
    this.#made.set(made.agent, { dispose: () => made.dispose() })
    return made.agent
  }

  /** @param {string} sessionId @param {string} [cwd] Its sandbox is rooted where it began. @returns {Promise<WebAgent>} */
  async resume(sessionId, cwd) {
    const { agent, error } = await this.#ctx.get('sessionController').resolveAgent(sessionId)
    if (error) throw error
    if (cwd !== undefined && agent.session.header.cwd !== cwd) throw new Error(`the session belongs to ${agent.session.header.cwd}`)
    const made = this.#made.get(agent)
    if (made) made.seq = undefined
    return agent
  }

  /** The job does not wait for this, and runs without it. @param {WebAgent} agent @param {Terms} terms */
  present({ session }, { title, grouped }) {
    if (title !== null) works(() => this.#ctx.get('sessionTitle').rename(session, title))
    if (!grouped) return
    const group = async () => {
      const registry = this.#ctx.get('workspaceRegistry')
      const workspace = (await registry.resolveByPath(session.header.cwd)) ?? (await registry.create(session.header.cwd))
      await workspace.attachSession(session.header.id)
    }
    this.#grouping = this.#grouping.then(group).catch(() => {})
  }

  /** Saves the session, and unloads those that nobody is likely to look at. @param {WebAgent} agent @param {Terms} terms */
  async putBack(agent, { grouped, title }) {
    await this.#ctx.get('sessions').flush(agent.session)
    const made = this.#made.get(agent)
    if (!made) return
    this.#made.delete(agent)
    if (!agent.session.requestHeader() || (title === null && !grouped)) return made.dispose()
    this.#made.set(agent, { ...made, seq: agent.status === 'idle' ? agent.session.seq : undefined })
    const resting = [...this.#made].filter(([{ session }, { seq }]) => seq === session.seq && !jobs.has(session.header.id))
    for (const [old, { dispose }] of resting.slice(0, -KEPT_OPEN)) quietly(() => this.#unload(old, dispose))
  }

  /** @param {WebAgent} agent @param {() => Promise<void>} dispose */
  async #unload(agent, dispose) {
    this.#made.delete(agent)
    const row = this.#ctx.get('sessionController').listState.summaryFor(agent.session)
    await dispose()
    // An open page takes an unloaded session off its list, though it can be opened as before.
    const events = /** @type {any} */ (this.#ctx)
    events.emit('api-session/added', { ...row, agentAvailable: false })
  }
}
