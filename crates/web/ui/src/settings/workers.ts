// Each worker with its status light, its test and its switch.

import { html, type TemplateResult } from 'lit'
import { live } from 'lit/directives/live.js'
import type { WorkerReport } from '../api.gen.js'
import { guardClick } from '../base/click-guard.js'
import { Action, Resource } from '../base/controllers.js'
import { element } from '../base/element.js'
import { failure, loaded, sentence } from '../base/parts.js'
import { SettingsPart } from './section.js'
import { Tests } from './tests.js'

@element('crew-workers')
export class Workers extends SettingsPart {
  private readonly workers = new Resource(
    this,
    () => [this.report],
    () => this.client.call('workers', { ask: 'never' }),
  )
  private readonly tests = new Tests(this, (worker) =>
    this.client.call('test_worker', { worker }).finally(() => this.workers.reload()),
  )
  private readonly action = new Action(this)
  /** The worker whose switch is being saved. */
  private switching?: string

  private toggle(name: string, event: Event): void {
    const changes = { [`workers.${name}.enabled`]: (event.target as HTMLInputElement).checked }
    this.switching = name
    void this.action.run(() => this.save(this.client.call('configure', { changes })))
  }

  protected override render(): TemplateResult {
    return html`<div class="card">
      ${loaded(this.workers, this.words, (workers) => workers.map((worker) => this.worker(worker)))}${failure(this.action.error, this.words)}
    </div>`
  }

  private worker({ name, label, available, reason, version, models }: WorkerReport): TemplateResult {
    const { settings: words } = this.words
    const isEnabled = this.report.settings.workers[name]?.enabled ?? false
    const isSwitching = this.action.isBusy && this.switching === name
    const state = !isEnabled ? words.off : available ? words.found : words.unavailable
    const tone = !isEnabled ? 'plain' : available ? (this.tests.tone(name) ?? 'good') : 'warn'
    const facts = [state, version, models.length > 0 && words.models(models.length)].filter(Boolean).join(' · ')
    return html`<div class="item" role="group" aria-label=${label ?? name}>
      <span class="light ${tone}" role="img" aria-label=${state}></span>
      <div class="about">
        <div>${label ?? name} <code class="muted">${name}</code></div>
        <p>${sentence((isEnabled && reason) || facts)}</p>
      </div>
      ${this.tests.button(name, available)}
      <input
        type="checkbox"
        role="switch"
        aria-label=${words.enable(name)}
        .checked=${live(isEnabled !== isSwitching)}
        ${guardClick(name)}
        @change=${(event: Event) => this.toggle(name, event)}
      />
      ${this.tests.finding(name)}
    </div>`
  }
}
