// One column of a race: its figures, and its transcript while it runs or its changes afterwards.

import { css, html, nothing, type TemplateResult } from 'lit'
import { property } from 'lit/decorators.js'
import { CrewElement, element } from '../base/element.js'
import { icon } from '../base/icons.js'
import { loaded, notice } from '../base/parts.js'
import { elapsed, hasEnded, lineCounts, statusChip, tokensOf, who } from '../jobs/facts.js'
import './actions.js'
import { checkChip } from './check.js'
import './diff.js'
import './question.js'
import './transcript.js'
import { JobWatch } from './watch.js'

@element('crew-race-entry')
export class RaceEntry extends CrewElement {
  static override styles = [
    CrewElement.styles,
    css`
      article {
        display: flex;
        flex-direction: column;
        height: max(480px, 100dvh - 140px);
        container-type: inline-size;
        overflow: clip;
      }
      header,
      dl,
      footer,
      crew-question {
        padding: 10px 12px;
      }
      header button {
        font-weight: 600;
      }
      header button:hover {
        text-decoration: underline;
      }
      dl {
        display: flex;
        justify-content: space-between;
        gap: 10px;
        padding-top: 0;
        border-bottom: 1px solid var(--border);
      }
      dt {
        color: var(--muted);
        font-size: 11px;
      }
      dd {
        line-height: 22px;
      }
      crew-transcript,
      .outcome {
        flex: 1;
        min-height: 0;
      }
      .outcome {
        padding: 12px;
        overflow-y: auto;
      }
      footer {
        min-height: 51px;
        justify-content: end;
        border-top: 1px solid var(--border);
      }
    `,
  ]

  @property() job = ''
  /** It was the first to finish its task. */
  @property({ attribute: false }) isFirst = false
  private readonly watch = new JobWatch(this, () => this.job)

  protected override render(): TemplateResult {
    const { words } = this
    const { job } = this.watch
    if (!job) return html`<article class="card">${loaded(this.watch.stored, words, () => nothing)}</article>`
    const { changes, verify } = job.receipt ?? {}
    return html`<article class="card" aria-label=${who(job)}>
      <header class="row">
        <button class="clip grow" @click=${() => this.navigate({ view: 'jobs', job: job.id })}>${who(job)}</button>
        ${this.isFirst ? html`<span class="chip busy">${icon('flag')}${words.race.first}</span>` : nothing}${statusChip(job, words)}
      </header>
      <dl>
        <div>
          <dt>${words.job.elapsed}</dt>
          <dd class="number">${elapsed(job)}</dd>
        </div>
        <div>
          <dt>${words.job.tokens}</dt>
          <dd class="number">${tokensOf(job) || '–'}</dd>
        </div>
        <div>
          <dt>${words.job.changes}</dt>
          <dd>${changes ? lineCounts(changes) : '–'}</dd>
        </div>
        <div>
          <dt>${words.job.check}</dt>
          <dd>${verify ? checkChip(verify, words) : '–'}</dd>
        </div>
      </dl>
      ${
        hasEnded(job) && changes?.length
          ? html`<div class="outcome stack" tabindex="0">
              ${job.error ? notice('bad', job.error) : nothing}<crew-diff
                .job=${job.id}
                .isFinal=${hasEnded(job)}
              ></crew-diff>
            </div>`
          : html`<crew-transcript .job=${job.id}></crew-transcript>`
      }
      ${job.question ? html`<crew-question .job=${job}></crew-question>` : nothing}
      <footer class="row wrap">
        <crew-job-actions .job=${job} @change=${() => this.watch.stored.reload()}></crew-job-actions>
      </footer>
    </article>`
  }
}
