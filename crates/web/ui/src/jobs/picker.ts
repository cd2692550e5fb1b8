// Target · Model, in two steps. `value` is `WORKER`, `WORKER:MODEL`, or empty.

import { css, html, nothing, type TemplateResult } from 'lit'
import { property, state } from 'lit/decorators.js'
import type { WorkerReport } from '../api.gen.js'
import { Resource } from '../base/controllers.js'
import { CrewElement, element } from '../base/element.js'
import { icon } from '../base/icons.js'
import { arrowThrough, failure, loaded, notice, onSubmit, sentence } from '../base/parts.js'

const MENU_WIDTH = 300
const MARGIN = 8

@element('crew-target-picker')
export class TargetPicker extends CrewElement {
  static override styles = [
    CrewElement.styles,
    css`
      .current {
        width: 100%;
        justify-content: space-between;
      }
      :host([compact]) .current {
        max-width: 240px;
      }
      [popover] {
        position: fixed;
        margin: 0;
        width: ${MENU_WIDTH}px;
        padding: 4px;
        overflow-y: auto;
        color: inherit;
        box-shadow: var(--shadow);
      }
      header {
        height: 30px;
        padding: 0 8px;
        color: var(--muted);
        font-size: 12px;
      }
      header .button {
        margin-left: -6px;
      }
      .choice {
        width: 100%;
        padding: 6px 8px;
        border-radius: 5px;
        outline-offset: -2px !important;
      }
      .choice:hover,
      .choice:focus-visible {
        background: var(--raised);
      }
      .choice small {
        display: -webkit-box;
        -webkit-box-orient: vertical;
        -webkit-line-clamp: 2;
        overflow: hidden;
        font-size: 11px;
      }
      .choice code {
        font-size: inherit;
      }
      .choice > .icon {
        color: var(--muted);
      }
      .status {
        padding: 6px 8px;
      }
      form {
        display: grid;
        padding: 4px;
      }
    `,
  ]

  @property() value = ''
  /** Adds a first choice with this label, which clears the value. */
  @property({ attribute: 'none-label' }) noneLabel?: string
  @property({ type: Boolean, reflect: true }) compact = false
  @state() private isOpen = false
  /** The worker whose models are on show. */
  @state() private picked?: WorkerReport

  private readonly workers = new Resource(
    this,
    () => [this.isOpen],
    () => this.client.call('workers', { ask: 'never' }),
  )
  /** Asking starts the agent, so it is done for the picked one only. */
  private readonly asked = new Resource(
    this,
    () => [this.picked],
    () => this.picked && this.client.call('workers', { only: this.picked.name, ask: 'unless_cached' }),
  )

  private toggled(event: ToggleEvent): void {
    this.isOpen = event.newState === 'open'
    if (!this.isOpen) return
    const anchor = this.getBoundingClientRect()
    const [above, below] = [anchor.top, innerHeight - anchor.bottom]
    const opensUp = below < 320 && above > below
    Object.assign((event.target as HTMLElement).style, {
      left: `${Math.max(MARGIN, Math.min(anchor.left, innerWidth - MENU_WIDTH - MARGIN))}px`,
      top: opensUp ? 'auto' : `${anchor.bottom + 4}px`,
      bottom: opensUp ? `${innerHeight - anchor.top + 4}px` : 'auto',
      maxHeight: `${Math.min(440, (opensUp ? above : below) - 2 * MARGIN)}px`,
    })
    void this.show(undefined)
  }

  private async show(worker?: WorkerReport): Promise<void> {
    this.picked = worker
    await this.updateComplete
    ;(this.find('.choice[aria-current="true"]') ?? this.find('.choice'))?.focus()
  }

  private choose(value: string): void {
    this.find('[popover]')?.hidePopover()
    this.find('.current')?.focus()
    this.value = value
    this.dispatchEvent(new Event('change', { bubbles: true, composed: true }))
  }

  private key(event: KeyboardEvent): void {
    if (event.key === 'ArrowLeft' && !(event.target instanceof HTMLInputElement)) void this.show(undefined)
    arrowThrough(event, this.renderRoot.querySelectorAll('.choice, input'))
  }

  protected override render(): TemplateResult {
    const { picker: words } = this.words
    const [name = '', ...model] = this.value.split(':')
    const label = this.workers.value?.find((worker) => worker.name === name)?.label ?? name
    const shown = [label, model.join(':')].filter(Boolean).join(' · ') || this.noneLabel || words.choose
    return html`
      <button
        type="button"
        class="current button ${this.compact ? 'quiet small' : ''}"
        popovertarget="menu"
        aria-haspopup="dialog"
        aria-label="${words.title}: ${shown}"
      >
        <span class="clip">${shown}</span>${icon('down')}
      </button>
      <div
        id="menu"
        class="card"
        popover
        role="dialog"
        aria-label=${words.title}
        @beforetoggle=${this.toggled}
        @keydown=${this.key}
      >
        ${this.isOpen ? (this.picked ? this.models(this.picked) : this.targets(name)) : nothing}
      </div>
    `
  }

  private choice(label: string, value: string): TemplateResult {
    return html`<button
      type="button"
      class="choice row"
      aria-current=${value === this.value}
      @click=${() => this.choose(value)}
    >
      <span class="grow clip">${label}</span>${value === this.value ? icon('check') : nothing}
    </button>`
  }

  private targets(current: string): TemplateResult {
    const target = (worker: WorkerReport): TemplateResult =>
      html`<button
        type="button"
        class="choice row"
        aria-disabled=${!worker.available}
        aria-current=${worker.name === current}
        title=${worker.reason ?? nothing}
        @click=${() => worker.available && this.show(worker)}
      >
        <span class="light ${worker.available ? 'good' : 'plain'}"></span>
        <span class="grow"
          >${worker.label ?? worker.name}${worker.available ? nothing : html`<small>${sentence(worker.reason ?? '')}</small>`}</span
        >
        ${worker.available ? icon('chevron') : nothing}
      </button>`
    return html`<header class="row">${this.words.picker.target}</header>
      ${this.noneLabel ? this.choice(this.noneLabel, '') : nothing}
      ${loaded(this.workers, this.words, (workers) => workers.toSorted((one, other) => +other.available - +one.available).map(target))}`
  }

  private models(worker: WorkerReport): TemplateResult {
    const { picker: words } = this.words
    const report = this.asked.value?.find(({ name }) => name === worker.name) ?? worker
    const tiers = worker.name === 'dsh' ? ['flash', 'pro'] : []
    const models = new Set([...tiers, ...report.models.map((model) => model.id)])
    return html`<header class="row">
        <button
          type="button"
          class="button quiet square"
          aria-label=${this.words.back}
          @click=${() => this.show(undefined)}
        >
          ${icon('back')}
        </button>
        <span class="clip">${worker.label ?? worker.name} · ${words.model}</span>
      </header>
      ${this.choice(words.defaultModel, worker.name)}
      ${[...models].map((model) => this.choice(model, `${worker.name}:${model}`))}
      ${this.asked.isLoading ? html`<p class="status row muted" role="status">${icon('spinner')}${words.asking}</p>` : nothing}
      ${failure(this.asked.error, this.words)} ${report.reason ? notice('warn', report.reason) : nothing}
      <form @submit=${onSubmit((field) => field('model') && this.choose(`${worker.name}:${field('model')}`))}>
        <input
          name="model"
          aria-label=${words.other}
          placeholder=${words.other}
          autocomplete="off"
          spellcheck="false"
        />
      </form>`
  }
}
