// The standalone page: it logs in, keeps the address in step with the view, and remembers the theme and the language.

import { type Place, type Preference, Shell } from './components.js'

const stored = (name: 'token' | Preference['name']): string | null => localStorage.getItem(`crew.${name}`)

const shell = new Shell()
shell.token = () => stored('token')

/** `#jobs`, `#job=ID`, `#race=ID`, `#panes` or `#settings`. */
function placeIn(fragment: URLSearchParams): Place {
  const view = (['panes', 'settings'] as const).find((name) => fragment.has(name))
  return view
    ? { view }
    : { view: 'jobs', job: fragment.get('job') ?? undefined, race: fragment.get('race') ?? undefined }
}

function fragmentOf(place: Place): string {
  if (place.view !== 'jobs' || !(place.job || place.race)) return `#${place.view}`
  return place.job ? `#job=${encodeURIComponent(place.job)}` : `#race=${encodeURIComponent(place.race ?? '')}`
}

async function logIn(code: string): Promise<void> {
  shell.login = 'pending'
  const request = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify({ code }) }
  const response = await fetch('/api/login', request).catch(() => undefined)
  if (response?.ok) localStorage.setItem('crew.token', (await response.json()).token)
  shell.login = response?.ok ? undefined : 'failed'
  if (shell.isConnected) shell.client.feed.wake()
}

async function followAddress(): Promise<void> {
  const fragment = new URLSearchParams(location.hash.slice(1))
  const code = fragment.get('login')
  if (code === null) {
    shell.place = placeIn(fragment)
    return
  }
  history.replaceState(null, '', fragmentOf(shell.place))
  await logIn(code)
}

function applyPreferences(): void {
  const theme = stored('theme')
  shell.theme = theme === 'light' || theme === 'dark' ? theme : undefined
  document.documentElement.style.colorScheme = shell.theme ?? ''
  document.documentElement.lang = (stored('language') ?? navigator.language).startsWith('zh') ? 'zh-CN' : 'en'
}

shell.addEventListener('crew-navigate', ({ detail }) => {
  if (location.hash !== fragmentOf(detail)) history.pushState(null, '', fragmentOf(detail))
  shell.place = detail
})
shell.addEventListener('crew-prefer', (event) => {
  const { name, value } = (event as CustomEvent<Preference>).detail
  localStorage.setItem(`crew.${name}`, value)
  applyPreferences()
})
shell.addEventListener('crew-title', (event) => (document.title = (event as CustomEvent<string>).detail))
addEventListener('keydown', (event) => shell.shortcut(event))
addEventListener('hashchange', followAddress)
addEventListener('storage', applyPreferences)

applyPreferences()
await followAddress()
document.body.append(shell)
