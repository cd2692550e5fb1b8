// Puts crew's parts into the slots of DSH's page. Each goes in on its own, since slots change between releases.
import { followPage, look, wordsFor } from './look.js'
import { borrow } from './react.js'
import { Selector } from './selector.js'
import { JobCall, Provenance, SeatCall } from './turn.js'
import { JOBS_TAB, JobsTab, PANES_TAB, PanesTab, SettingsPage, sidebar } from './views.js'

/**
 * @typedef {{
 *   get(service: string): any,
 *   inject(services: string[], use: (ctx: Context) => void): void,
 *   effect(setUp: () => () => void): void,
 * }} Context
 */

/** @type {[slot: string, options: object, component: unknown][]} */
const PARTS = [
  ['conversation.input.right', { id: 'crew', order: 100 }, Selector],
  ['conversation.chat.turnTail', { id: 'crew', order: 100 }, Provenance],
  ['tool.call.toolview', { key: 'agent_dispatch' }, JobCall],
  ['tool.call.toolview', { key: 'spawn' }, JobCall],
  ['tool.call.toolview', { key: 'spawn_fork' }, JobCall],
  ['tool.call.toolview', { key: 'crew_seat' }, SeatCall],
  ['sidebar.right.pane.tab', { key: PANES_TAB }, PanesTab],
  ['sidebar.right.pane.tab', { key: JOBS_TAB }, JobsTab],
  ['sidebar.right.pane.tab.title', { key: PANES_TAB }, () => look.use().words.panes],
  ['sidebar.right.pane.tab.title', { key: JOBS_TAB }, () => look.use().words.jobs],
  ['settings.section', { id: 'crew', order: 100, label: 'DSH Crew' }, SettingsPage],
]

/** Each tab beside the chat, with the words for its title, for its entry in DSH's list of tabs, and under that. */
const TABS = /** @type {const} */ ([
  [PANES_TAB, 'panes', 'crewPanes', 'panesHint'],
  [JOBS_TAB, 'jobs', 'crewJobs', 'jobsHint'],
])

/** A step that DSH runs, where a throw would take its page down. @param {() => () => void} register */
const guarded = register => () => {
  try {
    return register()
  } catch (error) {
    console.error("A part of crew's plugin did not load:", error)
    return () => {}
  }
}

/** @param {Context} ctx @param {import('./react.js').React} React */
export function apply(ctx, React) {
  borrow(React)
  ctx.effect(followPage)
  const slots = ctx.get('slots')
  for (const [name, options, component] of PARTS) {
    ctx.effect(guarded(() => slots.inject(name, guarded(() => slots.register({ name, ...options }, component)))))
  }
  ctx.inject(['sidebarRight', 'sidebarRightTabs'], scope => {
    // DSH reads these titles before it has changed the page's `lang`.
    const words = () => wordsFor(scope.get('locale')?.getLocale().active)
    for (const [kind, name, entry, hint] of TABS) {
      const title = () => words()[name]
      const guide = [{ id: 'open', order: 100, title: () => words()[entry], description: () => words()[hint] }]
      scope.effect(guarded(() => scope.get('sidebarRightTabs').register({ id: kind, kind, title, guide })))
    }
    scope.effect(() => {
      sidebar.set(scope.get('sidebarRight'))
      return () => sidebar.set(undefined)
    })
  })
}
