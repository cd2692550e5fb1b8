// `spawn` and `spawn_fork` on one of DSH's own providers: native children, which keep their persona across restarts.
import { quietly } from './bridge.js'
import { beforeEachStep, textOf } from './conversation.js'

/**
 * @import { Context, Crew } from './index.js'
 * @import { Agent, Block, Message } from './conversation.js'
 * @import { Call, Outcome, Work } from './work.js'
 * @typedef {{
 *   prompt: string, label: string, isFork: boolean, options?: object,
 *   shown: { childId: string },
 * }} Child `shown` is what the tool's result says of it.
 * @typedef {{ stopReason: string, output?: Block[], diagnostic?: string }} Ending
 */

/** How the ids that crew gives to children begin. */
const PREFIX = 'crew-child-'
const SECTION = 'crew:persona'

/** Children whose answer a call waits for. @type {Set<string>} */
const awaited = new Set()
/** DSH's notices of those answers, which would repeat the call's result. @type {Set<string>} */
const repeats = new Set()
/** Each parent's children, with their latest answer, given or to come. @type {WeakMap<Agent, Map<string, Promise<Outcome>>>} */
const answers = new WeakMap()

/** @param {Context} ctx @param {Crew} crew */
export function apply(ctx, { bridge }) {
  // DSH stores none of this, and creates the agent anew for each follow-up. A failure here fails that call, because
  // a child without its persona would have more tools than it was meant to.
  ctx.on('agent/created', async (/** @type {{ agent: Agent }} */ { agent }) => {
    const persona = agent.id.startsWith(PREFIX) && (await bridge.call('persona', { sessionId: agent.id }))
    if (persona) await dress(agent, persona)
  })
  ctx.on('agent/inbox/inserted', (/** @type {{ message: Message }} */ { message }) =>
    quietly(() => message.source.kind === 'subagent-settled' && awaited.has(message.source.senderSessionId ?? '') && repeats.add(message.id)),
  )
  beforeEachStep(ctx, messages => messages.filter(message => !repeats.delete(message.id)))
}

/** @param {Agent} agent @param {{ instructions: string, withheld: string[], isReadOnly: boolean }} persona */
async function dress(agent, { instructions, withheld, isReadOnly }) {
  const [prompt, tools] = [agent.ctx.get('systemPrompt'), agent.ctx.get('tools')]
  // DSH refuses a list that names a tool which it does not have.
  const deny = withheld.filter(name => tools.get(name, agent))
  if (deny.length > 0) tools.restrict({ deny })
  if (isReadOnly) agent.session.append('sandbox/mode', { mode: 'read-only', source: 'delegation' })

  const part = { name: SECTION, order: prompt.getSectionOrder('DEPLOYMENT_PERSONA_SUFFIX'), text: instructions, interpolate: false }
  prompt.section(part)
  // A preset such as `minimal` drops every section but its own, and keeps only the context that is marked as required.
  const { sections } = await prompt.assemble({ agent, scope: agent })
  if (sections.every((/** @type {{ name: string }} */ section) => section.name !== SECTION)) prompt.context({ ...part, required: true })
}

/** @param {Context} ctx */
function subagentsOf(ctx) {
  const subagents = ctx.get('subagents')
  if (!subagents?.startActivation) throw new Error('This DSH cannot start children for a plugin. Use `provider: "dsh"`, which runs the child as a job.')
  return subagents
}

/** @param {Call} call @param {Child} child @returns {Promise<Work>} */
export async function startChild(call, child) {
  const subagents = subagentsOf(call.ctx)
  const { result } = await subagents.startActivation({
    provider: child.isFork ? 'fork' : 'spawn',
    label: child.label,
    childId: child.shown.childId,
    signal: call.interrupt,
    delivery: 'caller',
    request: { parent: call.agent, prompt: [{ type: 'text', text: child.prompt }], agentOptions: child.options, maxDepth: subagents.resolveMaxDepth() },
  })
  return workOf(call, child, result)
}

/** @param {Call} call @param {Child} child @returns {Promise<Work>} */
export async function followUp(call, child) {
  const { childId } = child.shown
  if (awaited.has(childId)) throw new Error(`${childId} is still answering another follow-up. Wait for that one.`)
  /** @type {PromiseWithResolvers<Ending>} */
  const ending = Promise.withResolvers()
  const stopListening = call.ctx.on('subagent/end', (/** @type {Ending & { id: string, lastAssistantMessage?: Block[] }} */ end) => {
    if (end.id !== childId) return
    release()
    ending.resolve({ stopReason: end.stopReason, output: end.lastAssistantMessage })
  })
  const release = () => {
    stopListening()
    awaited.delete(childId)
  }
  awaited.add(childId)
  try {
    await subagentsOf(call.ctx).sendMessage(call.agent, childId, [{ type: 'text', text: child.prompt }], { signal: call.interrupt })
  } catch (error) {
    release()
    throw error
  }
  // DSH's notice of the answer may be all that wakes the parent, so from then on it is let through.
  return { ...workOf(call, child, ending.promise), detach: () => void awaited.delete(childId) }
}

/** Only waits: stopping the call leaves the child at work. @param {Call} call @param {Child} child */
export async function latestAnswer({ agent }, { shown: { childId } }) {
  const answer = answers.get(agent)?.get(childId)
  if (!answer) throw new Error(`${childId} has had no task from this conversation since DSH loaded it. Give a \`prompt\` to ask it again.`)
  return (await answer).result
}

/** @param {Call} call @param {Child} child @param {Promise<Ending>} ending @returns {Work} */
function workOf({ ctx, agent }, { shown, label }, ending) {
  const { childId } = shown
  /** @param {Ending} ending @returns {Outcome} */
  const outcome = ({ stopReason, output = [], diagnostic }) => {
    const status = stopReason === 'completed' ? 'done' : stopReason === 'aborted' ? 'cancelled' : 'failed'
    const note = status === 'done' ? undefined : "The child did not finish. Say so, and do not answer in the child's name."
    return {
      status: /** @type {const} */ ({ done: 'completed', cancelled: 'killed', failed: 'failed' })[status],
      result: JSON.stringify({ ...shown, status, stopReason, result: textOf(output), error: diagnostic, note }),
    }
  }
  const done = ending.then(outcome)
  answers.set(agent, (answers.get(agent) ?? new Map()).set(childId, done))
  return {
    ids: { childId },
    label,
    done,
    cancel: () => subagentsOf(ctx).interrupt(childId, { kind: 'ancestor', agent }),
    withoutJobs: 'The child goes on. To wait for its answer, call followup with its childId and no prompt.',
  }
}
