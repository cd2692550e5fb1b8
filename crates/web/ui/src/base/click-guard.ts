// Keeps a control from taking a click that was aimed at whatever was in its position before.
// Put `guardClick()` on every control that changes something outside the page.

import { nothing } from 'lit'
import { AsyncDirective, directive, type ElementPart } from 'lit/async-directive.js'

/** How long a control ignores input after it appears, moves or changes its meaning. */
const GUARD_MS = 500
/** Browsers have no event for a layout shift, so positions are sampled. */
const SAMPLE_INTERVAL_MS = 100
const MOVE_TOLERANCE_PX = 4
/** A second press this close to the first is a double click or a double tap. */
const REPEAT_RADIUS_PX = 24

interface Point {
  x: number
  y: number
}

interface Position {
  viewport: Point
  /** The position with every ancestor's scroll offset added. */
  layout: Point
  /** The sum of the scrolled ancestors' content heights. */
  contentHeight: number
}

const guards = new Set<ClickGuard>()
let sampleTimer: number | undefined
let sampleFrame: number | undefined
let lastPress: Point & { time: number; isRepeat: boolean } = { x: 0, y: 0, time: -Infinity, isRepeat: false }

const getDistance = (first: Point, second: Point): number => Math.hypot(first.x - second.x, first.y - second.y)

function getParent(element: Element): Element | null {
  const { parentNode } = element
  return parentNode instanceof ShadowRoot ? parentNode.host : element.parentElement
}

/** Returns `undefined` for an element that is hidden or disabled, so that being enabled counts as appearing. */
function measurePosition(element: Element): Position | undefined {
  const { x, y, width, height } = element.getBoundingClientRect()
  if ((width === 0 && height === 0) || element.matches(':disabled')) return undefined
  const position: Position = { viewport: { x, y }, layout: { x, y }, contentHeight: 0 }
  for (let ancestor = getParent(element); ancestor; ancestor = getParent(ancestor)) {
    position.layout.x += ancestor.scrollLeft
    position.layout.y += ancestor.scrollTop
    if (ancestor.scrollHeight > ancestor.clientHeight) position.contentHeight += ancestor.scrollHeight
  }
  return position
}

/** Scrolling is no move, unless content was added or removed, which scrolls without the user. */
function isScrollOnly(before: Position, after: Position): boolean {
  return before.contentHeight === after.contentHeight && getDistance(before.layout, after.layout) <= MOVE_TOLERANCE_PX
}

function recordPress({ clientX: x, clientY: y }: PointerEvent): void {
  const time = performance.now()
  const isRepeat = time - lastPress.time < GUARD_MS && getDistance(lastPress, { x, y }) <= REPEAT_RADIUS_PX
  lastPress = { x, y, time, isRepeat }
}

function sampleAll(): void {
  if (!document.hidden) guards.forEach((guard) => guard.sample())
}

/** Samples every control before the next paint. Call it after a change to the page. */
export function requestSample(): void {
  if (guards.size === 0) return
  sampleFrame ??= requestAnimationFrame(() => {
    sampleFrame = undefined
    sampleAll()
  })
}

// The first press of a double click may be what creates the control.
addEventListener('pointerdown', recordPress, { capture: true, passive: true })

/** Cancels the clicks on `element` that come too early, and sets `aria-disabled` for that time. */
export class ClickGuard {
  private position?: Position
  private shownAt = Infinity
  private movedAt = -Infinity
  private readonly listeners = new AbortController()

  constructor(private readonly element: Element) {
    const options = { capture: true, signal: this.listeners.signal }
    element.addEventListener('click', (event) => this.filterClick(event as MouseEvent), options)
    element.addEventListener('keydown', (event) => this.filterKey(event as KeyboardEvent), options)
    guards.add(this)
    sampleTimer ??= setInterval(sampleAll, SAMPLE_INTERVAL_MS)
    this.restart()
  }

  /** Treats the control as a new one. */
  restart(): void {
    this.position = undefined
    this.shownAt = Infinity
    this.setBlocked(true)
    requestSample()
  }

  dispose(): void {
    this.listeners.abort()
    guards.delete(this)
    if (guards.size > 0) return
    clearInterval(sampleTimer)
    sampleTimer = undefined
  }

  sample(): void {
    const [before, after, now] = [this.position, measurePosition(this.element), performance.now()]
    if (!before || !after) {
      this.position = after
      this.shownAt = after ? now : Infinity
    } else if (getDistance(before.viewport, after.viewport) > MOVE_TOLERANCE_PX) {
      if (!isScrollOnly(before, after)) this.movedAt = now
      this.position = after
    } else {
      // The viewport position is kept, so that a slow drift adds up to a move.
      this.position = { ...after, viewport: before.viewport }
    }
    this.setBlocked(now - Math.max(this.shownAt, this.movedAt) < GUARD_MS)
  }

  private setBlocked(isBlocked: boolean): void {
    if (this.element.hasAttribute('data-guarded') === isBlocked) return
    this.element.toggleAttribute('data-guarded', isBlocked)
    this.element.ariaDisabled = isBlocked ? 'true' : null
  }

  private filterClick(event: MouseEvent): void {
    this.sample()
    // The keyboard and assistive technology click with a `detail` of 0. They follow the focus, so a move is harmless.
    const isAllowed =
      event.detail === 0
        ? performance.now() - this.shownAt >= GUARD_MS
        : event.detail === 1 && !lastPress.isRepeat && lastPress.time - Math.max(this.shownAt, this.movedAt) >= GUARD_MS
    if (isAllowed) return
    event.preventDefault()
    event.stopImmediatePropagation()
  }

  /** A key that is held down must not activate whatever the control has become. */
  private filterKey(event: KeyboardEvent): void {
    if (event.repeat && (event.key === 'Enter' || event.key === ' ')) event.preventDefault()
  }
}

class GuardClickDirective extends AsyncDirective {
  private element?: Element
  private guard?: ClickGuard
  private meaning?: string

  /** `meaning` identifies the action and its subject, where a template reuses the element for another. */
  render(...meaning: unknown[]): typeof nothing {
    const key = JSON.stringify(meaning)
    if (key !== this.meaning) this.guard?.restart()
    this.meaning = key
    if (this.isConnected) this.reconnected()
    return nothing
  }

  override update(part: ElementPart, meaning: unknown[]): typeof nothing {
    this.element = part.element
    return this.render(...meaning)
  }

  protected override reconnected(): void {
    if (this.element) this.guard ??= new ClickGuard(this.element)
  }

  protected override disconnected(): void {
    this.guard?.dispose()
    this.guard = undefined
  }
}

export const guardClick = directive(GuardClickDirective)
