// What makes a DSH session a job's, in DSH Web (`hub/`) and in crew's own DSH (the driver's companion script) alike:
// its sandbox, persona and credential, forks, steering, and reports of steps, text and tokens. It decides nothing.
//
// The driver carries a copy of this file, so it imports no other. Nothing here may throw into DSH.
import { randomUUID } from 'node:crypto'

/**
 * @typedef {import('./index.js').Context} Context
 * @typedef {{ header: { id: string, cwd: string, parentSession?: string, origin?: string, isSeeded?: boolean } }} Session
 * @typedef {{ session: Session, ctx: Context, status?: string, steer?: (message: object) => void }} Agent
 * @typedef {{ sessionId: string, report(type: string, details?: object): void }} Command From the driver, with the way back.
 * @typedef {Command & {
 *   mode: string, credential: string, sandbox: import('./sandbox.js').JobSandbox | null,
 *   instructions: string | null, withheld: string[], skills: string | null,
 * }} Job
 * @typedef {{ type: string, data: any }} SessionEvent
 */

export const PERSONA_SECTION = 'crew:persona'

/** `isConfined` is set once `sandbox.js` has patched DSH's services. */
export const features = { isConfined: false }

/** Each job under its session's id. @type {Map<string, Job>} */
export const jobs = new Map()
/** Sessions whose current model call has streamed its text. @type {Set<string>} */
const streamed = new Set()

/** @param {() => void} step @returns {boolean} */
export function works(step) {
  try {
    step()
    return true
  } catch {
    return false
  }
}

/** Turns chunks into lines. Unlike `readline`, it ends none at U+2028. @param {(line: string) => void} take */
export function byLine(take) {
  const decoder = new TextDecoder()
  let partial = ''
  return (/** @type {Buffer} */ chunk) => {
    const lines = decoder.decode(chunk, { stream: true }).split('\n')
    lines[0] = partial + lines[0]
    partial = lines.pop() ?? ''
    for (const line of lines) works(() => take(line))
  }
}

/**
 * The job that a session works for. DSH's own subagents work for their parent's, and a person's fork does not.
 * @param {Context} ctx @param {string | undefined} id @returns {Job | undefined}
 */
export function jobOf(ctx, id) {
  if (id === undefined || jobs.size === 0) return undefined
  /** @type {Session['header'] | undefined} */
  const header = ctx.get('agents').get(id)?.session.header
  return jobs.get(id) ?? (header?.isSeeded && header.origin !== 'subagent' ? undefined : jobOf(ctx, header?.parentSession))
}

/** @param {object[]} content */
export function userMessage(content) {
  return { id: randomUUID(), role: 'user', content, source: { kind: 'user' } }
}

/**
 * Makes the session the job's, and holds it to the job's level.
 * @param {Context} ctx @param {Job} job
 * @param {(agent: Agent) => boolean | Promise<boolean>} equip Says whether the persona is in the system prompt.
 */
export async function configure(ctx, job, equip) {
  /** @type {Agent | undefined} */
  const agent = ctx.get('agents').get(job.sessionId)
  const outcome = { error: /** @type {string | null} */ (null), no_sandbox: false, is_confined: features.isConfined, can_steer: Boolean(agent?.steer), has_instructions: false }
  try {
    if (!agent) throw new Error('the session is not open')
    jobs.set(job.sessionId, job)
    outcome.has_instructions = await equip(agent)
    ctx.get('permissionPresets').set?.(agent.session, job.mode)
    const mode = ctx.get('sandboxPolicy').resolve?.({ session: agent.session }).mode ?? job.mode
    if (mode !== job.mode) throw new Error(`its sandbox is still in ${mode} mode`)
    // Without crew's launcher, commands need DSH's own sandbox.
    if (job.sandbox?.launcher.length === 0) await ctx.get('sandbox').confine(['true'], { mode, workspaceRoot: agent.session.header.cwd })
  } catch (error) {
    if (error instanceof Error && error.name === 'SandboxUnavailableError') outcome.no_sandbox = true
    else outcome.error = String(error)
  }
  job.report('done', outcome)
}

/**
 * DSH stores no section, so this is done on every turn.
 * @param {Agent} agent @param {Job} job @returns {(() => void) | undefined} Takes the persona away again.
 */
export function instruct(agent, { instructions }) {
  if (instructions === null) return undefined
  const prompt = agent.ctx.get('systemPrompt')
  return prompt.section({ name: PERSONA_SECTION, order: prompt.getSectionOrder('DEPLOYMENT_PERSONA_SUFFIX'), text: instructions, interpolate: false })
}

