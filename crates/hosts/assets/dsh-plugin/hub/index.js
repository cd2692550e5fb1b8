// Hub mode: jobs as sessions of DSH Web. A runner connects through the gate for each turn, and speaks the same ACP and
// the same commands as to crew's own DSH, so that one driver reads both.
import { enforceSandbox } from '../sandbox.js'
import { features, jobOf, passCredentials, reportEvents, works } from '../session.js'
import { openGate } from './gate.js'
import { Sessions } from './sessions.js'
import { Visit, visits } from './visit.js'

/**
 * @typedef {import('../index.js').Context} Context
 * @typedef {import('../session.js').Agent} Agent
 * @typedef {import('./visit.js').HubJob} HubJob
 */

/** @param {Context} ctx @param {import('../index.js').Crew} crew */
export async function apply(ctx, crew) {
  if (!ctx.get('sessionController').agents?.selectForNextRequest) throw new Error("this release of DSH cannot set one session's model")
  // First, so that a turn is known to be a person's before anything of it is reported.
  followTurns(ctx)
  reportEvents(ctx)
  passCredentials(ctx)
  features.isConfined = works(() => enforceSandbox(ctx, id => jobOf(ctx, id)))
  limitTools(ctx)
  crew.jobOf = id => jobOf(ctx, id)
  const sessions = new Sessions(ctx)
  await openGate(ctx, crew, line => new Visit(ctx, sessions, line))
}

/** @param {Context} ctx */
function followTurns(ctx) {
  /** @param {Agent | undefined} agent */
  const turnOf = agent => visits.get(agent?.session.header.id ?? '')?.turn
  ctx.on('session/event', (session, event) => works(() => visits.get(session.header.id)?.turn?.notice(event)))
  ctx.on('agent/inbox/claimed', ({ agent, message }) => works(() => turnOf(agent)?.claim(message)))
  ctx.on('approval/request', (request, next) => turnOf(request.agent)?.approval(request) ?? next(), { prepend: true })
}

/**
 * Keeps a job and its subagents to the tools that the driver names. `tools.restrict` would miss those that DSH
 * registers on the agent itself.
 * @param {Context} ctx
 */
function limitTools(ctx) {
  /** @param {Agent | undefined} agent @param {string} tool */
  const offers = (agent, tool) => {
    const job = /** @type {HubJob | undefined} */ (jobOf(ctx, agent?.session.header.id))
    if (!job) return true
    return !job.withheld.includes(tool) && job.offered.some(name => (name.endsWith('*') ? tool.startsWith(name.slice(0, -1)) : tool === name))
  }
  ctx.get('tools').guard((/** @type {{ agent?: Agent, name: string }} */ call) =>
    offers(call.agent, call.name) ? undefined : `unknown tool "${call.name}": it is not offered to this job`,
  )
  const filter = async (/** @type {unknown} */ _, /** @type {{ agent?: Agent }} */ { agent }, /** @type {() => Promise<{ tools: { name: string }[] }>} */ next) => {
    const assembly = await next()
    return { ...assembly, tools: assembly.tools.filter(tool => offers(agent, tool.name)) }
  }
  ctx.on('system-prompt/assemble', filter, { prepend: true })
}
