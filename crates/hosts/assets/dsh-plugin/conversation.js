// What crew is told about a DSH session, and the messages that the plugin adds to one.
import { randomUUID } from 'node:crypto'

/**
 * @import { Context } from './index.js'
 * @typedef {{ type: string, text?: string, name?: string, arguments?: string, attachment?: { name?: string } }} Block
 * @typedef {{ id: string, content: Block[], source: { kind: string, senderSessionId?: string } }} Message
 * @typedef {{
 *   header: { id: string, cwd?: string, origin?: string, parentSession?: string },
 *   snapshotEvents(): { type: string, data: any }[],
 *   requestHeader(): { config: { provider: string, model: string } } | undefined,
 *   append(type: string, data: object): void,
 * }} Session
 * @typedef {{ id: string, session: Session, ctx: Context }} Agent
 * @typedef {{ agent: Agent, messages: Message[], step: number, signal: AbortSignal }} Step
 * @typedef {{ kind: 'reject' } | { kind: 'enter', messages: Message[] }} Decision
 */

/** How long a turn waits for crew before it goes on without. */
export const PATIENCE_MS = 10_000

/** The agent that a person talks to: this one, or the one above a subagent. @param {Context} ctx @param {Agent} agent @returns {Agent} */
export function rootOf(ctx, agent) {
  const { origin, parentSession } = agent.session.header
  const parent = origin === 'subagent' ? ctx.get('agents').get(parentSession) : undefined
  return parent ? rootOf(ctx, parent) : agent
}

/**
 * Who calls, as crew needs to know it. A subagent speaks for its conversation, with its own permissions.
 * @param {Context} ctx @param {Agent} agent @param {string} [callId]
 */
export function callerOf(ctx, agent, callId) {
  const { session } = agent
  const root = rootOf(ctx, agent)
  const policy = ctx.get('sandboxPolicy')?.resolve({ session })
  const turn = callId && root.session.snapshotEvents().findLast(event => event.type === 'turn/start')?.data.turn
  return {
    sessionId: root.id,
    folder: ctx.get('workingDirectory')?.get(session) ?? session.header.cwd ?? process.cwd(),
    root: policy?.workspaceRoot,
    mode: policy?.mode,
    call: turn ? { id: callId, turn } : undefined,
  }
}

/** @param {Block[]} content */
export function textOf(content) {
  return content.flatMap(block => (block.type === 'text' ? [block.text] : [])).join('\n')
}

/** The turns that have ended, as entries of crew's transcript. @param {Session} session @returns {[string, string][]} */
export function completedTurns(session) {
  const events = session.snapshotEvents()
  return events.slice(0, events.findLastIndex(event => event.type === 'turn/end') + 1).flatMap(entriesOf)
}

/** Other sources are DSH's own scaffolding, such as its list of skills. @type {Record<string, string | undefined>} */
const VOICES = { user: 'user', 'agent-message': 'user', 'subagent-settled': 'tool_output', 'crew-image': 'crew' }

/** @param {{ type: string, data: any }} event @returns {[string, string][]} */
function entriesOf({ type, data }) {
  if (type === 'assistant/message') return [['assistant', textOf(data.message.content)]]
  if (type === 'tool/call') return [['tool_call', `${data.name} ${data.arguments}`]]
  if (type === 'tool/result') return [['tool_output', textOf(data.message.content)]]
  const voice = type === 'user/message' && VOICES[data.source.kind]
  return voice ? [[voice, textOf(data.content)]] : []
}

/** What each provider last listed. @type {Map<string, object[]>} */
const listed = new Map()

/** Every provider's models. One that fails, or takes longer than `limitMs`, keeps its last list. @param {Context} ctx */
export async function listModels(ctx, limitMs = PATIENCE_MS) {
  const llm = ctx.get('llm')
  /** @param {{ provider: string, id: string }} model */
  const withEfforts = async ({ provider, id }) => {
    const { reasoning } = await llm.resolveModelInfo(provider, id)
    return { provider, id, efforts: reasoning?.efforts.map((/** @type {{ id: string }} */ effort) => effort.id) ?? [] }
  }
  const refresh = async (/** @type {{ id: string }} */ { id }) => listed.set(id, await Promise.all((await llm.listModels(id)).map(withEfforts)))
  /** @type {{ id: string }[]} */
  const providers = llm.listProviders()
  await until(AbortSignal.timeout(limitMs), Promise.allSettled(providers.map(refresh))).catch(() => {})
  return providers.flatMap(({ id }) => listed.get(id) ?? [])
}

/** A message for the model, which the person sees as its summary. @param {string} kind @param {string} summary @param {string} text */
export function notice(kind, summary, text) {
  return { id: randomUUID(), role: 'user', content: [{ type: 'text', text }], source: { kind, form: 'notice', summary } }
}

/**
 * Lets `revise` change the messages that enter each step. If it fails, they enter as they are.
 * @param {Context} ctx @param {(messages: Message[], step: Step) => Message[] | Promise<Message[]>} revise
 */
export function beforeEachStep(ctx, revise) {
  ctx.on('agent/pre-step', async (/** @type {Step} */ step, /** @type {() => Promise<Decision>} */ next) => {
    const decision = await next()
    try {
      return decision.kind === 'enter' ? { ...decision, messages: await revise(decision.messages, step) } : decision
    } catch {
      return decision
    }
  })
}

/**
 * Settles as `work` does, or rejects as soon as `signal` fires.
 * @template T @param {AbortSignal} signal @param {Promise<T>} work @returns {Promise<T>}
 */
export function until(signal, work) {
  return new Promise((resolve, reject) => {
    const abort = () => reject(new Error('The call was cancelled.'))
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort))
    if (signal.aborted) abort()
    signal.addEventListener('abort', abort)
  })
}
