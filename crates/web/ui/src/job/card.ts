// `<crew-job-card>`: one job in two live lines, for a page that shows it among other things.

import { css, html, nothing, type TemplateResult } from 'lit'
import { property } from 'lit/decorators.js'
import { CrewElement, element } from '../base/element.js'
import { loaded } from '../base/parts.js'
import { activity, elapsed, lineCounts, statusIcon, titleOf, tokensOf, who } from '../jobs/facts.js'
import { checkChip } from './check.js'
import './question.js'
import { JobWatch } from './watch.js'

@element('crew-job-card')
export class JobCard extends CrewElement {
  static override styles = [
    CrewElement.styles,
    css`
      .card {
        gap: 2px;
        padding: 8px 12px;
      }
      button {
        font-weight: 500;
      }
      button:hover {
        text-decoration: underline;
      }
      .facts {
        gap: 0 10px;
        padding-left: 24px;
        font-size: 12px;
      }
      crew-question {
        padding: 6px 0 4px;
      }
      .loading {
        padding: 10px;
      }
    `,
  ]

  @property() job = ''
  private readonly watch = new JobWatch(this, () => this.job)

  protected override render(): TemplateResult {
    const { words } = this
    const { job } = this.watch
    if (!job) return html`<div class="card">${loaded(this.watch.stored, words, () => nothing)}</div>`
    const { changes, verify } = job.receipt ?? {}
    return html`<article class="card stack">
      <div class="row">
        ${statusIcon(job, words)}
        <button class="clip grow" @click=${() => this.navigate({ view: 'jobs', job: job.id })}>${titleOf(job)}</button>
        <span class="muted number">${elapsed(job)}</span>
      </div>
      <div class="facts row wrap muted">
        <span>${who(job)}</span><span class="clip grow">${activity(job, words)}</span>
        ${changes?.length ? lineCounts(changes) : nothing}${verify ? checkChip(verify, words) : nothing}
        <span class="number" title=${words.job.tokensInOut}>${tokensOf(job)}</span>
      </div>
      ${job.question ? html`<crew-question .job=${job}></crew-question>` : nothing}
    </article>`
  }
}
