// `<crew-shell>`: the standalone page's bar around one view. What it shows is decided by app.ts.

import { css, html, nothing, type TemplateResult } from 'lit'
import { property } from 'lit/decorators.js'
import { followFeed } from './base/controllers.js'
import { CrewElement, element, type Place } from './base/element.js'
import { icon } from './base/icons.js'
import { empty, loading } from './base/parts.js'
import type { Jobs } from './jobs/jobs.js'

const VIEWS = ['jobs', 'panes', 'settings'] as const
const NEXT_THEME = { system: 'light', light: 'dark', dark: 'system' } as const
const THEME_ICONS = { system: 'system', light: 'sun', dark: 'moon' } as const

/** A choice that the page keeps. */
export type Preference = { name: 'theme' | 'language'; value: string }

/** Fires `crew-prefer` with a {@link Preference}, and `crew-title` with the page's title. */
@element('crew-shell')
export class Shell extends CrewElement {
  static override styles = [
    CrewElement.styles,
    css`
      :host {
        display: flex;
        flex-direction: column;
        height: 100dvh;
        background: var(--bg);
      }
      header {
        flex: none;
        height: 48px;
        padding: 0 16px;
        border-bottom: 1px solid var(--border);
        background: var(--surface);
      }
      .brand {
        flex: none;
        margin-right: 14px;
        font-size: 15px;
        font-weight: 650;
        letter-spacing: -0.01em;
      }
      nav.row {
        gap: 2px;
      }
      nav .button.quiet[aria-current='page'] {
        background: var(--raised);
        color: var(--text);
      }
      nav .chip {
        line-height: 18px;
      }
      .link-state {
        margin-right: 6px;
        font-size: 12px;
      }
      main {
        flex: 1;
        min-height: 0;
        overflow-y: auto;
      }
      .empty {
        padding-top: 22vh;
      }
      @media (width < 600px) {
        header.row {
          padding: 0 8px 0 12px;
          gap: 2px;
        }
        .brand {
          margin-right: 6px;
        }
        .brand span,
        nav .icon,
        .link-state span:last-child {
          display: none;
        }
      }
    `,
  ]

  @property({ attribute: false }) place: Place = { view: 'jobs' }
  /** `pending` while a login link is being redeemed, and `failed` if that was refused. */
  @property({ attribute: false }) login?: 'pending' | 'failed'

  constructor() {
    super()
    followFeed(this, (feed) => [feed.connection, this.waiting])
  }

  private get waiting(): number {
    return [...this.client.feed.jobs.values()].filter((job) => job.question).length
  }

  shortcut(event: KeyboardEvent): void {
    this.find<Jobs>('crew-jobs')?.shortcut(event)
  }

  private prefer(detail: Preference): void {
    this.dispatchEvent(new CustomEvent('crew-prefer', { detail }))
  }

  protected override updated(): void {
    const detail = `${this.waiting > 0 ? `(${this.waiting}) ` : ''}${this.words.nav[this.place.view]} · crew`
    this.dispatchEvent(new CustomEvent('crew-title', { detail }))
  }

  protected override render(): TemplateResult {
    const { words, waiting } = this
    const { connection } = this.client.feed
    const isLoggedIn = connection !== 'loggedOut'
    const theme = this.theme ?? 'system'
    const otherLanguage = this.language === 'zh' ? { code: 'en', name: 'English' } : { code: 'zh', name: '中文' }
    const tab = (view: Place['view']): TemplateResult =>
      html`<button
        class="button quiet"
        aria-current=${view === this.place.view ? 'page' : nothing}
        @click=${() => this.navigate({ view })}
      >
        ${icon(view)}${words.nav[view]}${view === 'jobs' && waiting > 0 ? html`<span class="chip warn" title=${words.status.needs_input}>${waiting}</span>` : nothing}
      </button>`
    return html`<header class="row">
        <span class="brand row"><img src="/assets/icon.svg" alt="" width="22" height="22" /><span>crew</span></span>
        <nav class="row" ?hidden=${!isLoggedIn}>${VIEWS.map(tab)}</nav>
        <span class="grow"></span>
        <span class="link-state row muted" ?hidden=${!isLoggedIn}>
          <span class="light ${connection === 'online' ? 'good' : connection === 'offline' ? 'warn' : 'plain'}"></span
          ><span>${isLoggedIn ? words.connection.state[connection] : nothing}</span>
        </span>
        <button
          class="button quiet small"
          lang=${otherLanguage.code}
          @click=${() => this.prefer({ name: 'language', value: otherLanguage.code })}
        >
          ${otherLanguage.name}
        </button>
        <button
          class="button quiet square"
          aria-label=${words.theme[theme]}
          title=${words.theme[theme]}
          @click=${() => this.prefer({ name: 'theme', value: NEXT_THEME[theme] })}
        >
          ${icon(THEME_ICONS[theme])}
        </button>
      </header>
      <main>${isLoggedIn ? this.view() : this.loggedOut()}</main>`
  }

  private view(): TemplateResult {
    const { place } = this
    if (place.view === 'jobs') return html`<crew-jobs .job=${place.job} .race=${place.race}></crew-jobs>`
    return place.view === 'panes' ? html`<crew-panes></crew-panes>` : html`<crew-settings></crew-settings>`
  }

  private loggedOut(): TemplateResult {
    const { login: words } = this.words
    if (this.login === 'pending') return loading(this.words)
    return empty('lock', this.login === 'failed' ? words.spent : words.title, words.hint, html`<code>crew web</code>`)
  }
}
