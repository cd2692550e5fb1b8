// The dashboard's larger elements in DSH: two tabs beside the chat, and a page of the settings.
import { CrewElement } from './crew.js'
import { look } from './look.js'
import { h, React, Signal } from './react.js'

export const PANES_TAB = 'crew-panes'
export const JOBS_TAB = 'crew-jobs'

/** DSH's right sidebar, while it has one. */
export const sidebar = new Signal(/** @type {{ openTab(kind: string): void } | undefined} */ (undefined))
const shownJob = new Signal(/** @type {{ id?: string, times: number }} */ ({ times: 0 }))

export function showPanes() {
  sidebar.value?.openTab(PANES_TAB)
}

/** @param {string} id */
export function showJob(id) {
  shownJob.set({ id, times: shownJob.value.times + 1 })
  sidebar.value?.openTab(JOBS_TAB)
}

/** @param {{ sessionId: string, useSessions<T>(select: (sessions: { byId: Record<string, { cwd?: string }> }) => T): T }} props */
export function PanesTab({ sessionId, useSessions }) {
  const cwd = useSessions(sessions => sessions.byId[sessionId]?.cwd)
  const attributes = { session: `dsh:${sessionId}`, cwd }
  return h('div', { className: 'crew-tab' }, h(CrewElement, { key: sessionId, tag: 'crew-panes', attributes }))
}

export function JobsTab() {
  const { id, times } = shownJob.use()
  // A new element for each request, since the person may have moved on in the last one.
  return h('div', { className: 'crew-tab' }, h(CrewElement, { key: times, tag: 'crew-jobs', attributes: { job: id } }))
}

/** Each tab of the settings page, with the dashboard's sections that it shows. */
const SECTIONS = { jobs: '', workers: 'workers', hosts: 'hosts', settings: 'defaults,escalation,limits,images,keys,library' }

export function SettingsPage() {
  const { words } = look.use()
  const [{ shown, job }, show] = React.useState(/** @type {{ shown: keyof typeof SECTIONS, job?: string }} */ ({ shown: 'jobs' }))
  const tabs = /** @type {(keyof typeof SECTIONS)[]} */ (Object.keys(SECTIONS)).map(name =>
    h('button', { key: name, type: 'button', role: 'tab', 'aria-selected': name === shown, onClick: () => show({ shown: name }) }, words[name]),
  )
  const on = { 'crew-navigate': (/** @type {CustomEvent} */ { detail }) => detail.view === 'jobs' && show({ shown: 'jobs', job: detail.job }) }
  const element = shown === 'jobs' ? { tag: 'crew-jobs', attributes: { job } } : { tag: 'crew-settings', attributes: { sections: SECTIONS[shown] } }
  return h(
    'div',
    { className: 'crew-settings-page' },
    h('div', { role: 'tablist' }, tabs),
    h('div', { role: 'tabpanel' }, h(CrewElement, { key: shown, ...element, on })),
  )
}
