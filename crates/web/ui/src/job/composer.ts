// Words to a job: a message while it runs, and its next turn once it has ended.

import { css, html, type TemplateResult } from 'lit'
import { property } from 'lit/decorators.js'
import type { Job } from '../api.gen.js'
import { requestId } from '../api/client.js'
import { guardClick } from '../base/click-guard.js'
import { Action } from '../base/controllers.js'
import { CrewElement, element } from '../base/element.js'
import { failure, onSubmit, submitOnChord } from '../base/parts.js'
import { hasEnded } from '../jobs/facts.js'

@element('crew-composer')
export class Composer extends CrewElement {
  static override styles = [
    CrewElement.styles,
    css`
      .row {
        align-items: end;
      }
      .stack {
        gap: 8px;
      }
    `,
  ]

  @property({ attribute: false }) job!: Job
  private readonly action = new Action(this)
  private request = requestId()

  private async send(text: string, form: HTMLFormElement): Promise<void> {
    if (hasEnded(this.job)) {
      const next = await this.client.call('dispatch', {
        request_id: this.request,
        dispatch: { continues: this.job.id, task: text },
      })
      this.navigate({ view: 'jobs', job: next.id })
    } else {
      await this.client.call('message', { job: this.job.id, text })
    }
    form.reset()
  }

  protected override render(): TemplateResult {
    const { words } = this
    const hint = hasEnded(this.job) ? words.job.continueHint : words.job.messageHint
    return html`<div class="stack">
      ${failure(this.action.error, words)}
      <form
        class="row"
        @submit=${onSubmit((field, form) => field('text') && this.action.run(() => this.send(field('text'), form)))}
      >
        <textarea
          name="text"
          class="grow"
          rows="1"
          required
          aria-label=${hint}
          placeholder=${hint}
          @keydown=${submitOnChord}
          @input=${() => (this.request = requestId())}
        ></textarea>
        <button class="button" title="Ctrl+Enter" ?disabled=${this.action.isBusy} ${guardClick(hint)}>
          ${hasEnded(this.job) ? words.job.continue : words.send}
        </button>
      </form>
    </div>`
  }
}
