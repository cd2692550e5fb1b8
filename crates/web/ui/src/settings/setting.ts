// One setting. It is saved as soon as it changes, and an emptied one goes back to its default.

import { css, html, nothing, type TemplateResult } from 'lit'
import { property, state } from 'lit/decorators.js'
import { live } from 'lit/directives/live.js'
import type { JsonValue } from '../api.gen.js'
import { guardClick } from '../base/click-guard.js'
import { element } from '../base/element.js'
import { splitList } from '../base/format.js'
import { icon } from '../base/icons.js'
import { failure, options } from '../base/parts.js'
import '../jobs/picker.js'
import { type Editor, FIELDS, type Key, valueAt } from './fields.js'
import { SettingsPart } from './section.js'

const SAVED_MS = 2000

function toText(editor: Editor, value: unknown): string {
  if (editor === 'failover')
    return Object.entries(value as Record<string, string[]>)
      .map(([from, to]) => `${from} = ${to.join(', ')}`)
      .join('\n')
  return Array.isArray(value) ? value.join(', ') : String(value ?? '')
}

/** What cannot be read is passed on as it is, and the server says what is wrong with it. */
function fromText(editor: Editor, text: string): JsonValue {
  if (!text) return null
  if (editor === 'number') return Number.isFinite(Number(text)) ? Number(text) : text
  if (editor === 'list') return splitList(text)
  if (editor !== 'failover') return text
  const rules = text
    .split('\n')
    .filter((line) => line.trim())
    .map((line) => line.split('='))
  return Object.fromEntries(rules.map(([from = '', ...to]) => [from.trim(), splitList(to.join('='))]))
}

@element('crew-setting')
export class Setting extends SettingsPart {
  static override styles = [
    SettingsPart.styles,
    css`
      #control:not([role='switch']) {
        width: 220px;
      }
      #control[inputmode='decimal'] {
        width: 110px;
        text-align: right;
      }
      #control {
        margin-left: auto;
      }
      label {
        display: block;
      }
      [role='status'] {
        gap: 4px;
        font-size: 12px;
      }
    `,
  ]

  @property({ attribute: false }) key!: Key
  @property({ attribute: false }) editor!: Editor
  @state() private isSaved = false
  @state() private error?: unknown
  /** What the person chose, while it is being saved. */
  @state() private pending?: { value: unknown }
  /** What they typed, until it is saved. It outlasts a refusal, so that they can mend it. */
  private draft?: string

  private async change(value: JsonValue): Promise<void> {
    const pending = (this.pending = { value })
    const { draft } = this
    this.error = undefined
    try {
      await this.save(this.client.call('configure', { changes: { [this.key]: value } }))
      if (this.draft === draft) this.draft = undefined
      this.isSaved = true
      setTimeout(() => (this.isSaved = false), SAVED_MS)
    } catch (error) {
      this.error = error
    }
    if (this.pending === pending) this.pending = undefined
  }

  protected override render(): TemplateResult {
    const [label, hint] = this.words.fields[this.key]
    return html`<div class="item">
      <div class="about">
        <label for="control" title=${this.key}>${label}</label>
        <p id="hint">${hint}</p>
      </div>
      <span class="row toned good" role="status"
        >${this.isSaved ? html`${icon('check')}${this.words.settings.saved}` : nothing}</span
      >
      ${this.control(this.pending ? this.pending.value : valueAt(this.report.settings, this.key))}
      ${failure(this.error, this.words)}
    </div>`
  }

  private control(value: unknown): TemplateResult {
    const { editor } = this
    const input = (event: Event): HTMLInputElement => event.target as HTMLInputElement
    const changed = (event: Event): unknown =>
      this.change(editor === 'switch' ? input(event).checked : fromText(editor, input(event).value.trim()))
    const typed = (event: Event): unknown => (this.draft = input(event).value)
    if (editor === 'switch')
      return html`<input
        id="control"
        type="checkbox"
        role="switch"
        aria-describedby="hint"
        .checked=${live(value === true)}
        ${guardClick()}
        @change=${changed}
      />`
    if (editor === 'target')
      return html`<crew-target-picker
        id="control"
        .value=${live(String(value))}
        @change=${changed}
      ></crew-target-picker>`
    if (Array.isArray(editor))
      return html`<select id="control" aria-describedby="hint" .value=${live(String(value))} @change=${changed}>
        ${options(editor, String(value))}
      </select>`
    const text = live(this.draft ?? toText(editor, value ?? (editor === 'failover' ? {} : '')))
    if (editor === 'failover')
      return html`<textarea
        id="control"
        rows="2"
        aria-describedby="hint"
        placeholder="dsh = codex, claude"
        spellcheck="false"
        .value=${text}
        @input=${typed}
        @change=${changed}
      ></textarea>`
    return html`<input
      id="control"
      inputmode=${editor === 'number' ? 'decimal' : 'text'}
      aria-describedby="hint"
      aria-invalid=${this.error !== undefined}
      placeholder=${editor === 'number' ? this.words.none : this.words.form.byDefault}
      autocomplete="off"
      spellcheck="false"
      .value=${text}
      @input=${typed}
      @change=${changed}
    />`
  }
}

export function fieldGroup(group: keyof typeof FIELDS, report: SettingsPart['report']): TemplateResult {
  return html`<div class="card">
    ${Object.entries(FIELDS[group]).map(([key, editor]) => html`<crew-setting .key=${key} .editor=${editor} .report=${report}></crew-setting>`)}
  </div>`
}
