// What several views say about a job.

import { html, type TemplateResult } from 'lit'
import type { Change, Job, Status } from '../api.gen.js'
import { count, duration, visible } from '../base/format.js'
import { icon, type Icon } from '../base/icons.js'
import type { Tone } from '../base/parts.js'
import type { Words } from '../words/en.js'

export const LOOKS: Record<Status, [Icon, Tone]> = {
  running: ['spinner', 'busy'],
  needs_input: ['question', 'warn'],
  done: ['done', 'good'],
  failed: ['failed', 'bad'],
  cancelled: ['stopped', 'plain'],
  timeout: ['clock', 'bad'],
  interrupted: ['ghost', 'plain'],
}

export const hasEnded = (job: Job): boolean => job.status !== 'running' && job.status !== 'needs_input'
export const newestFirst = (one: Job, other: Job): number =>
  Date.parse(other.startedAt) - Date.parse(one.startedAt) || one.id.localeCompare(other.id)
export const titleOf = (job: Job): string => visible(job.label || job.task)
export const elapsed = (job: Job): string =>
  duration((job.endedAt ? Date.parse(job.endedAt) : Date.now()) - Date.parse(job.startedAt))
export const tokensOf = (job: Job): string =>
  job.tokens ? `${count(job.tokens.input)} / ${count(job.tokens.output)}` : ''

/** `dsh · pro · max`. */
export function who(job: Job): string {
  return visible([job.worker, job.tier ?? job.model, job.effort].filter(Boolean).join(' · '))
}

/** What it is doing, or how it ended. */
export function activity(job: Job, words: Words): string {
  if (hasEnded(job))
    return visible([words.status[job.status], job.error?.replaceAll('`', '')].filter(Boolean).join(' · '))
  const state =
    job.status === 'needs_input'
      ? words.status.needs_input
      : job.liveness !== 'active' && job.liveness && words.liveness[job.liveness]
  return (
    visible([state, job.step > 0 && words.job.step(job.step), job.currentTool].filter(Boolean).join(' · ')) ||
    words.status.running
  )
}

function lookOf(job: Job): [Icon, Tone] {
  return job.liveness === 'stalled' ? ['clock', 'warn'] : LOOKS[job.status]
}

export function statusIcon(job: Job, words: Words): TemplateResult {
  const [picture, tone] = lookOf(job)
  return html`<span class="mark toned ${tone}" role="img" aria-label=${words.status[job.status]}
    >${icon(picture)}</span
  >`
}

export function statusChip(job: Job, words: Words): TemplateResult {
  const [picture, tone] = lookOf(job)
  return html`<span class="chip ${tone}" role="status"
    >${icon(picture)}${job.liveness === 'stalled' ? words.liveness.stalled : words.status[job.status]}</span
  >`
}

/** `+12 −3`. */
export function lineCounts(changes: Pick<Change, 'added' | 'removed'>[]): TemplateResult {
  const sum = (side: 'added' | 'removed'): number => changes.reduce((total, change) => total + (change[side] ?? 0), 0)
  return html`<span class="mono number"
    ><span class="toned good">+${sum('added')}</span> <span class="toned bad">−${sum('removed')}</span></span
  >`
}
