// Long lists in stretches, each of which is built and updated only while it is near the screen.

import { html, LitElement, nothing, type TemplateResult } from 'lit'
import { property, state } from 'lit/decorators.js'
import { element } from './element.js'

const browserTells = 'ContentVisibilityAutoStateChangeEvent' in globalThis

@element('crew-lazy')
export class Lazy extends LitElement {
  @property({ attribute: false }) content: () => unknown = () => nothing
  /** Its height in pixels, until it has been laid out. */
  @property({ attribute: false }) estimate = 0
  /** Does not wait the one frame in which the browser finds out what is near. */
  @property({ attribute: false }) isEager = false
  @state() private isNear?: boolean

  constructor() {
    super()
    this.addEventListener('contentvisibilityautostatechange', (event) => {
      if (event.target === this) this.isNear = !(event as ContentVisibilityAutoStateChangeEvent).skipped
    })
  }

  /** No shadow root, so that the styles of the element around it apply. */
  protected override createRenderRoot(): HTMLElement {
    return this
  }

  protected override shouldUpdate(): boolean {
    const isDrawn = this.isNear ?? (this.isEager || !browserTells)
    this.style.containIntrinsicBlockSize = `auto ${this.estimate}px`
    // An empty stretch keeps its room, or all that follow would count as near.
    this.style.minHeight = isDrawn || this.hasUpdated ? '' : `${this.estimate}px`
    return isDrawn
  }

  protected override render(): unknown {
    return this.content()
  }
}

export interface Stretches<Item> {
  size: number
  height(item: Item): number
  /** The end that is on screen at first. */
  eager?: 'first' | 'last'
  draw(items: Item[]): unknown
}

export function inStretches<Item>(
  items: readonly Item[],
  { size, height, eager, draw }: Stretches<Item>,
): TemplateResult[] {
  const total = Math.ceil(items.length / size)
  return Array.from({ length: total }, (_, place) => {
    const stretch = items.slice(place * size, (place + 1) * size)
    const estimate = stretch.reduce((sum, item) => sum + height(item), 0)
    const isEager = eager === 'first' ? place === 0 : eager === 'last' && place >= total - 2
    return html`<crew-lazy .estimate=${estimate} .isEager=${isEager} .content=${() => draw(stretch)}></crew-lazy>`
  })
}
