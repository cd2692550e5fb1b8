// Seeing long work through: waiting for a job of crew's, and handing whatever outlasts its call to DSH's own jobs.
import { setTimeout as sleep } from 'node:timers/promises'
import { CrewError, describe, quietly } from './bridge.js'
import { until } from './conversation.js'
import { ask } from './person.js'

/**
 * @import { Context } from './index.js'
 * @import { Bridge } from './bridge.js'
 * @import { Agent } from './conversation.js'
 * @typedef {{ status: 'completed' | 'killed' | 'failed', detail?: string, result: string }} Outcome
 * @typedef {{
 *   ids: Record<string, string>,
 *   label: string,
 *   done: Promise<Outcome>,
 *   cancel(): unknown,
 *   onProgress?: (line: string) => void,
 *   withoutJobs: string,
 *   detach?(): void,
 * }} Work `withoutJobs` tells the model how else to get the result. Work with `detach` reports its end by itself
 * once that is called.
 * @typedef {{
 *   ctx: Context, bridge: Bridge, agent: Agent, caller: object, interrupt: AbortSignal,
 *   toolCall: { callId: string, rootCallId: string },
 * }} Call `interrupt` fires when a person stops the turn.
 */

/** DSH's reasons for ending jobs as it shuts down. Work outlives its caller, so these cancel nothing. */
const TEARDOWN = ['owner disposed', 'jobs service disposed']
const RECONNECTS = 5

/**
 * Waits for jobs of crew's, and meanwhile puts their permission requests to the person.
 * @param {Call} call @param {{ ticket: object, label: string, ids: Work['ids'], withoutJobs: string }} job @returns {Work}
 */
export function follow({ ctx, bridge, agent, caller }, { ticket, ...job }) {
  const cancelled = new AbortController()
  /** @returns {Promise<Outcome & { approval?: { id: object, question: string, detail: string } }>} */
  const wait = async () => {
    for (let tries = 1; ; tries++) {
      try {
        return await bridge.call('wait', { caller, ticket }, { signal: cancelled.signal, onNotice: line => work.onProgress?.(line) })
      } catch (error) {
        if (!(error instanceof CrewError && error.isLost) || tries === RECONNECTS) throw error
        await sleep(100 * tries)
      }
    }
  }
  const seeThrough = async () => {
    for (;;) {
      const { approval, ...outcome } = await wait()
      if (!approval) return outcome
      const { id, ...request } = approval
      // The request may be answered elsewhere, or time out.
      const open = new AbortController()
      const signal = AbortSignal.any([open.signal, cancelled.signal])
      quietly(() => bridge.call('settled', id, { signal }).then(() => open.abort()))
      const isAllowed = await ask(ctx, agent, request, signal)
      const isWithdrawn = signal.aborted
      open.abort()
      if (isAllowed !== undefined) await bridge.call('approve', { ...id, isAllowed })
      else if (!isWithdrawn) return outcome
    }
  }
  /** @type {Work} */
  const work = {
    ...job,
    done: seeThrough(),
    cancel: () => bridge.call('stop', { caller, ticket }).finally(() => cancelled.abort()),
  }
  return work
}

/**
 * The work's result, or after `foregroundMs` the id of the DSH job that now holds it.
 * @param {Call} call @param {Work} work @param {number | null} foregroundMs @returns {Promise<string>}
 */
export async function attend(call, work, foregroundMs) {
  const done = work.done.catch(error => /** @type {Outcome} */ ({ status: 'failed', result: `Error: ${describe(error)}` }))
  if (foregroundMs !== 0) {
    const limits = foregroundMs === null ? [] : [AbortSignal.timeout(foregroundMs)]
    const outcome = await until(AbortSignal.any([call.interrupt, ...limits]), done).catch(() => undefined)
    if (outcome) return outcome.result
  }
  if (call.interrupt.aborted) {
    await work.cancel()
    throw new Error('The call was cancelled.')
  }
  work.detach?.()
  return JSON.stringify({ kind: 'background', ...work.ids, ...handOver(call, work, done) })
}

/** @param {Call} call @param {Work} work @param {Promise<Outcome>} done */
function handOver({ ctx, agent, toolCall }, work, done) {
  /** @param {{ updateProgress(line: string): void }} job */
  const run = job => {
    work.onProgress = line => job.updateProgress(line)
    /** @type {PromiseWithResolvers<Omit<Outcome, 'result'>>} */
    const killed = Promise.withResolvers()
    /** @param {string} [reason] */
    const cancel = (reason = '') => {
      const stopping = Promise.resolve().then(() => TEARDOWN.includes(reason) || work.cancel())
      stopping.then(
        () => killed.resolve({ status: 'killed' }),
        error => killed.resolve({ status: 'failed', detail: describe(error) }),
      )
    }
    return { cancel, done: Promise.race([done, killed.promise]) }
  }
  try {
    const jobs = ctx.get('jobs')
    if (!jobs) throw new Error('this DSH has none')
    const jobId = jobs.start({ kind: 'crew', label: work.label, owner: agent.id, toolCall, run })
    return { jobId, note: 'It goes on in the background. A notice will say when it ends; then read the result with job_output.' }
  } catch (error) {
    const silence = work.detach ? '' : ', so no notice will come'
    return { note: `DSH's background jobs cannot be used here (${describe(error)})${silence}. ${work.withoutJobs}` }
  }
}
