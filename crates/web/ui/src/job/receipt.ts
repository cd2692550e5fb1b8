// The facts of a job and, once it has ended, what crew measured.

import { css, html, nothing, type TemplateResult } from 'lit'
import { property } from 'lit/decorators.js'
import type { Job, Receipt } from '../api.gen.js'
import { followClock } from '../base/controllers.js'
import { CrewElement, element } from '../base/element.js'
import { visible } from '../base/format.js'
import { notice, type Part } from '../base/parts.js'
import { elapsed, hasEnded, lineCounts, tokensOf } from '../jobs/facts.js'

const MOST_FILES = 12

function fact(name: string, value: unknown): Part {
  if (value === undefined || value === null || value === '' || value === false) return nothing
  return html`<dt>${name}</dt>
    <dd>${typeof value === 'string' ? visible(value) : value}</dd>`
}

@element('crew-receipt')
export class ReceiptView extends CrewElement {
  static override styles = [
    CrewElement.styles,
    css`
      dl {
        display: grid;
        grid-template-columns: 84px minmax(0, 1fr);
        gap: 6px 10px;
        font-size: 12.5px;
      }
      dt {
        color: var(--muted);
      }
      dd {
        overflow-wrap: anywhere;
      }
      section.stack {
        gap: 6px;
        padding-top: 12px;
        border-top: 1px solid var(--border);
      }
      .link {
        display: block;
      }
    `,
  ]

  @property({ attribute: false }) job!: Job

  constructor() {
    super()
    followClock(this, () => !hasEnded(this.job))
  }

  private link(job?: string | null): TemplateResult | undefined {
    return job
      ? html`<button class="link mono" @click=${() => this.navigate({ view: 'jobs', job })}>${job}</button>`
      : undefined
  }

  protected override render(): TemplateResult {
    const { job, words } = this
    const { receipt } = job
    const names = words.job
    const held = receipt?.enforced_by && words.enforcement[receipt.enforced_by]
    return html`<div class="stack">
      <h2>${receipt ? names.receipt : names.details}</h2>
      <dl>
        ${fact(names.worker, [job.worker, job.tier].filter(Boolean).join(' · '))} ${fact(names.model, job.model)}
        ${fact(names.effort, job.effort)} ${fact(names.persona, job.persona)}
        ${fact(names.access, receipt && [words.access[receipt.access], held].filter(Boolean).join(' · '))}
        ${fact(names.source, job.source)} ${fact(names.started, new Date(job.startedAt).toLocaleString(this.language))}
        ${fact(names.elapsed, elapsed(job))} ${fact(names.work, names.workDone(job.step, job.toolCalls))}
        ${fact(names.tokens, job.tokens && html`<span title=${names.tokensInOut}>${tokensOf(job)}</span>`)}
        ${fact(names.cost, typeof receipt?.cost_usd === 'number' && `$${receipt.cost_usd.toFixed(4)}`)}
        ${fact(names.folder, job.cwd)}
        ${fact(names.worktree, job.worktree ?? (job.worktree_settled && words.settlement[job.worktree_settled]))}
        ${fact(names.parent, this.link(job.parent))} ${fact(names.continues, this.link(job.continued_from))}
        ${fact(names.fork, receipt?.fork?.from)} ${fact(names.pane, job.pane)} ${fact(names.session, job.sessionId)}
      </dl>
      ${job.note ? notice('plain', job.note) : nothing} ${receipt ? this.measured(receipt) : nothing}
    </div>`
  }

  private measured({
    changes,
    changes_reason,
    changes_shared_with,
    denied,
    attempts,
    images,
  }: Receipt): TemplateResult {
    const { words } = this
    const section = (title: string, items: unknown[] = []): Part =>
      items.length === 0
        ? nothing
        : html`<section class="stack">
            <h3>${title}</h3>
            ${items}
          </section>`
    const text = (line: string): TemplateResult => html`<p class="prose muted" .textContent=${visible(line)}></p>`
    const files = (changes ?? [])
      .slice(0, MOST_FILES)
      .map(
        (change) =>
          html`<p class="row">
            <code class="clip grow" title=${visible(change.path)}>${visible(change.path)}</code>${lineCounts([change])}
          </p>`,
      )
    const unlisted = (changes?.length ?? 0) - MOST_FILES
    const remarks = [
      changes?.length === 0 && words.diff.none,
      unlisted > 0 && words.job.moreFiles(unlisted),
      changes_reason,
    ]
    const tries = attempts.map(({ worker, model, status, error_kind }) =>
      text([worker, model, words.status[status], error_kind].filter(Boolean).join(' · ')),
    )
    return html`
      ${section(words.job.changes, [...files, ...remarks.flatMap((remark) => (remark ? [text(remark)] : []))])}
      ${section(
        words.job.sharedWith,
        changes_shared_with?.map((job) => this.link(job)),
      )}
      ${section(words.transcript.denied, denied.map(text))}
      ${section(words.job.attempts, tries.length > 1 ? tries : [])}
      ${section(
        words.job.images,
        images?.map((image) => text(`${image.path} · ${image.given_as}`)),
      )}
    `
  }
}
