// React, which DSH lends to the plugin, as far as it is used here.

/**
 * @typedef {{
 *   createElement(type: unknown, props?: object | null, ...children: unknown[]): unknown,
 *   useState<T>(initial: T): [T, (next: T) => void],
 *   useEffect(effect: () => void | (() => void), dependencies?: unknown[]): void,
 *   useRef<T>(initial: T): { current: T },
 *   useSyncExternalStore<T>(subscribe: (listener: () => void) => () => void, read: () => T): T,
 * }} React
 */

/** @type {React} */
export let React

/** @param {React} lent */
export function borrow(lent) {
  React = lent
}

/** @type {React['createElement']} */
export const h = (...parts) => React.createElement(...parts)

/** A value that components follow. @template T */
export class Signal {
  /** @type {Set<() => void>} */
  #listeners = new Set()

  /** @param {T} value */
  constructor(value) {
    this.value = value
  }

  /** @param {T} value */
  set(value) {
    this.value = value
    for (const listener of this.#listeners) listener()
  }

  /** @param {() => void} listener */
  #subscribe = listener => {
    this.#listeners.add(listener)
    return () => void this.#listeners.delete(listener)
  }

  /** A hook. */
  use() {
    return React.useSyncExternalStore(this.#subscribe, () => this.value)
  }
}
