// crew inside DSH. The plugin only adapts DSH's seams: schemas, policy and jobs are in the `crew` binary.
//
// One unhandled rejection ends DSH, and its services change between releases. So each seam is loaded and started on its
// own, and what became of it is recorded for `crew doctor`.
import { setTimeout as sleep } from 'node:timers/promises'
import { Bridge, describe, quietly } from './bridge.js'

/**
 * The part of DSH's plugin context that every seam uses.
 * @typedef {{
 *   get(service: string): any,
 *   inject(services: string[], use: (ctx: Context) => unknown): void,
 *   on(event: string, listener: (...details: any[]) => unknown, options?: { prepend?: boolean }): () => void,
 *   effect(setUp: () => () => unknown): void,
 * }} Context
 * @typedef {{ command?: string, tools?: boolean, enableRunInBackground?: boolean, foregroundSeconds?: number }} Config
 * @typedef {{
 *   bridge: Bridge,
 *   config: Config,
 *   jobOf: (sessionId: string) => unknown,
 *   attempt: (seam: string, step: () => unknown) => Promise<void>,
 * }} Crew What the seams share. `jobOf` gives the job that a session works for, if it works for one. `attempt` runs a
 * step and records its outcome as the seam's state.
 * @typedef {{ apply(ctx: Context, crew: Crew): unknown }} Seam
 * @typedef {{ state: 'up' | 'waiting' | 'failed', detail?: string }} SeamState
 */

export const name = 'crew'

/** How long the first agent waits for a seam that is still starting. */
const START_LIMIT_MS = 10_000

/** Each seam's name, the services that it waits for, and its module. @type {[string, string[], () => Promise<Seam>][]} */
const SEAMS = [
  ['tools', ['tools', 'agents'], () => import('./tools.js')],
  ['children', ['subagents', 'systemPrompt', 'tools'], () => import('./children.js')],
  ['briefing', ['agents', 'llm', 'systemPrompt', 'tools'], () => import('./briefing.js')],
  ['skills', ['skills'], () => import('./skills.js')],
  ['images', ['attachments', 'llm', 'sessionController'], () => import('./images.js')],
  ['web', ['webServer', 'connection'], () => import('./web/index.js')],
  [
    'hub',
    ['agents', 'agentPresets', 'fs', 'llm', 'permissionPresets', 'sandbox', 'sandboxPolicy', 'sessionController', 'shellEnv', 'subprocess', 'tools', 'workspaceRegistry'],
    () => import('./hub/index.js'),
  ],
]

/** @param {Context} ctx @param {Config | null} [config] */
export function apply(ctx, config) {
  const bridge = new Bridge(config?.command)
  ctx.effect(() => () => bridge.close())

  /** @type {Record<string, SeamState>} */
  const seams = {}
  const report = async () => bridge.call('seams', { profile: ctx.get('profileContext')?.name ?? 'default', seams })
  /** @param {string} seam @param {SeamState} state */
  const record = (seam, state) => {
    if (state.state === 'failed' && seams[seam]?.state !== 'failed') console.warn(`crew: \`${seam}\` is not available: ${state.detail}`)
    seams[seam] = state
    if (bridge.isConnected) quietly(report)
  }
  /** @type {Crew['attempt']} */
  const attempt = async (seam, step) => {
    try {
      await step()
      record(seam, { state: 'up' })
    } catch (error) {
      record(seam, { state: 'failed', detail: describe(error) })
    }
  }
  /** @type {Crew} */
  const crew = { bridge, config: config ?? {}, jobOf: () => undefined, attempt }

  /** @type {Set<Promise<void>>} */
  const starting = new Set()
  for (const [seam, services, load] of SEAMS) {
    record(seam, { state: 'waiting', detail: `it needs DSH's ${services.join(', ')}` })
    ctx.inject(services, scope => {
      const start = attempt(seam, async () => (await load()).apply(scope, crew))
      starting.add(Promise.race([start, sleep(START_LIMIT_MS, undefined, { ref: false })]))
      return start
    })
  }
  // DSH does not wait for seams, and a headless run begins its one turn at once.
  ctx.on('agent/created', async () => void (await Promise.all(starting)))
  bridge.onConnect(report)
}
