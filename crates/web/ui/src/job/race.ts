// A race: its entries side by side.

import { css, html, nothing, type TemplateResult } from 'lit'
import { property } from 'lit/decorators.js'
import { repeat } from 'lit/directives/repeat.js'
import type { Job } from '../api.gen.js'
import { followFeed, Resource } from '../base/controllers.js'
import { CrewElement, element } from '../base/element.js'
import { folderName } from '../base/format.js'
import { icon } from '../base/icons.js'
import { empty, loaded } from '../base/parts.js'
import { newestFirst, titleOf } from '../jobs/facts.js'
import './race-entry.js'

@element('crew-race')
export class Race extends CrewElement {
  static override styles = [
    CrewElement.styles,
    css`
      :host {
        overflow-y: auto;
        padding: 14px 16px 24px;
      }
      header {
        align-items: start;
      }
      .entries {
        display: grid;
        grid-template-columns: repeat(auto-fit, minmax(min(340px, 100%), 1fr));
        gap: 12px;
      }
    `,
  ]

  @property() race = ''
  private readonly stored = new Resource(
    this,
    () => [this.race],
    () => this.client.call('search', { race: this.race, limit: 200 }),
  )

  constructor() {
    super()
    followFeed(this)
  }

  protected override firstUpdated(): void {
    this.find('h1')?.focus({ preventScroll: true })
  }

  protected override render(): TemplateResult {
    const { words } = this
    const live = [...this.client.feed.jobs.values()].filter((job) => job.race === this.race)
    const entries = [...new Map([...(this.stored.value ?? []), ...live].map((job) => [job.id, job])).values()]
      .sort(newestFirst)
      .reverse()
    const [first] = entries
    const ending = (job: Job): number => Date.parse(job.endedAt ?? '')
    const [winner] = entries.filter((job) => job.status === 'done').sort((one, other) => ending(one) - ending(other))
    const entry = (job: Job): TemplateResult =>
      html`<crew-race-entry .job=${job.id} .isFirst=${job === winner}></crew-race-entry>`
    return html`<div class="stack">
      <header class="row">
        <button
          class="button quiet square"
          aria-label=${words.jobs.all}
          @click=${() => this.navigate({ view: 'jobs' })}
        >
          ${icon('back')}
        </button>
        <div class="grow">
          <h1 class="clip" tabindex="-1">${first ? titleOf(first) : words.race.title}</h1>
          ${first ? html`<p class="muted">${words.race.of(entries.length)} · ${folderName(first.cwd)}</p>` : nothing}
        </div>
      </header>
      ${first ? html`<div class="entries">${repeat(entries, (job) => job.id, entry)}</div>` : loaded(this.stored, words, () => empty('flag', words.race.none, words.race.noneHint))}
    </div>`
  }
}
