// `<crew-jobs>`: the list, with a job's or a race's page in its place when one is opened.

import { css, html, nothing, type PropertyValues, type TemplateResult } from 'lit'
import { property } from 'lit/decorators.js'
import { keyed } from 'lit/directives/keyed.js'
import '../base/connection.js'
import { CrewElement, element } from '../base/element.js'
import '../job/page.js'
import '../job/race.js'
import './list.js'
import type { JobList } from './list.js'

@element('crew-jobs')
export class Jobs extends CrewElement {
  static override styles = [
    CrewElement.styles,
    css`
      :host {
        display: flex;
        flex-direction: column;
        height: 100%;
        max-height: 100dvh;
      }
      .view {
        flex: 1 1 auto;
        min-height: 0;
      }
    `,
  ]

  @property() job?: string
  @property() race?: string

  constructor() {
    super()
    this.addEventListener('crew-navigate', ({ detail }) => {
      if (detail.view !== 'jobs') return
      this.job = detail.job
      this.race = detail.race
    })
  }

  /** Lets the page pass on keys that were pressed with the focus nowhere. */
  shortcut(event: KeyboardEvent): void {
    this.find<JobList>('crew-job-list:not([hidden])')?.shortcut(event)
  }

  protected override updated(changed: PropertyValues<this>): void {
    const left = changed.get('job')
    if (left && !this.job && !this.race) this.find<JobList>('crew-job-list')?.focusJob(left)
  }

  protected override render(): TemplateResult {
    const page = this.job
      ? html`<crew-job-page class="view" .job=${this.job}></crew-job-page>`
      : html`<crew-race class="view" .race=${this.race}></crew-race>`
    const opened = this.job || this.race
    // The list stays behind a page, to keep its filter and its place.
    return html`<crew-connection></crew-connection>
      <crew-job-list class="view" ?hidden=${Boolean(opened)}></crew-job-list>
      ${opened ? keyed(opened, page) : nothing}`
  }
}
