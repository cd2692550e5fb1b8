// The agents that crew can be installed into.

import { html, nothing, type TemplateResult } from 'lit'
import { state } from 'lit/decorators.js'
import type { Results } from '../api.gen.js'
import { CallError } from '../api/client.js'
import { guardClick } from '../base/click-guard.js'
import { Action, Resource } from '../base/controllers.js'
import { CrewElement, element } from '../base/element.js'
import { failure, loaded, notice, type Part } from '../base/parts.js'
import { itemStyles } from './section.js'

type Host = Results['hosts'][number]

@element('crew-hosts')
export class Hosts extends CrewElement {
  static override styles = [CrewElement.styles, itemStyles]

  /** The host that was last changed, and how. */
  @state() private last?: { host: string; result?: Results['install'] }
  private readonly hosts = new Resource(
    this,
    () => [],
    () => this.client.call('hosts', {}),
  )
  private readonly action = new Action(this)

  private async install(host: string, install: boolean, replace?: boolean): Promise<void> {
    this.last = { host }
    this.last = { host, result: await this.client.call('install', { host, install, replace }) }
    this.hosts.reload()
  }

  protected override render(): TemplateResult {
    return html`<div class="card">
      ${loaded(this.hosts, this.words, (hosts) => hosts.map((host) => this.host(host)))}
    </div>`
  }

  private host({ name, label, present, state, error }: Host): TemplateResult {
    const { hosts: words } = this.words
    const button = (text: string, install: boolean): TemplateResult =>
      html`<button
        class="button small"
        ?disabled=${this.action.isBusy}
        ${guardClick(name, text)}
        @click=${() => this.action.run(() => this.install(name, install))}
      >
        ${text}
      </button>`
    const tone = error ? 'bad' : ({ installed: 'good', outdated: 'warn', absent: 'plain' } as const)[state]
    return html`<div class="item" role="group" aria-label=${label}>
      <span class="light ${tone}"></span>
      <div class="about">
        <div>${label}</div>
        <p>${error ?? (state === 'absent' && !present ? words.missing : words.state[state])}</p>
      </div>
      ${state === 'installed' ? nothing : button(state === 'outdated' ? words.update : words.install, true)}
      ${state === 'absent' ? nothing : button(words.uninstall, false)}
      ${this.last?.host === name ? this.outcome(name, this.last.result) : nothing}
    </div>`
  }

  private outcome(host: string, result?: Results['install']): Part {
    const { hosts: words } = this.words
    const { error } = this.action
    const replace = html`<button
      class="button small"
      ${guardClick(host)}
      @click=${() => this.action.run(() => this.install(host, true, true))}
    >
      ${words.replace}
    </button>`
    if (!result)
      return failure(
        error,
        this.words,
        error instanceof CallError && error.refusal?.missing === 'replace' ? replace : nothing,
      )
    return notice(
      'good',
      [words.changed(result.files.length), ...result.notes, result.backup && words.backup(result.backup)]
        .filter(Boolean)
        .join('\n'),
    )
  }
}
