// The line that gives one message to several panes.

import { css, html, type TemplateResult } from 'lit'
import { property, state } from 'lit/decorators.js'
import type { Delivery, Row } from '../api.gen.js'
import { requestId } from '../api/client.js'
import { guardClick } from '../base/click-guard.js'
import { Action } from '../base/controllers.js'
import { CrewElement, element } from '../base/element.js'
import { failure, notice, onSubmit } from '../base/parts.js'

@element('crew-broadcast')
export class Broadcast extends CrewElement {
  static override styles = [
    CrewElement.styles,
    css`
      .stack {
        gap: 6px;
      }
      p {
        font-size: 12px;
        gap: 0 12px;
      }
    `,
  ]

  @property({ attribute: false }) panes: Row[] = []
  @state() private delivery?: Delivery
  private readonly action = new Action(this)
  private request = requestId()

  private async send(message: string, form: HTMLFormElement): Promise<void> {
    this.delivery = await this.client.call('broadcast', {
      request_id: this.request,
      panes: this.panes.map((pane) => pane.id),
      message,
    })
    this.request = requestId()
    if (this.delivery.sent.length > 0) form.reset()
  }

  private edited(): void {
    this.request = requestId()
    this.delivery = undefined
  }

  protected override render(): TemplateResult {
    const { panes: words } = this.words
    const labelOf = (id: string): string => this.panes.find((pane) => pane.id === id)?.label ?? id
    // To the server, no panes means all of them.
    const canSend = this.panes.length > 0 && !this.action.isBusy
    return html`<div class="stack">
      ${failure(this.action.error, this.words)}
      ${this.delivery?.refused.map(({ pane, reason }) => notice('warn', `${labelOf(pane)}: ${reason}`))}
      <form
        class="row"
        @submit=${onSubmit((field, form) => canSend && field('message') && this.action.run(() => this.send(field('message'), form)))}
      >
        <input
          name="message"
          class="grow"
          required
          autocomplete="off"
          aria-label=${words.broadcast}
          placeholder=${words.broadcastHint(this.panes.length)}
          @input=${this.edited}
        />
        <button class="button primary" ?disabled=${!canSend} ${guardClick()}>${words.broadcast}</button>
      </form>
      <p class="row muted">
        <span class="grow clip" role="status">${this.delivery ? words.sent(this.delivery.sent.length) : ''}</span
        ><span class="clip">${words.leaveHint}</span>
      </p>
    </div>`
  }
}
