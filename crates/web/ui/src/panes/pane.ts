// One pane: its live terminal, its state, and its buttons.

import { css, html, nothing, type TemplateResult } from 'lit'
import { property, state } from 'lit/decorators.js'
import type { Condition, PaneMessage, Row } from '../api.gen.js'
import { Link } from '../api/link.js'
import { guardClick } from '../base/click-guard.js'
import '../base/confirm.js'
import { Action, Effect } from '../base/controllers.js'
import { CrewElement, element } from '../base/element.js'
import { folderName, visible } from '../base/format.js'
import { icon } from '../base/icons.js'
import { failure, type Tone } from '../base/parts.js'
import { loadTerminal } from '../load-terminal.js'
import type { Screen } from '../terminal.js'

const TONES: Record<Condition['state'], Tone> = {
  starting: 'plain',
  idle: 'good',
  working: 'busy',
  blocked: 'warn',
  exited: 'plain',
}
/** Each resize makes the program draw everything again, so a drag sends only where it stops. */
const RESIZE_PAUSE_MS = 80

/** Fires `zoom` and `dismissed`. */
@element('crew-pane')
export class Pane extends CrewElement {
  static override styles = [
    CrewElement.styles,
    css`
      section {
        display: flex;
        flex-direction: column;
        height: 100%;
        overflow: clip;
        container-type: inline-size;
      }
      section:has(.screen:focus-within) {
        border-color: var(--accent);
        box-shadow: 0 0 0 1px var(--accent);
      }
      header {
        flex: none;
        height: 38px;
        padding: 0 6px 0 10px;
      }
      h2 {
        font-size: 13px;
      }
      .tools {
        flex: none;
        gap: 2px;
      }
      .detail {
        font-size: 12px;
      }
      .frame {
        position: relative;
        flex: 1;
        min-height: 0;
        background: #101116;
        color-scheme: dark;
      }
      .screen {
        position: absolute;
        inset: 6px 0 4px 8px;
        overflow: hidden;
        font-family: var(--mono);
      }
      .screen .xterm .xterm-viewport {
        background: none;
        overflow: hidden;
      }
      .stale {
        opacity: 0.5;
      }
      .notice {
        border-radius: 0;
      }
      @container (width < 440px) {
        .zoom {
          display: none;
        }
      }
    `,
  ]

  @property({ attribute: false }) pane!: Row
  @property({ type: Boolean, reflect: true }) zoomed = false
  /** Takes the keyboard as soon as it can. */
  @property({ attribute: false }) isNew = false
  @state() private condition?: Condition
  @state() private isLive = false
  @state() private error?: unknown
  private link?: Link<PaneMessage>
  private screen?: Screen
  private readonly action = new Action(this)

  constructor() {
    super()
    new Effect(
      this,
      () => [this.pane.id],
      () => {
        const gone = new AbortController()
        this.attach(gone.signal).catch((error) => (this.error = error))
        return () => gone.abort()
      },
    )
  }

  private async attach(gone: AbortSignal): Promise<void> {
    const { Screen } = await loadTerminal()
    await this.updateComplete
    const parent = this.find('.screen')
    if (gone.aborted || !parent) return
    const screen = (this.screen = new Screen(parent, {
      label: this.words.panes.terminal(this.pane.label),
      type: (text) => this.type(text),
      leave: () => this.find('.interrupt')?.focus(),
    }))
    const link = (this.link = this.connect(screen))
    let pause: number | undefined
    const resized = new ResizeObserver(() => {
      clearTimeout(pause)
      pause = setTimeout(() => this.offerRoom(), RESIZE_PAUSE_MS)
    })
    resized.observe(parent)
    if (this.isNew) screen.focus()
    gone.addEventListener('abort', () => {
      clearTimeout(pause)
      resized.disconnect()
      link.close()
      screen.dispose()
    })
  }

  private connect(screen: Screen): Link<PaneMessage> {
    this.isLive = false
    return new Link<PaneMessage>({
      open: () => {
        const { room } = screen
        return this.client.socket(
          `/api/panes/${encodeURIComponent(this.pane.id)}${room ? `?cols=${room.cols}&rows=${room.rows}` : ''}`,
        )
      },
      lost: () => (this.isLive = false),
      refused: (refusal) => (this.error = new Error(refusal.error)),
      receive: (message) => {
        if (message.type === 'frame') {
          if (!this.isLive) {
            screen.reset()
            // The room may have changed during the handshake.
            this.offerRoom()
          }
          this.isLive = true
          screen.show(message.text, message.repaint)
        } else if (message.type === 'state' || message.type === 'exited') {
          this.condition = message.condition
          if (message.type === 'exited') this.link?.close()
        }
      },
    })
  }

  private offerRoom(): void {
    const room = this.screen?.room
    if (room) this.link?.send({ type: 'resize', ...room })
  }

  private type(text: string): void {
    // In pieces, since the server takes 1 MB at a time.
    for (const [piece] of text.matchAll(/.{1,65536}/gsu)) this.link?.send({ type: 'input', text: piece })
  }

  private interrupt(): void {
    this.type('\x03')
    this.screen?.focus()
  }

  private async dismiss(): Promise<void> {
    await this.client.call('dismiss', { pane: this.pane.id })
    this.dispatchEvent(new Event('dismissed'))
  }

  protected override render(): TemplateResult {
    const { panes: words } = this.words
    const { label, cwd, id } = this.pane
    const { state = 'starting', detail, exitCode } = this.condition ?? (this.pane as Partial<Condition>)
    const said = visible(
      typeof exitCode === 'number' ? this.words.exitCode(exitCode) : (state !== 'idle' && detail) || folderName(cwd),
    )
    return html`<section class="card" aria-label=${label}>
      <header class="row">
        <slot></slot>
        <h2 class="clip" title="${id} · ${cwd}">${label}</h2>
        <span class="chip ${TONES[state]}" role="status"
          >${state === 'working' ? icon('spinner') : nothing}${words.state[state]}</span
        >
        <span class="detail muted clip grow" title=${said}>${said}</span>
        <span class="tools row">
          <button
            class="interrupt button quiet small"
            title=${words.interrupt}
            ?disabled=${!this.isLive}
            ${guardClick()}
            @click=${this.interrupt}
          >
            Ctrl-C
          </button>
          <button
            class="zoom button quiet square"
            aria-label=${words.zoom}
            title=${words.zoom}
            aria-pressed=${this.zoomed}
            @click=${() => this.dispatchEvent(new Event('zoom'))}
          >
            ${icon('expand')}
          </button>
          <crew-confirm
            small
            label=${words.dismiss}
            question=${words.reallyDismiss}
            ?disabled=${this.action.isBusy}
            @confirm=${() => this.action.run(() => this.dismiss())}
          ></crew-confirm>
        </span>
      </header>
      ${failure(this.error ?? this.action.error, this.words)}
      <div class="frame"><div class="screen ${this.isLive && state !== 'exited' ? '' : 'stale'}"></div></div>
    </section>`
  }
}
