// One job, whole and current: the feed gives its progress, and the store its task, result and receipt.

import type { Job, Results } from '../api.gen.js'
import { followClock, followFeed, Resource } from '../base/controllers.js'
import type { CrewElement } from '../base/element.js'
import { hasEnded } from '../jobs/facts.js'

export class JobWatch {
  readonly stored: Resource<Results['show']>

  constructor(
    private readonly host: CrewElement,
    private readonly id: () => string | undefined,
  ) {
    let shown: string | undefined
    followFeed(host, () => [this.live])
    this.stored = new Resource(
      host,
      () => [id(), this.live?.endedAt, this.live?.worktree_settled],
      (signal) => {
        const job = id()
        if (job !== shown) this.stored.value = undefined
        shown = job
        return job ? host.client.call('show', { job }, signal) : undefined
      },
    )
    followClock(host, () => this.job !== undefined && !hasEnded(this.job))
  }

  get job(): Job | undefined {
    const [live, stored] = [this.live, this.stored.value?.job]
    return stored && (!live || (hasEnded(stored) && hasEnded(live))) ? stored : live
  }

  private get live(): Job | undefined {
    // The id may have been given as a prefix.
    return this.host.client.feed.jobs.get(this.stored.value?.job.id ?? this.id() ?? '')
  }
}
