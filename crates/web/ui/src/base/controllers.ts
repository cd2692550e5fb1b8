// The ways in which an element depends on the server and on time.

import type { ReactiveController } from 'lit'
import { CallError } from '../api/client.js'
import type { Feed } from '../api/feed.js'
import type { Words } from '../words/en.js'
import type { CrewElement } from './element.js'

const areSame = (one: unknown[], other?: unknown[]): boolean => one.every((value, place) => value === other?.[place])

export function explain(error: unknown, words: Words): string {
  if (error instanceof CallError && error.status === 0) return words.connection.unreachable
  return error instanceof Error ? error.message : String(error)
}

/** Something that runs while its element is on the page, and starts anew when one of its inputs changes. */
export class Effect implements ReactiveController {
  private inputs?: unknown[]
  private stop?: () => void

  constructor(
    private readonly host: CrewElement,
    private readonly currentInputs: () => unknown[],
    private readonly start: () => (() => void) | undefined,
  ) {
    host.addController(this)
  }

  hostUpdate(): void {
    const inputs = [this.host.client, ...this.currentInputs()]
    if (!this.host.isConnected || areSame(inputs, this.inputs)) return
    this.stop?.()
    this.inputs = inputs
    this.stop = this.start()
  }

  hostDisconnected(): void {
    this.stop?.()
    this.inputs = this.stop = undefined
  }
}

/** Redraws the element when the feed changes, or only when the part of it that `select` picks does. */
export function followFeed(host: CrewElement, select?: (feed: Feed) => unknown[]): Effect {
  return new Effect(
    host,
    () => [],
    () => {
      const { feed } = host.client
      let seen: unknown[] | undefined
      return feed.listen(() => {
        const picked = select && [feed.epoch, ...select(feed)]
        if (!picked || !areSame(picked, seen)) host.requestUpdate()
        seen = picked
      })
    },
  )
}

/** Redraws the element each second while `isTicking`, for elapsed times. */
export function followClock(host: CrewElement, isTicking: () => boolean): Effect {
  return new Effect(
    host,
    () => [isTicking()],
    () => {
      const timer = isTicking() ? setInterval(() => host.requestUpdate(), 1000) : undefined
      return () => clearInterval(timer)
    },
  )
}

/** A value from the server. It is read again when an input changes and after a reconnect; the old one stays till then. */
export class Resource<Value> {
  value?: Value
  error?: unknown
  isLoading = false
  private reloads = 0

  constructor(
    private readonly host: CrewElement,
    inputs: () => unknown[],
    read: (signal: AbortSignal) => Promise<Value> | undefined,
  ) {
    followFeed(host, () => [])
    new Effect(
      host,
      () => [this.reloads, host.client.feed.epoch, ...inputs()],
      () => {
        const superseded = new AbortController()
        const settle = (value?: Value, error?: unknown): void => {
          if (superseded.signal.aborted) return
          this.isLoading = false
          this.set(value ?? this.value, error)
        }
        const reading = read(superseded.signal)
        this.isLoading = reading !== undefined
        this.error = undefined
        reading?.then(settle, (error) => settle(undefined, error))
        return () => superseded.abort()
      },
    )
  }

  set(value?: Value, error?: unknown): void {
    this.value = value
    this.error = error
    this.host.requestUpdate()
  }

  reload(): void {
    this.reloads++
    this.host.requestUpdate()
  }
}

/** Something that a person asked for: one at a time, with its failure kept for showing. */
export class Action {
  isBusy = false
  error?: unknown

  constructor(private readonly host: CrewElement) {}

  async run(work: () => Promise<unknown>): Promise<void> {
    if (this.isBusy) return
    this.isBusy = true
    this.error = undefined
    this.host.requestUpdate()
    try {
      await work()
    } catch (error) {
      this.error = error
    }
    this.isBusy = false
    this.host.requestUpdate()
  }
}
