// Which jobs the list shows: those of the feed that pass the filter, and pages of older ones from the store.

import type { Job, Status } from '../api.gen.js'
import { Resource } from '../base/controllers.js'
import type { CrewElement } from '../base/element.js'

const PAGE = 100

export const STATUS_FILTERS = {
  all: [],
  active: ['running', 'needs_input'],
  done: ['done'],
  failed: ['failed', 'timeout'],
  stopped: ['cancelled', 'interrupted'],
} satisfies Record<string, Status[]>

export interface Filter {
  text: string
  status: keyof typeof STATUS_FILTERS
  worker: string
}

export const NO_FILTER: Filter = { text: '', status: 'all', worker: '' }

interface Found {
  filter: Filter
  horizon?: string
  epoch: number
  pages: Job[][]
}

export class Search {
  filter = NO_FILTER
  readonly found: Resource<Found>
  private wantedPages = 0

  constructor(private readonly host: CrewElement) {
    this.found = new Resource(
      host,
      () => [this.filter, this.wantedPages, host.client.feed.horizon],
      (signal) => (this.wantedPages > 0 ? this.read(signal) : undefined),
    )
  }

  get isFiltered(): boolean {
    return Boolean(this.filter.text || this.filter.worker) || this.filter.status !== 'all'
  }

  get hasMore(): boolean {
    const last = this.pages.at(-1)
    return last ? last.length === PAGE : !this.isFiltered && this.host.client.feed.horizon !== undefined
  }

  change(change: Partial<Filter>): void {
    this.filter = { ...this.filter, ...change }
    this.wantedPages = this.isFiltered ? 1 : 0
    this.host.requestUpdate()
  }

  more(): void {
    this.wantedPages = this.pages.length + 1
    this.found.reload()
  }

  jobs(): Job[] {
    const live = this.host.client.feed.jobs
    const words = this.filter.text.toLowerCase().match(/\S+/g) ?? []
    const mentions = ({ id, task, cwd, label, worker, model, persona, source }: Job): boolean =>
      words.every((word) =>
        [id, task, cwd, label, worker, model, persona, source].some((field) => field?.toLowerCase().includes(word)),
      )
    const jobs = new Map(this.pages.flat().map((job) => [job.id, live.get(job.id) ?? job]))
    for (const job of live.values()) if (mentions(job)) jobs.set(job.id, job)

    const { worker } = this.filter
    const statuses: Status[] = STATUS_FILTERS[this.filter.status]
    return [...jobs.values()].filter(
      (job) => (!worker || job.worker === worker) && (statuses.length === 0 || statuses.includes(job.status)),
    )
  }

  private get pages(): Job[][] {
    return this.found.value?.filter === this.filter ? this.found.value.pages : []
  }

  private async read(signal: AbortSignal): Promise<Found> {
    const { filter, isFiltered } = this
    const { horizon, epoch } = this.host.client.feed
    const isCurrent = this.found.value?.horizon === horizon && this.found.value?.epoch === epoch
    const pages = isCurrent ? [...this.pages] : []
    const terms = {
      text: filter.text || undefined,
      worker: filter.worker || undefined,
      statuses: STATUS_FILTERS[filter.status],
      limit: PAGE,
    }
    while (pages.length < this.wantedPages && pages.every((page) => page.length === PAGE)) {
      const before = pages.at(-1)?.at(-1)?.id ?? (isFiltered ? undefined : horizon)
      pages.push(await this.host.client.call('search', { ...terms, before }, signal))
    }
    return { filter, horizon, epoch, pages }
  }
}
