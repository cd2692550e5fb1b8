// Who looks at images and who makes them, with a test for each provider.

import { html, nothing, type TemplateResult } from 'lit'
import { state } from 'lit/decorators.js'
import type { CustomProvider } from '../api.gen.js'
import '../base/confirm.js'
import { Action } from '../base/controllers.js'
import { element } from '../base/element.js'
import { icon } from '../base/icons.js'
import { failure, type Part } from '../base/parts.js'
import { isApi } from './provider.js'
import { SettingsPart } from './section.js'
import { fieldGroup } from './setting.js'
import { Tests } from './tests.js'

/** Their names and labels, and whether each makes images too. */
const BUILT_IN: [string, string, boolean][] = [
  ['deepseek', 'DeepSeek', false],
  ['claude-code', 'Claude Code', false],
  ['codex', 'Codex', true],
  ['grok', 'Grok', true],
  ['agy', 'Antigravity', true],
]

@element('crew-images')
export class Images extends SettingsPart {
  /** The id of the provider whose form is open. A new one has none yet. */
  @state() private editing?: string
  private readonly tests = new Tests(this, (id) => this.client.call('test_provider', { id }))
  private readonly action = new Action(this)

  protected override render(): TemplateResult {
    const { images: words } = this.words
    return html`<div class="stack">
      ${fieldGroup('images', this.report)}
      <div class="card">
        ${BUILT_IN.map(([id, label, generates]) => this.provider(id, label, generates ? words.both : words.describes))}
        ${this.report.settings.custom_providers.map((provider) => (this.editing === provider.id ? this.form(provider) : this.custom(provider)))}
        ${this.editing === '' ? this.form() : html`<div class="item"><button class="button small" @click=${() => (this.editing = '')}>${icon('plus')}${words.add}</button></div>`}
        ${failure(this.action.error, this.words)}
      </div>
    </div>`
  }

  private provider(id: string, label: string, hint: string, buttons: Part = nothing): TemplateResult {
    return html`<div class="item" role="group" aria-label=${label}>
      <span class="light ${this.tests.tone(id) ?? 'plain'}"></span>
      <div class="about">
        <div>${label} <code class="muted">${id}</code></div>
        <p>${hint}</p>
      </div>
      ${buttons}${this.tests.button(id)}${this.tests.finding(id)}
    </div>`
  }

  private custom(provider: CustomProvider): TemplateResult {
    const { id } = provider
    const remove = (): unknown => this.action.run(() => this.save(this.client.call('remove_provider', { id })))
    const buttons = html`<button class="button small" @click=${() => (this.editing = id)}>${this.words.edit}</button>
      <crew-confirm
        small
        label=${this.words.remove}
        question=${this.words.reallyRemove}
        subject=${id}
        @confirm=${remove}
      ></crew-confirm>`
    return this.provider(
      id,
      provider.name || id,
      isApi(provider) ? provider.base_url : provider.vision_command || provider.imagegen_command,
      buttons,
    )
  }

  private form(provider?: CustomProvider): TemplateResult {
    return html`<crew-provider
      .provider=${provider}
      .report=${this.report}
      @close=${() => (this.editing = undefined)}
    ></crew-provider>`
  }
}
