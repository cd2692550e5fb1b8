// What can be done to a job as it stands: cancel it, or apply or discard its worktree.

import { css, html, nothing, type TemplateResult } from 'lit'
import { property, state } from 'lit/decorators.js'
import type { Job } from '../api.gen.js'
import { guardClick } from '../base/click-guard.js'
import '../base/confirm.js'
import { Action } from '../base/controllers.js'
import { CrewElement, element } from '../base/element.js'
import { icon } from '../base/icons.js'
import { failure, notice, type Part } from '../base/parts.js'
import { hasEnded } from '../jobs/facts.js'

/** Fires `change` when the job is no longer as it was given. */
@element('crew-job-actions')
export class JobActions extends CrewElement {
  // Its buttons and its error take their places in the row around it.
  static override styles = [
    CrewElement.styles,
    css`
      :host {
        display: contents;
      }
      .notice {
        flex-basis: 100%;
        order: 1;
      }
    `,
  ]

  @property({ attribute: false }) job!: Job
  @state() private note?: { job: string; text: string }
  private readonly action = new Action(this)

  private async act(call: () => Promise<unknown>): Promise<void> {
    await this.action.run(call)
    this.dispatchEvent(new Event('change'))
  }

  protected override render(): TemplateResult {
    const note = this.note?.job === this.job.id ? notice('warn', this.note.text) : nothing
    return html`${this.buttons()}${note}${failure(this.action.error, this.words)}`
  }

  private buttons(): Part {
    const { job, words } = this
    const { isBusy } = this.action
    const settle = (settlement: 'applied' | 'discarded'): unknown =>
      this.act(async () => {
        const { note } = await this.client.call('settle', { job: job.id, settlement })
        this.note = note ? { job: job.id, text: note } : undefined
      })
    if (!hasEnded(job)) {
      return html`<button
        class="button danger"
        ?disabled=${isBusy}
        ${guardClick(job.id)}
        @click=${() => this.act(() => this.client.call('cancel', { job: job.id }))}
      >
        ${words.job.cancel}
      </button>`
    }
    if (job.worktree_settled)
      return html`<span class="chip ${job.worktree_settled === 'applied' ? 'good' : 'plain'}" role="status"
        >${words.settlement[job.worktree_settled]}</span
      >`
    if (!job.worktree) return nothing
    return html`
      <crew-confirm
        label=${words.job.discard}
        question=${words.job.reallyDiscard}
        subject=${job.id}
        ?disabled=${isBusy}
        @confirm=${() => settle('discarded')}
      ></crew-confirm>
      <button class="button primary" ?disabled=${isBusy} ${guardClick(job.id)} @click=${() => settle('applied')}>
        ${icon('check')}${words.job.apply}
      </button>
    `
  }
}
