// What the agent is told with each message: whom it can spawn, and where the person wants the task sent.
import { beforeEachStep, listModels, notice, PATIENCE_MS, rootOf, until } from './conversation.js'

/**
 * @import { Context, Crew } from './index.js'
 * @import { Agent } from './conversation.js'
 */

const KIND = 'crew-target'
const NO_TARGET = 'No target'
const RETRACTION =
  'No target is chosen now. The earlier reminders to send a task to one held for their own messages only. ' +
  'Handle the message above, and later ones, as you would without them.'
/** How long a message waits for the providers' lists of models. */
const LISTING_MS = 2000

/** @param {Context} ctx @param {Crew} crew */
export function apply(ctx, crew) {
  let catalogue = ''
  /** @type {WeakMap<Agent, { summary: string, text: string } | null>} */
  const reminders = new WeakMap()
  /** @param {Agent | undefined} agent @param {string} tool */
  const has = (agent, tool) => agent !== undefined && !crew.jobOf(agent.id) && Boolean(ctx.get('tools').get(tool, agent))
  // DSH sends context again only when it has changed, and reads it after the listener below has run.
  const text = (/** @type {{ agent?: Agent }} */ { agent }) => (has(agent, 'spawn') ? catalogue : '')
  ctx.get('systemPrompt').context({ name: 'crew:catalogue', order: 1000, text, interpolate: false })

  beforeEachStep(ctx, async (messages, { agent, signal }) => {
    // A target is the person's, so a subagent or a job has none, whatever history it began with.
    if (rootOf(ctx, agent) !== agent || crew.jobOf(agent.id)) return messages.length > 0 ? [...messages, ...retraction(agent)] : messages
    // A turn that a job's notice began has no task to pass on.
    const isTask = messages.some(message => message.source.kind === 'user')
    if (!isTask || !has(agent, 'agent_dispatch')) return messages
    const asked = listModels(ctx, LISTING_MS).then(models => crew.bridge.call('briefing', { sessionId: agent.id, models }))
    // If crew does not answer, the last choice stands: the call then fails in plain sight, and DSH does not answer instead.
    const briefing = await until(AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]), asked).catch(() => undefined)
    if (briefing) {
      catalogue = briefing.catalogue
      reminders.set(agent, briefing.reminder)
    }
    const reminder = reminders.get(agent)
    if (reminder === null) return [...messages, ...retraction(agent)]
    return reminder ? [...messages, notice(KIND, reminder.summary, reminder.text)] : messages
  })
}

/** Reminders stay in the history, and a fork inherits them. So the last one is taken back, once. @param {Agent} agent */
function retraction({ session }) {
  const latest = session.snapshotEvents().findLast(({ type, data }) => type === 'user/message' && data.source.kind === KIND)
  return latest && latest.data.source.summary !== NO_TARGET ? [notice(KIND, NO_TARGET, RETRACTION)] : []
}
