// `<crew-panes>`: the seat bar, the terminals side by side, and the broadcast line.

import { css, html, nothing, type TemplateResult } from 'lit'
import { property, state } from 'lit/decorators.js'
import { repeat } from 'lit/directives/repeat.js'
import type { Lineup, Row } from '../api.gen.js'
import { requestId } from '../api/client.js'
import { guardClick } from '../base/click-guard.js'
import '../base/connection.js'
import { Action, followFeed, Resource } from '../base/controllers.js'
import { CrewElement, element } from '../base/element.js'
import { icon } from '../base/icons.js'
import { empty, failure, loaded, notice } from '../base/parts.js'
import './broadcast.js'
import './pane.js'

@element('crew-panes')
export class Panes extends CrewElement {
  static override styles = [
    CrewElement.styles,
    css`
      :host {
        display: flex;
        flex-direction: column;
        height: 100%;
        container-type: inline-size;
      }
      .page {
        display: flex;
        flex: 1;
        flex-direction: column;
        gap: 10px;
        min-height: 0;
        padding: 12px 16px 6px;
      }
      .folder {
        flex: 1 1 220px;
        max-width: 380px;
        margin-left: auto;
      }
      .grid {
        display: grid;
        flex: 1 1 380px;
        min-height: 0;
        gap: 10px;
        margin: -1px;
        padding: 1px;
        overflow-y: auto;
        grid-template-columns: repeat(auto-fit, minmax(min(540px, 100%), 1fr));
        grid-auto-rows: minmax(300px, 1fr);
      }
      crew-pane[zoomed] {
        grid-column: 1 / -1;
        grid-row: 1;
      }
      .grid:has([zoomed]) {
        grid-template-rows: 100%;
      }
      @container (width < 640px) {
        .page {
          padding: 10px 8px 4px;
        }
        .folder {
          max-width: none;
        }
      }
    `,
  ]

  /** Shows only this host session's panes, and seats new ones for it. */
  @property() session?: string
  /** Where new panes start. Without it, the person chooses. */
  @property() cwd?: string
  @state() private zoomed?: string
  @state() private leftOut = new Set<string>()
  /** Why the member that was just pressed cannot be seated. */
  @state() private reason?: string
  private seated?: string

  private readonly action = new Action(this)
  private readonly server = new Resource(
    this,
    () => [],
    () => this.client.call('status', {}),
  )
  private readonly lineup = new Resource(
    this,
    () => [this.client.feed.panesVersion],
    () => this.client.call('panes', {}),
  )

  constructor() {
    super()
    followFeed(this, (feed) => [feed.panesVersion])
  }

  private async seat(worker: string): Promise<void> {
    this.reason = undefined
    const cwd = this.cwd || this.find<HTMLInputElement>('.folder input')?.value.trim() || undefined
    const pane = await this.client.call('seat', { request_id: requestId(), worker, cwd, session: this.session })
    this.seated = pane.id
    this.zoomed = undefined
    this.lineup.reload()
  }

  private include(pane: Row, isIncluded: boolean): void {
    const others = [...this.leftOut].filter((id) => id !== pane.id)
    this.leftOut = new Set(isIncluded ? others : [...others, pane.id])
  }

  protected override render(): TemplateResult {
    const { words } = this
    return html`<crew-connection></crew-connection>
      <div class="page">
        <h1 class="unseen">${words.nav.panes}</h1>
        ${loaded(this.lineup, words, (lineup) => html`${this.seatBar(lineup)}${this.terminals(lineup.panes.filter((pane) => !this.session || pane.sessionId === this.session))}`)}
      </div>`
  }

  private seatBar({ available, unavailable }: Lineup): TemplateResult {
    const { panes: words } = this.words
    return html`<div class="row wrap" role="group" aria-label=${words.seat}>
        <span class="muted">${words.seat}</span>
        ${available.map((worker) => html`<button class="button" ?disabled=${this.action.isBusy} ${guardClick(worker)} @click=${() => this.action.run(() => this.seat(worker))}>${icon('plus')}${worker}</button>`)}
        ${unavailable.map(({ agent, reason }) => {
          const toggle = (): unknown => (this.reason = this.reason === reason ? undefined : reason)
          return html`<button class="button" aria-disabled="true" title=${reason} @click=${toggle}>
            ${icon('stopped')}${agent}
          </button>`
        })}
        <label class="folder row muted" ?hidden=${Boolean(this.cwd)}>
          ${icon('folder')}<input
            class="grow mono"
            aria-label=${this.words.job.folder}
            spellcheck="false"
            value=${this.server.value?.folder ?? ''}
          />
        </label>
      </div>
      ${this.reason ? notice('warn', this.reason) : failure(this.action.error, this.words)}`
  }

  private terminals(panes: Row[]): TemplateResult {
    const { panes: words } = this.words
    if (panes.length === 0) return empty('panes', words.none, words.noneHint)
    const terminal = (pane: Row): TemplateResult =>
      html`<crew-pane
        .pane=${pane}
        .isNew=${pane.id === this.seated}
        ?zoomed=${pane.id === this.zoomed}
        @zoom=${(event: Event) => this.zoom(pane, event.target as HTMLElement)}
        @dismissed=${() => this.lineup.reload()}
      >
        ${
          panes.length > 1 || this.leftOut.has(pane.id)
            ? html`<input
                type="checkbox"
                aria-label=${words.include(pane.label)}
                title=${words.include(pane.label)}
                .checked=${!this.leftOut.has(pane.id)}
                @change=${(event: Event) => this.include(pane, (event.target as HTMLInputElement).checked)}
              />`
            : nothing
        }
      </crew-pane>`
    return html`<div class="grid">${repeat(panes, (pane) => pane.id, terminal)}</div>
      <crew-broadcast .panes=${panes.filter((pane) => !this.leftOut.has(pane.id))}></crew-broadcast>`
  }

  private zoom(pane: Row, view: HTMLElement): void {
    this.zoomed = this.zoomed === pane.id ? undefined : pane.id
    void this.updateComplete.then(() => view.scrollIntoView({ block: 'nearest' }))
  }
}
