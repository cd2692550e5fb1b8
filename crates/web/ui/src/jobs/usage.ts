// What is going on now, and a chart of tokens by worker and day.

import { css, html, type TemplateResult } from 'lit'
import type { Results } from '../api.gen.js'
import { explain, followFeed, Resource } from '../base/controllers.js'
import { CrewElement, element } from '../base/element.js'
import { count } from '../base/format.js'

const DAYS = 14
const COLOURS = ['#e08a4c', '#2fa891', '#6672e8', '#c765b5', '#4fa3dc', '#b5a233', '#8a8f9c']
/** Running jobs change all the time, and the sums need not follow each change. */
const REFRESH_MS = 5000

type Spent = Results['usage']
const total = (rows: Spent): number => rows.reduce((sum, row) => sum + row.input + row.output, 0)

/** Oldest first, in the browser's time zone. */
function recentDays(): string[] {
  const local = Date.now() - new Date().getTimezoneOffset() * 60_000
  return Array.from({ length: DAYS }, (_, place) =>
    new Date(local - (DAYS - 1 - place) * 86_400_000).toISOString().slice(0, 10),
  )
}

@element('crew-usage')
export class Usage extends CrewElement {
  static override styles = [
    CrewElement.styles,
    css`
      .card {
        display: flex;
        flex-wrap: wrap;
        overflow: clip;
      }
      dl {
        display: flex;
        flex: 1 1 340px;
      }
      dl > div {
        display: grid;
        flex: 1;
        align-content: center;
        padding: 12px 16px;
      }
      dl > div + div {
        border-left: 1px solid var(--border);
      }
      dt,
      figcaption {
        color: var(--muted);
        font-size: 12px;
        white-space: nowrap;
      }
      dd {
        font-size: 22px;
        font-weight: 600;
        line-height: 1.3;
      }
      figure {
        display: grid;
        grid-template-columns: minmax(0, 1fr);
        gap: 6px;
        flex: 1.4 1 380px;
        min-width: 0;
        padding: 10px 16px;
        box-shadow:
          -1px 0 var(--border),
          0 -1px var(--border);
      }
      figcaption.row {
        gap: 0 12px;
      }
      figcaption .row {
        gap: 5px;
      }
      .title {
        margin-right: auto;
      }
      .bars {
        display: flex;
        gap: 4px;
        height: 44px;
      }
      .day {
        display: flex;
        flex: 1;
        flex-direction: column-reverse;
        border-bottom: 2px solid var(--border);
        border-radius: 2px;
      }
      .day:hover {
        background: var(--raised);
      }
      .day > :last-child {
        border-radius: 2px 2px 0 0;
      }
    `,
  ]

  // The sums are the daemon's slowest answer, so the list goes first.
  private readonly spent = new Resource(
    this,
    () => [this.client.feed.isLoaded],
    () => (this.client.feed.isLoaded ? this.read() : undefined),
  )
  private readVersion = 0
  private refresh?: number

  constructor() {
    super()
    followFeed(this)
  }

  private read(): Promise<Spent> {
    this.readVersion = this.client.feed.jobsVersion
    return this.client.call('usage', { days: DAYS, offset_minutes: -new Date().getTimezoneOffset() })
  }

  protected override updated(): void {
    if (this.readVersion === this.client.feed.jobsVersion) return
    this.refresh ??= setTimeout(() => {
      this.refresh = undefined
      this.spent.reload()
    }, REFRESH_MS)
  }

  protected override render(): TemplateResult {
    const { words } = this
    const { feed } = this.client
    const days = recentDays()
    const byDay = Map.groupBy(this.spent.value ?? [], (row) => row.day)
    const having = (status: string): unknown =>
      feed.isLoaded ? [...feed.jobs.values()].filter((job) => job.status === status).length : '–'
    const today = this.spent.value ? count(total(byDay.get(days.at(-1) ?? '') ?? [])) : '–'
    return html`<div class="card">
      <dl>
        <div>
          <dt>${words.status.running}</dt>
          <dd class="number">${having('running')}</dd>
        </div>
        <div>
          <dt>${words.status.needs_input}</dt>
          <dd class="number ${having('needs_input') && feed.isLoaded ? 'toned warn' : ''}">${having('needs_input')}</dd>
        </div>
        <div>
          <dt>${words.usage.today}</dt>
          <dd class="number">${today}</dd>
        </div>
      </dl>
      ${this.chart(days, byDay)}
    </div>`
  }

  private chart(days: string[], byDay: Map<string, Spent>): TemplateResult {
    // By name, so that a worker keeps its colour as the sums change.
    const byWorker = [...Map.groupBy(this.spent.value ?? [], (row) => row.worker)].sort(([one], [other]) =>
      one.localeCompare(other),
    )
    const workers = byWorker.map(([worker]) => worker)
    const colour = (worker: string): string | undefined => COLOURS[workers.indexOf(worker)] ?? COLOURS.at(-1)
    const highest = Math.max(1, ...[...byDay.values()].map(total))
    const bar = (day: string): TemplateResult => {
      const rows = (byDay.get(day) ?? []).toSorted(
        (one, other) => workers.indexOf(one.worker) - workers.indexOf(other.worker),
      )
      const label = [day, ...rows.map((row) => `${row.worker}: ${count(total([row]))}`)].join('\n')
      return html`<div class="day" role="img" title=${label} aria-label=${label}>
        ${rows.map((row) => html`<div .style=${`height: ${(100 * total([row])) / highest}%; background: ${colour(row.worker)}`}></div>`)}
      </div>`
    }
    return html`<figure>
      <figcaption class="row wrap">
        <span class="title clip"
          >${this.spent.error === undefined ? this.words.usage.title(DAYS) : explain(this.spent.error, this.words)}</span
        >
        ${byWorker.map(([worker, rows]) => html`<span class="row"><span class="light" .style=${`background: ${colour(worker)}`}></span>${worker} ${count(total(rows))}</span>`)}
      </figcaption>
      <div class="bars">${days.map(bar)}</div>
    </figure>`
  }
}
