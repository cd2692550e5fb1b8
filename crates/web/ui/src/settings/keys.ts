// Keys: they can be set and removed, and are never read back.

import { css, html, nothing, type TemplateResult } from 'lit'
import { guardClick } from '../base/click-guard.js'
import '../base/confirm.js'
import { Action } from '../base/controllers.js'
import { element } from '../base/element.js'
import { failure, notice, onSubmit } from '../base/parts.js'
import { SettingsPart } from './section.js'

@element('crew-keys')
export class Keys extends SettingsPart {
  static override styles = [
    SettingsPart.styles,
    css`
      input[type='password'] {
        flex: 0 1 200px;
        margin-left: auto;
      }
    `,
  ]

  private readonly action = new Action(this)

  private setKey(name: string, value: string, form?: HTMLFormElement): Promise<void> {
    return this.action.run(async () => {
      await this.save(this.client.call('set_key', { name, value }))
      form?.reset()
    })
  }

  protected override render(): TemplateResult {
    const { keys: words } = this.words
    const other = html`<input
      name="name"
      class="about mono"
      required
      aria-label=${words.name}
      placeholder=${words.name}
      autocomplete="off"
      spellcheck="false"
    />`
    return html`<div class="card">
      ${this.report.keys.map(({ name, is_set, from_shell }) => {
        const about = html`<span class="light ${is_set ? 'good' : 'plain'}"></span>
          <div class="about">
            <code>${name}</code>
            <p>${from_shell ? words.fromShell : is_set ? words.set : words.unset}</p>
          </div>`
        const remove = html`<crew-confirm
          small
          label=${this.words.remove}
          question=${this.words.reallyRemove}
          subject=${name}
          @confirm=${() => this.setKey(name, '')}
        ></crew-confirm>`
        return this.form(html`${about}${is_set && !from_shell ? remove : nothing}`, name)
      })}
      ${this.form(other)} ${failure(this.action.error, this.words)}
      ${this.report.keys_error ? notice('bad', this.report.keys_error) : nothing}
    </div>`
  }

  private form(start: TemplateResult, name?: string): TemplateResult {
    const { keys: words } = this.words
    return html`<form
      class="item"
      aria-label=${name ?? words.name}
      @submit=${onSubmit((field, form) => field('value') && this.setKey(name ?? field('name'), field('value'), form))}
    >
      ${start}
      <input
        name="value"
        type="password"
        required
        aria-label=${words.value}
        placeholder=${words.value}
        autocomplete="off"
      />
      <button class="button" ?disabled=${this.action.isBusy} ${guardClick(name)}>${this.words.save}</button>
    </form>`
  }
}