/** @param {Context} ctx @param {Command & { original: string, cwd: string }} command @param {object} [meta] More for the copy's header. */
export async function fork(ctx, { sessionId, original, cwd, report }, meta) {
  let view
  try {
    view = await ctx.get('sessionQuery').observeSession(original)
    /** @type {SessionEvent[]} */
    const events = view.events
    const completed = events.slice(0, events.map(event => event.type).lastIndexOf('turn/end') + 1)
    /** What names the original's folder and id has to name the copy's. @type {Record<string, object>} */
    const own = { 'working-directory/change': { cwd }, 'session-log-deepseek/delivery-accepted': { sessionId } }
    const seed = completed.map(event => (own[event.type] ? { ...event, data: { ...event.data, ...own[event.type] } } : event))
    if (seed.length === 0) throw new Error('it has no completed turn')
    // The copy names no parent, because ACP does not resume a session that has one.
    const copy = await ctx.get('agents').create({ sessionId, seed, inheritedEventCount: seed.length, meta: { ...meta, cwd, isSeeded: true } })
    // What was waiting for the original's next turn is not for the copy.
    works(() => copy.agent.inbox.clear())
    await ctx.get('sessions').flush(copy.agent.session)
    await copy.dispose()
    report('done')
  } catch (error) {
    report('done', { error: String(error) })
  } finally {
    view?.[Symbol.dispose]?.()
  }
}

/** @param {Context} ctx @param {Command & { text: string }} command */
export function steer(ctx, { sessionId, text, report }) {
  /** @type {Agent | undefined} */
  const agent = jobs.has(sessionId) ? ctx.get('agents').get(sessionId) : undefined
  // An idle agent would start a turn that nobody is waiting for.
  const taken = agent !== undefined && agent.status !== 'idle' && works(() => agent.steer?.(userMessage([{ type: 'text', text }])))
  report('steered', { taken })
}

/** @param {Context} ctx */
export function reportEvents(ctx) {
  ctx.on('session/event', (/** @type {Session} */ session, /** @type {SessionEvent} */ event) => {
    works(() => {
      const job = jobOf(ctx, session.header.id)
      if (job && event.type === 'assistant/message' && event.data.usage) reportUsage(job, event.data.usage)
      if (job?.sessionId === session.header.id) reportOwnEvent(job, event)
    })
  })
  ctx.on('agent/assistant-stream', (/** @type {{ agent: Agent, frame: { chunk?: { type: string, text?: string } } }} */ stream) => {
    works(() => {
      const job = jobs.get(stream.agent.session.header.id)
      const { type, text } = stream.frame.chunk ?? {}
      if (!job || !text || (type !== 'text-delta' && type !== 'reasoning-delta')) return
      streamed.add(job.sessionId)
      job.report(type === 'text-delta' ? 'text' : 'thought', { text })
    })
  })
}

/** @param {Job} job @param {Record<string, number | undefined>} usage */
function reportUsage(job, usage) {
  const input = (usage.inputTokens ?? 0) + (usage.cacheReadTokens ?? 0) + (usage.cacheWriteTokens ?? 0)
  job.report('usage', { tokens: { input, output: usage.outputTokens ?? 0, reasoning: usage.reasoningTokens ?? 0 } })
}

/** @param {Job} job @param {SessionEvent} event */
function reportOwnEvent(job, { type, data }) {
  if (type === 'step/start') job.report('step')
  if (type === 'llm/retry') job.report('retry', { reason: data.failure?.message ?? 'the model call failed' })
  if (type === 'turn/end') job.report('turn_end', { ...data.reason.error, kind: data.reason.kind })
  // Older releases have no live stream.
  if (type === 'assistant/message' && !streamed.delete(job.sessionId)) {
    for (const { type, text } of data.message.content) if (text) job.report(type === 'text' ? 'text' : 'thought', { text })
  }
}

/** @param {Context} ctx */
export function passCredentials(ctx) {
  ctx.get('shellEnv').register({
    name: 'crew',
    variables: { DSH_CREW_PASS: { description: 'Tells crew which job this session works for.' } },
    resolve: (/** @type {{ agent?: Agent }} */ { agent }) => {
      const job = jobOf(ctx, agent?.session.header.id)
      return job ? { DSH_CREW_PASS: job.credential } : {}
    },
  })
}
