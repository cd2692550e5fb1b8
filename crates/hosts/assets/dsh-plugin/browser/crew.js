// The page's way to crew: calls about a conversation, and the dashboard's elements.
import { look } from './look.js'
import { h, React, Signal } from './react.js'

const ROOT = new URL('..', import.meta.url).pathname.slice(0, -1)
/** DSH matches a WebSocket's path exactly, so the dashboard's paths travel as the query. */
const BASE = `${ROOT}?`

/** The pause before another try, which grows from a quarter of a second to ten. @param {number} attempt */
export const backoff = attempt => Math.min(250 * 2 ** attempt, 10_000)

/** @param {unknown} error */
export const describe = error => (error instanceof Error ? error.message : String(error))

/** Rejects with a sentence for people. @param {string} path @param {RequestInit} [options] */
async function ask(path, options) {
  const response = await fetch(ROOT + path, options)
  if (!response.ok) throw new Error((await response.json()).error)
  return response
}

/** @param {'target' | 'set_target' | 'jobs'} method @param {object} params */
export async function call(method, params) {
  const request = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(params) }
  return (await ask(`/bridge/${method}`, request)).json()
}

/** A socket that carries none of the job's events, and closes when the job ends or the link breaks. @param {string} job */
export function watchForEnd(job) {
  const url = new URL(`${BASE}/api/jobs/${job}/events?after=${Number.MAX_SAFE_INTEGER}`, document.baseURI)
  url.protocol = url.protocol.replace('http', 'ws')
  return new WebSocket(url)
}

/** @typedef {new (element: Element) => { dispose(): void }} ClickGuardClass */

const elements = new Signal(/** @type {{ isReady?: boolean, error?: string, ClickGuard?: ClickGuardClass } | undefined} */ (undefined))

async function loadElements(attempt = 0) {
  // A browser remembers that an import failed, so each try has an address of its own.
  const path = `/assets/components.js?${attempt}`
  try {
    const { ClickGuard } = await import(ROOT + path)
    elements.set({ isReady: true, ClickGuard })
  } catch (error) {
    // An import does not say why it failed.
    elements.set({ error: describe(await ask(path).then(() => error, cause => cause)) })
    setTimeout(() => loadElements(attempt + 1), backoff(attempt))
  }
}

/**
 * One of the dashboard's elements, in DSH's theme. The first to be shown starts crew's web server.
 * @param {{ tag: string, attributes?: object, on?: Record<string, (event: any) => void>, isBrief?: boolean }} props
 */
export function CrewElement({ tag, attributes, on = {}, isBrief }) {
  const { theme, words } = look.use()
  const { isReady, error } = elements.use() ?? {}
  const ref = React.useRef(/** @type {HTMLElement | null} */ (null))
  React.useEffect(() => {
    if (elements.value) return
    elements.set({})
    loadElements()
  }, [])
  // React 18 passes no custom element's events on.
  React.useEffect(() => {
    const listening = new AbortController()
    for (const [name, listener] of Object.entries(on)) ref.current?.addEventListener(name, listener, { signal: listening.signal })
    return () => listening.abort()
  })
  if (isReady) return h(tag, { ...attributes, ref, class: 'crew-element', base: BASE, theme })
  return error ? h('span', { className: 'crew-trouble', title: error }, isBrief ? words.unreachable : error) : null
}

/**
 * A button that ignores clicks just after it appears or moves, as the dashboard's buttons do.
 * @param {{ className: string, onClick?(): void, children?: unknown }} props
 */
export function GuardedButton(props) {
  const { ClickGuard } = elements.use() ?? {}
  const ref = React.useRef(/** @type {HTMLElement | null} */ (null))
  const [isGuarded, setGuarded] = React.useState(false)
  React.useEffect(() => {
    if (!ClickGuard || !ref.current) return
    const guard = new ClickGuard(ref.current)
    setGuarded(true)
    return () => guard.dispose()
  }, [ClickGuard])
  return h('button', { ...props, ref, type: 'button', disabled: !isGuarded })
}
