// A button for something that cannot be undone. It asks once more, in place, and then fires `confirm`.

import { css, html, type PropertyValues, type TemplateResult } from 'lit'
import { property, state } from 'lit/decorators.js'
import { guardClick } from './click-guard.js'
import { CrewElement, element } from './element.js'

@element('crew-confirm')
export class Confirm extends CrewElement {
  static override styles = [
    CrewElement.styles,
    css`
      :host {
        flex: none;
      }
    `,
  ]

  @property() label = ''
  /** What the button says while it asks. */
  @property() question = ''
  /** Identifies what is acted on, where a template reuses this element for another. */
  @property() subject = ''
  @property({ type: Boolean }) small = false
  @property({ type: Boolean }) disabled = false
  @state() private isAsking = false

  protected override willUpdate(changed: PropertyValues<this>): void {
    if (changed.has('subject')) this.isAsking = false
  }

  private press(): void {
    if (this.isAsking) this.dispatchEvent(new Event('confirm'))
    this.isAsking = !this.isAsking
  }

  protected override render(): TemplateResult {
    return html`<button
      type="button"
      class="button ${this.isAsking ? 'danger' : ''} ${this.small ? 'small' : ''}"
      aria-live="polite"
      ?disabled=${this.disabled}
      ${guardClick(this.subject, this.isAsking)}
      @click=${this.press}
      @blur=${() => (this.isAsking = false)}
      @keydown=${(event: KeyboardEvent) => event.key === 'Escape' && (this.isAsking = false)}
    >
      ${this.isAsking ? this.question : this.label}
    </button>`
  }
}
