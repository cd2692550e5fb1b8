// The form for a custom image provider. Fires `close` when it is done with.

import { css, html, nothing, type TemplateResult } from 'lit'
import { property, state } from 'lit/decorators.js'
import type { CustomProvider } from '../api.gen.js'
import { guardClick } from '../base/click-guard.js'
import { Action } from '../base/controllers.js'
import { element } from '../base/element.js'
import { splitList } from '../base/format.js'
import { failure, onSubmit, options } from '../base/parts.js'
import type { Words } from '../words/en.js'
import { SettingsPart } from './section.js'

type Field = keyof Words['images']['fields']
type Kind = 'api' | 'cli'

const FIELDS: Record<Kind, Partial<Record<Field, string>>> = {
  api: { base_url: 'http://localhost:11434/v1', models: 'qwen3-vl', imagegen_model: '', api_key: '', api_key_env: '' },
  cli: { vision_command: 'see {image} {question}', imagegen_command: 'draw -o {output} {prompt}', models: '' },
}

export const isApi = (provider: CustomProvider): boolean =>
  provider.type ? provider.type === 'api' : provider.base_url !== ''

@element('crew-provider')
export class ProviderForm extends SettingsPart {
  static override styles = [
    SettingsPart.styles,
    css`
      form {
        padding: 14px;
      }
      .fields {
        display: grid;
        grid-template-columns: repeat(auto-fit, minmax(220px, 1fr));
        gap: 10px 12px;
      }
    `,
  ]

  /** Missing for a new one. */
  @property({ attribute: false }) provider?: CustomProvider
  @state() private chosen?: Kind
  private readonly action = new Action(this)

  private get kind(): Kind {
    return this.chosen ?? (!this.provider || isApi(this.provider) ? 'api' : 'cli')
  }

  protected override firstUpdated(): void {
    this.find('input:not([readonly])')?.focus()
  }

  private async submit(field: (name: string) => string): Promise<void> {
    const id = field('id')
    const isTaken = this.report.settings.custom_providers.some((other) => other.id.toLowerCase() === id.toLowerCase())
    if (isTaken && !this.provider) throw new Error(this.words.images.taken(id))
    const typed = Object.fromEntries(['name', ...Object.keys(FIELDS[this.kind])].map((name) => [name, field(name)]))
    // Without `api_key`, the saved one stays.
    const provider = {
      ...this.provider,
      ...typed,
      id,
      type: this.kind,
      models: splitList(field('models')),
      api_key: field('api_key') || undefined,
    }
    await this.save(this.client.call('save_provider', { provider }))
    this.dispatchEvent(new Event('close'))
  }

  protected override render(): TemplateResult {
    const { words } = this
    return html`<form
      class="stack"
      aria-label=${words.images.add}
      @submit=${onSubmit((field) => this.action.run(() => this.submit(field)))}
    >
      <div class="fields">
        ${this.field('id', 'local')} ${this.field('name', '')}
        <label class="field"
          ><span>${words.images.kind}</span>
          <select @change=${(event: Event) => (this.chosen = (event.target as HTMLSelectElement).value as Kind)}>
            ${options(['api', 'cli'], this.kind, (kind) => words.images.kinds[kind as Kind])}
          </select>
        </label>
        ${this.kind === 'api' ? html`${this.fields('api')}` : nothing}
        ${this.kind === 'cli' ? html`${this.fields('cli')}` : nothing}
      </div>
      ${failure(this.action.error, words)}
      <div class="row">
        <button class="button primary" ?disabled=${this.action.isBusy} ${guardClick()}>${words.save}</button>
        <button type="button" class="button" @click=${() => this.dispatchEvent(new Event('close'))}>
          ${words.cancel}
        </button>
      </div>
    </form>`
  }

  private fields(kind: Kind): TemplateResult[] {
    return Object.entries(FIELDS[kind]).map(([name, example]) => this.field(name as Field, example))
  }

  private field(name: Field, example: string): TemplateResult {
    const { images: words } = this.words
    const saved = [this.provider?.[name] ?? ''].flat().join(', ')
    const isSecret = name === 'api_key'
    return html`<label class="field"
      ><span>${words.fields[name]}</span>
      <input
        name=${name}
        type=${isSecret ? 'password' : 'text'}
        value=${isSecret ? '' : saved}
        placeholder=${isSecret && saved ? words.keepKey : example}
        ?required=${name === 'id' || name === 'base_url'}
        ?readonly=${name === 'id' && Boolean(this.provider)}
        autocomplete="off"
        spellcheck="false"
      />
    </label>`
  }
}
