// What every element shares: its server, language and theme, which it takes from the element around it unless given.

import { type CSSResultGroup, LitElement, type PropertyValues } from 'lit'
import { property } from 'lit/decorators.js'
import { Client, type Token } from '../api/client.js'
import { en, type Words } from '../words/en.js'
import { zh } from '../words/zh.js'
import { classes } from './classes.js'
import { requestSample } from './click-guard.js'
import { controls } from './controls.js'
import { palette } from './palette.js'

/** Where a person wants to go. The page around the elements decides what that does to its address. */
export type Place = { view: 'jobs'; job?: string; race?: string } | { view: 'panes' | 'settings' }

const connected = new Set<CrewElement>()
const redrawAll = (): void => connected.forEach((element) => element.requestUpdate())
const pageLanguage = new MutationObserver(redrawAll)

/** As Lit's `customElement`, but a second copy of this module on the same page does not throw. */
export function element(name: string): (type: CustomElementConstructor) => void {
  return (type) => {
    if (!customElements.get(name)) customElements.define(name, type)
  }
}

export class CrewElement extends LitElement {
  static override styles: CSSResultGroup = [palette, controls, classes]

  /** The URL prefix of `/api` and `/assets`. */
  @property() base?: string
  @property() override lang = ''
  @property({ reflect: true }) theme?: 'light' | 'dark'
  @property({ attribute: false }) token?: Token

  private outer?: CrewElement

  get client(): Client {
    return this.outer?.client ?? Client.at(this.base ?? '', this.token)
  }

  get language(): 'en' | 'zh' {
    if (!this.lang && this.outer) return this.outer.language
    return (this.lang || document.documentElement.lang).toLowerCase().startsWith('zh') ? 'zh' : 'en'
  }

  get words(): Words {
    return this.language === 'zh' ? zh : en
  }

  override connectedCallback(): void {
    const root = this.getRootNode()
    this.outer = root instanceof ShadowRoot && root.host instanceof CrewElement ? root.host : undefined
    this.toggleAttribute('data-outermost', !this.outer)
    if (connected.size === 0) pageLanguage.observe(document.documentElement, { attributeFilter: ['lang'] })
    connected.add(this)
    super.connectedCallback()
    this.requestUpdate()
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback()
    connected.delete(this)
    if (connected.size === 0) pageLanguage.disconnect()
  }

  protected override update(changed: PropertyValues): void {
    if (this.hasUpdated && (changed.has('lang') || changed.has('base'))) redrawAll()
    super.update(changed)
    requestSample()
  }

  protected navigate(place: Place): void {
    this.dispatchEvent(new CustomEvent('crew-navigate', { detail: place, bubbles: true, composed: true }))
  }

  /** The first match in this element's own tree. */
  protected find<Found extends Element = HTMLElement>(selector: string): Found | null {
    return this.renderRoot.querySelector<Found>(selector)
  }
}

declare global {
  interface HTMLElementEventMap {
    'crew-navigate': CustomEvent<Place>
  }
}
