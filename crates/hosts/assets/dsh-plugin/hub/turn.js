// A job's turn in a session that a person may type into as well.
//
// It lasts until the agent and its subagents are idle, as in DSH's own ACP server. What a person adds to it is reported
// as a message. A turn of the person's own ends it, so that their answer, errors and approvals are never the job's.
import { quietly } from '../bridge.js'
import { textOf } from '../conversation.js'
import { jobOf } from '../session.js'
import { closeShells } from './sessions.js'

/**
 * @typedef {import('./sessions.js').WebAgent} WebAgent
 * @typedef {import('../conversation.js').Block} Block
 * @typedef {{ id: string, content: Block[], source: { kind: string, rpcId?: string } }} Message
 * @typedef {{
 *   update(update: object): void, ask(method: string, params: object): Promise<any>, release(): void, abandon(): void,
 * }} Driver
 * @typedef {{ kind: string, error?: { message: string }, reason?: { kind: string } }} Reason
 */

const OPTIONS = [
  { optionId: 'allowed-once', name: 'Allow once', kind: 'allow_once' },
  { optionId: 'rejected', name: 'Reject', kind: 'reject_once' },
]
const KILL_LIMIT_MS = 3000

/** @param {string} text */
function parsed(text) {
  try {
    return JSON.parse(text)
  } catch {
    return text
  }
}

export class Turn {
  /** The agent has taken up the job's prompt. */
  hasBegun = false
  #ctx
  #agent
  #job
  #driver
  #promptId = ''
  /** Why the agent's latest turn ended, until it takes another step. @type {Reason | undefined} */
  #reason
  #isCancelled = false
  /** Resolved when the rest is no longer waited for. @type {PromiseWithResolvers<void>} */
  #over = Promise.withResolvers()
  #isOver = false
  /** @type {Promise<unknown> | undefined} */
  #cleared
  /** The background jobs that a person had started before. */
  #earlier

  /** @param {import('../index.js').Context} ctx @param {WebAgent} agent @param {import('../session.js').Job} job @param {Driver} driver */
  constructor(ctx, agent, job, driver) {
    this.#ctx = ctx
    this.#agent = agent
    this.#job = job
    this.#driver = driver
    this.#earlier = new Set(this.#background())
  }

  /** @param {Message | { id: string }} prompt @returns {Promise<{ stopReason: string }>} */
  async take(prompt) {
    this.#promptId = prompt.id
    this.#agent.followup(prompt)
    await Promise.race([this.#over.promise, this.#quiet()])
    const reason = this.#reason
    if (reason?.reason?.kind === 'disposed' || this.#ctx.get('agents')?.get(this.#job.sessionId) !== this.#agent) this.#driver.abandon()
    await this.finish()
    if (this.#isCancelled) return { stopReason: 'cancelled' }
    if (reason?.kind === 'error') throw new Error(`turn failed: ${reason.error?.message}`)
    // Without a reason, a person took the prompt out of the queue.
    return { stopReason: { completed: 'end_turn', 'max-tokens': 'max_tokens' }[reason?.kind ?? ''] ?? reason?.kind ?? 'aborted' }
  }

  async #quiet() {
    for (let seq; !this.#isOver && (seq !== this.#agent.session.seq || this.#agent.status !== 'idle'); ) {
      await this.#agent.whenIdle()
      seq = this.#agent.session.seq
      if (this.#reason?.kind === 'aborted' || this.#reason?.kind === 'error') return
      if (await this.#ctx.get('subagents')?.waitForChildren(this.#agent)) seq = undefined
    }
  }

  cancel() {
    if (this.#isOver) return
    this.#isCancelled = true
    this.#agent.cancel({ kind: 'user' })
    quietly(() => this.#agent.whenIdle().finally(this.#over.resolve))
  }

  /** Ends what the turn has left running, and gives the session back. */
  finish() {
    this.#isOver = true
    this.#cleared ??= this.#clear().finally(this.#driver.release)
    return this.#cleared
  }

  async #clear() {
    const [ctx, agent, id] = [this.#ctx, this.#agent, this.#job.sessionId]
    const background = this.#background().filter(job => !this.#earlier.has(job))
    const children = this.#subagents().filter(child => child.session.header.parentSession === id)
    const endings = [
      // The end of a job that is waited for wakes nobody.
      ...background.map(async job => Promise.all([ctx.get('jobs').wait(job, KILL_LIMIT_MS, id), ctx.get('jobs').kill(job, id)])),
      closeShells(ctx, agent),
    ]
    if (children.length > 0) endings.push(this.#dismiss(children))
    await Promise.allSettled(endings)
  }

  /** @param {WebAgent[]} children */
  async #dismiss(children) {
    await this.#ctx.get('subagents').drainChildren(this.#agent, children.map(child => child.session.header.id))
    // The news of their end would start a turn that is nobody's.
    this.#agent.cancel({ kind: 'user' })
    await this.#agent.whenIdle()
  }

  /** @returns {string[]} */
  #background() {
    /** @type {{ id: string, owner?: string, status: string }[]} */
    const listed = this.#ctx.get('jobs')?.list(this.#job.sessionId) ?? []
    return listed.filter(job => job.owner === this.#job.sessionId && job.status === 'running').map(job => job.id)
  }

  #subagents() {
    /** @type {WebAgent[]} */
    const agents = this.#ctx.get('agents')?.list() ?? []
    return agents.filter(agent => agent !== this.#agent && jobOf(this.#ctx, agent.session.header.id) === this.#job)
  }

  /** The agent takes up a message. This comes before the step that reads it is put together. @param {Message} message */
  claim(message) {
    if (message.id === this.#promptId) {
      this.hasBegun = true
      return
    }
    if (!this.hasBegun || message.source.kind !== 'user' || message.source.rpcId === undefined) return
    // While subagents work, the job's answer is still to come.
    if (!this.#reason || this.#subagents().length > 0) return this.#job.report('message', { text: textOf(message.content) })
    quietly(() => this.finish())
    this.#driver.release()
    this.#over.resolve()
  }

  /** @param {import('../session.js').SessionEvent} event */
  notice({ type, data }) {
    if (!this.hasBegun || this.#isOver) return
    const { update } = this.#driver
    if (type === 'step/start') this.#reason = undefined
    if (type === 'turn/end') this.#reason = data.reason
    if (type === 'sandbox/mode') this.#job.report('changed', { setting: 'sandbox', to: data.mode })
    if (type === 'model/selection') this.#job.report('changed', { setting: 'model', to: data.model })
    if (type === 'tool/call') update({ sessionUpdate: 'tool_call', toolCallId: data.callId, title: data.name, status: 'in_progress', rawInput: parsed(data.arguments) })
    if (type !== 'assistant/message' && type !== 'tool/result') return
    const content = { type: 'text', text: textOf(data.message.content) }
    if (type === 'tool/result') {
      const status = data.message.isError ? 'failed' : 'completed'
      update({ sessionUpdate: 'tool_call_update', toolCallId: data.message.toolCallId, status, content: [{ type: 'content', content }] })
    } else if (content.text) update({ sessionUpdate: 'agent_message_chunk', messageId: data.message.id, content })
  }

  /** @param {{ callId?: string, toolName: string }} request @returns {Promise<string> | undefined} Nothing outside the job's turn. */
  approval({ callId, toolName }) {
    if (!this.hasBegun) return undefined
    const toolCall = { toolCallId: callId ?? toolName, title: toolName }
    return this.#driver.ask('session/request_permission', { toolCall, options: OPTIONS }).then(reply => reply?.outcome?.optionId ?? 'cancelled')
  }
}
