// The live list of jobs, and whether the server can be reached. It is connected while anything listens.

import type { FeedMessage, Job } from '../api.gen.js'
import { hasEnded, newestFirst } from '../jobs/facts.js'
import type { CallError, Client } from './client.js'
import { Link } from './link.js'

/** How many of the latest jobs a snapshot holds. */
const SNAPSHOT_JOBS = 200
/** A page that stays open for weeks forgets ended jobs past this. A search still finds them. */
const MOST_JOBS = 2000
const REST_MS_PER_JOB = 1
const LONGEST_REST_MS = 250

export type Connection = 'connecting' | 'online' | 'offline' | 'loggedOut'

export class Feed {
  jobs = new Map<string, Job>()
  connection: Connection = 'connecting'
  /** Why the server turned the feed down, if it did. */
  refusal?: string
  isLoaded = false
  /** Every job from this one on is in `jobs`. Missing when there are no older ones. */
  horizon?: string
  /** Each grows when what was read before may be stale: after a gap in the feed, any job's change, any pane's. */
  epoch = 0
  jobsVersion = 0
  panesVersion = 0

  private link?: Link<FeedMessage>
  private isResting = false
  private readonly listeners = new Set<() => void>()

  constructor(private readonly client: Client) {}

  /** Gives the function that stops listening. */
  listen(listener: () => void): () => void {
    this.listeners.add(listener)
    if (!this.link) this.wake()
    return () => {
      this.listeners.delete(listener)
      // One view often takes another's place in the same frame.
      setTimeout(() => this.closeIfUnused(), 1000)
    }
  }

  wake(): void {
    this.link?.wake()
    this.link ??= new Link<FeedMessage>({
      open: () => this.client.socket('/api/feed'),
      receive: (message) => this.receive(message),
      lost: () => void this.diagnose(),
      refused: (refusal) => {
        this.link = undefined
        this.refusal = refusal.error
        this.setConnection('offline')
      },
    })
  }

  private closeIfUnused(): void {
    if (this.listeners.size > 0) return
    this.link?.close()
    this.link = undefined
    this.connection = 'connecting'
  }

  private receive(message: FeedMessage): void {
    if (message.type === 'snapshot') {
      if (this.isLoaded || this.connection !== 'connecting') this.epoch++
      this.keep(message.jobs, SNAPSHOT_JOBS)
      this.isLoaded = true
      this.refusal = undefined
      this.connection = 'online'
    } else if (message.type === 'jobs') {
      for (const job of message.jobs) this.jobs.set(job.id, job)
      if (this.jobs.size > MOST_JOBS) this.keep([...this.jobs.values()], MOST_JOBS / 2)
      this.jobsVersion++
      return this.tellAtPace()
    } else if (message.type === 'panes') {
      this.panesVersion++
    }
    this.tell()
  }

  /** A crowd of running jobs changes without pause, and drawing each change would leave no time for scrolling. */
  private tellAtPace(): void {
    if (this.isResting) return
    const told = this.jobsVersion
    const unfinished = [...this.jobs.values()].filter((job) => !hasEnded(job)).length
    this.isResting = true
    setTimeout(
      () => {
        this.isResting = false
        if (this.jobsVersion !== told) this.tellAtPace()
      },
      Math.min(unfinished * REST_MS_PER_JOB, LONGEST_REST_MS),
    )
    this.tell()
  }

  private keep(jobs: Job[], latest: number): void {
    const kept = jobs.toSorted(newestFirst).filter((job, place) => place < latest || !hasEnded(job))
    this.jobs = new Map(kept.map((job) => [job.id, job]))
    this.horizon = kept[latest - 1]?.id
    this.jobsVersion++
  }

  /** A refused handshake gives a page no status, so a call tells a lost login from a lost server. */
  private async diagnose(): Promise<void> {
    if (this.connection !== 'loggedOut') this.setConnection('offline')
    const failure = await this.client.call('status', {}).then(
      () => undefined,
      (error: CallError) => error,
    )
    if (this.connection === 'online') return
    this.refusal = failure?.refusal?.error
    this.setConnection(failure?.status === 401 ? 'loggedOut' : 'offline')
  }

  private setConnection(connection: Connection): void {
    this.connection = connection
    this.tell()
  }

  private tell(): void {
    for (const listener of this.listeners) listener()
  }
}
