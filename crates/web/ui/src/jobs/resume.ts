// The button that picks an interrupted job up where it stopped.

import { css, html, type TemplateResult } from 'lit'
import { property } from 'lit/decorators.js'
import type { Job } from '../api.gen.js'
import { requestId } from '../api/client.js'
import { guardClick } from '../base/click-guard.js'
import { Action, explain } from '../base/controllers.js'
import { CrewElement, element } from '../base/element.js'

/** For the worker, and so in one language. */
const TASK = 'Your last turn was interrupted. Check how far it got, and finish the task.'

@element('crew-resume')
export class Resume extends CrewElement {
  static override styles = [
    CrewElement.styles,
    css`
      p {
        max-width: 50cqw;
        padding: 2px 8px;
        background: var(--surface);
      }
    `,
  ]

  @property({ attribute: false }) job!: Job
  @property({ type: Boolean }) small = false
  private readonly action = new Action(this)
  private readonly request = requestId()

  private async resume(): Promise<void> {
    const dispatch = { continues: this.job.id, task: TASK, label: this.job.label ?? this.job.task }
    // The feed may tell of the new job first, which takes this button off the page.
    const list = (this.getRootNode() as ShadowRoot).host
    const job = await this.client.call('dispatch', { request_id: this.request + this.job.id, dispatch })
    list.dispatchEvent(
      new CustomEvent('crew-navigate', { detail: { view: 'jobs', job: job.id }, bubbles: true, composed: true }),
    )
  }

  protected override render(): TemplateResult {
    const error = this.action.error === undefined ? '' : explain(this.action.error, this.words)
    return html`<div class="row">
      <p class="toned bad clip" role="alert" title=${error} ?hidden=${!error}>${error}</p>
      <button
        class="button ${this.small ? 'small' : 'primary'}"
        ?disabled=${this.action.isBusy}
        ${guardClick(this.job.id)}
        @click=${() => this.action.run(() => this.resume())}
      >
        ${this.words.job.continue}
      </button>
    </div>`
  }
}
