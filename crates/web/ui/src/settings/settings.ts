// `<crew-settings>`: the sections that `sections` names, or all of them.

import { css, html, nothing, type TemplateResult } from 'lit'
import { property } from 'lit/decorators.js'
import '../base/connection.js'
import { Resource } from '../base/controllers.js'
import { CrewElement, element } from '../base/element.js'
import { splitList } from '../base/format.js'
import { loaded } from '../base/parts.js'
import type { Words } from '../words/en.js'
import './hosts.js'
import './images.js'
import './keys.js'
import './library.js'
import { itemStyles, type Report } from './section.js'
import { fieldGroup } from './setting.js'
import './workers.js'

type Section = keyof Words['settings']['sections']

const SECTIONS: Record<Section, (report: Report) => TemplateResult> = {
  workers: (report) => html`<crew-workers .report=${report}></crew-workers>`,
  keys: (report) => html`<crew-keys .report=${report}></crew-keys>`,
  hosts: () => html`<crew-hosts></crew-hosts>`,
  defaults: (report) => fieldGroup('defaults', report),
  escalation: (report) => fieldGroup('escalation', report),
  limits: (report) => fieldGroup('limits', report),
  images: (report) => html`<crew-images .report=${report}></crew-images>`,
  library: () => html`<crew-library></crew-library>`,
}

@element('crew-settings')
export class SettingsPage extends CrewElement {
  static override styles = [
    CrewElement.styles,
    itemStyles,
    css`
      :host {
        container-type: inline-size;
      }
      .page {
        display: flex;
        gap: 32px;
        max-width: 1000px;
        margin: 0 auto;
      }
      :host(:not([sections])) .page {
        padding: 24px clamp(12px, 3cqw, 24px) 48px;
      }
      nav {
        position: sticky;
        top: 24px;
        display: grid;
        flex: none;
        align-self: start;
        gap: 2px;
        width: 170px;
      }
      nav button {
        padding: 5px 10px;
        border-radius: 6px;
        color: var(--muted);
      }
      nav button:hover {
        background: var(--raised);
        color: var(--text);
      }
      .sections {
        gap: 28px;
      }
      section {
        scroll-margin-top: 24px;
      }
      section > p {
        margin-bottom: 10px;
      }
      h2 {
        font-size: 15px;
      }
      @container (width < 820px) {
        nav {
          display: none;
        }
      }
    `,
  ]

  /** Names with commas between them. */
  @property({ reflect: true }) sections?: string
  private readonly report = new Resource(
    this,
    () => [],
    () => this.client.call('settings', {}),
  )

  constructor() {
    super()
    this.addEventListener('crew-settings-saved', (event) => this.report.set((event as CustomEvent<Report>).detail))
  }

  private jumpTo(name: Section): void {
    this.find(`#${name}`)?.scrollIntoView()
    this.find(`#${name} h2`)?.focus({ preventScroll: true })
  }

  protected override render(): TemplateResult {
    const { sections: titles } = this.words.settings
    const names = (this.sections ? splitList(this.sections) : Object.keys(SECTIONS)).filter((name): name is Section =>
      Object.hasOwn(SECTIONS, name),
    )
    const section = (name: Section, report: Report): TemplateResult =>
      html`<section id=${name} aria-label=${titles[name][0]}>
        <h2 tabindex="-1">${titles[name][0]}</h2>
        <p class="muted">${titles[name][1]}</p>
        ${SECTIONS[name](report)}
      </section>`
    return html`<crew-connection></crew-connection>
      <div class="page">
        ${
          this.sections
            ? nothing
            : html`<h1 class="unseen">${this.words.nav.settings}</h1>
                <nav aria-label=${this.words.nav.settings}>
                  ${names.map((name) => html`<button @click=${() => this.jumpTo(name)}>${titles[name][0]}</button>`)}
                </nav>`
        }
        <div class="sections stack grow">
          ${loaded(this.report, this.words, (report) => names.map((name) => section(name, report)))}
        </div>
      </div>`
  }
}
