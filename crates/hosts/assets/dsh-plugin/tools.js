// crew's tools for DSH's agent. crew defines each tool and answers each call, or says what the plugin has to do for it.
import { followUp, latestAnswer, startChild } from './children.js'
import { callerOf, completedTurns, listModels, until } from './conversation.js'
import { ask } from './person.js'
import { attend, follow } from './work.js'

/**
 * @import { Context, Crew } from './index.js'
 * @import { Agent } from './conversation.js'
 * @import { Call } from './work.js'
 * @typedef {{ name: string, description: string, parameters: object, wantsModels: boolean, wantsHistory: boolean, isParallel: boolean }} Tool
 * @typedef {{ agent?: Agent, callId: string, rootCallId: string, signal: AbortSignal }} Execution
 */

const output = { schema: { type: 'string' }, render: (/** @type {unknown} */ _, /** @type {string} */ text) => [{ type: 'text', text }] }

/** Conversations in which the person is being asked about panes. @type {Map<string, Promise<boolean | undefined>>} */
const asking = new Map()

/** @param {Context} ctx @param {Crew} crew */
export async function apply(ctx, crew) {
  /** @type {(() => void)[]} */
  const registered = []
  const register = async () => {
    /** @type {Tool[]} */
    const tools = await crew.bridge.call('tools', { config: crew.config })
    for (const dispose of registered.splice(0)) dispose()
    const taken = tools.filter(tool => ctx.get('tools').get(tool.name))
    for (const tool of tools.filter(tool => !taken.includes(tool))) {
      const { name, description, parameters, isParallel } = tool
      const execute = (/** @type {unknown} */ args, /** @type {Execution} */ execution) => until(execution.signal, run(ctx, crew, tool, args, execution))
      registered.push(ctx.get('tools').register({ name, description, parameters, output, execute, isConcurrencySafe: () => isParallel }))
    }
    if (taken.length > 0) throw new Error(`another plugin has ${taken.map(tool => tool.name).join(', ')}. \`crew install dsh\` offers to replace it`)
  }
  // A new child may be another version of crew, or the first one after crew was installed.
  ctx.effect(() => crew.bridge.onReconnect(() => crew.attempt('tools', register)))
  await register()
}

/** @param {Context} ctx @param {Crew} crew @param {Tool} tool @param {unknown} args @param {Execution} execution @returns {Promise<string>} */
async function run(ctx, crew, tool, args, execution) {
  const { agent, callId, rootCallId, signal } = execution
  if (!agent) throw new Error(`${tool.name} can be called only from a conversation.`)
  const { bridge, config } = crew
  const interrupt = new AbortController()
  // DSH also aborts a call when it shuts down, which must leave the work running.
  const relay = () => signal.reason?.kind !== 'disposed' && interrupt.abort()
  if (signal.aborted) relay()
  signal.addEventListener('abort', relay, { once: true })
  const caller = callerOf(ctx, agent, callId)
  /** @type {Call} */
  const call = { ctx, bridge, agent, caller, interrupt: interrupt.signal, toolCall: { callId, rootCallId } }

  const request = {
    caller,
    config,
    name: tool.name,
    arguments: args,
    models: tool.wantsModels ? await listModels(ctx) : undefined,
    ownModel: agent.session.requestHeader()?.config,
    history: tool.wantsHistory ? completedTurns(agent.session) : undefined,
  }
  let reply = await bridge.call('tool', request, { signal: call.interrupt })
  if (reply.kind === 'consent') {
    const answer = asking.get(caller.sessionId) ?? ask(ctx, agent, reply.request, signal).finally(() => asking.delete(caller.sessionId))
    asking.set(caller.sessionId, answer)
    const isAllowed = await answer
    if (!isAllowed) throw new Error(isAllowed === false ? reply.ifDenied : reply.ifUnanswered)
    reply = await bridge.call('tool', { ...request, hasConsent: true }, { signal: call.interrupt })
  }
  switch (reply.kind) {
    case 'job':
      return attend(call, follow(call, reply.job), reply.foregroundMs)
    case 'child':
      return attend(call, await startChild(call, reply.child), reply.foregroundMs)
    case 'followup':
      return attend(call, await followUp(call, reply.child), reply.foregroundMs)
    case 'answer':
      return latestAnswer(call, reply.child)
    default:
      return reply.text
  }
}
