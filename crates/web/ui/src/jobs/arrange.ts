// The list's order: by folder, each job under the one that started it, and a race's entries together.

import type { Job } from '../api.gen.js'
import { hasEnded, newestFirst } from './facts.js'

export type Line = { job: Job; depth: number; entries?: undefined } | { job: Job; depth: 0; entries: Job[] }

export interface Folder {
  path: string
  lines: Line[]
  jobs: number
  unfinished: number
}

/** Folders and trees with work going on come first, and otherwise the newest. */
export function arrange(jobs: Job[]): Folder[] {
  const byId = new Map(jobs.map((job) => [job.id, job]))
  const oldestFirst = jobs.toSorted(newestFirst).reverse()
  const below = Map.groupBy(oldestFirst, (job) => (job.parent && byId.has(job.parent) ? job.parent : undefined))
  const tree = (job: Job, depth: number): Line[] => [
    { job, depth },
    ...(below.get(job.id) ?? []).flatMap((child) => tree(child, depth + 1)),
  ]

  const roots = Map.groupBy(below.get(undefined) ?? [], (job) => (job.race ? `race ${job.race}` : job.id))
  const blocks = [...roots.values()].reverse().map((entries) => {
    const first = entries[0] as Job
    const lines: Line[] = first.race
      ? [{ job: first, depth: 0, entries }, ...entries.flatMap((job) => tree(job, 1))]
      : tree(first, 0)
    const shown = lines.filter((line) => !line.entries)
    return {
      path: first.cwd,
      lines,
      jobs: shown.length,
      unfinished: shown.filter((line) => !hasEnded(line.job)).length,
    }
  })
  blocks.sort((one, other) => Math.sign(other.unfinished) - Math.sign(one.unfinished))

  return [...Map.groupBy(blocks, (block) => block.path)].map(([path, own]) => ({
    path,
    lines: own.flatMap((block) => block.lines),
    jobs: own.reduce((sum, block) => sum + block.jobs, 0),
    unfinished: own.reduce((sum, block) => sum + block.unfinished, 0),
  }))
}
