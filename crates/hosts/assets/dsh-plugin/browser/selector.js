// Target · Model beside the chat input. crew keeps the choice, and decides when it needs a grant.
import { backoff, call, CrewElement, describe, GuardedButton } from './crew.js'
import { look } from './look.js'
import { h, React } from './react.js'

/** @typedef {{ worker: string, label: string, reason: string }} Grant */

/** @param {{ sessionId: string }} props */
export function Selector({ sessionId }) {
  // Keyed, so that a late answer about one conversation never shows in another.
  return h(ConversationSelector, { key: sessionId, sessionId })
}

/** @param {{ sessionId: string }} props */
function ConversationSelector({ sessionId }) {
  const { words } = look.use()
  const [target, setTarget] = React.useState('')
  const [notice, setNotice] = React.useState(/** @type {{ grant?: Grant, wanted?: string, error?: string } | undefined} */ (undefined))
  const changes = React.useRef(0)

  React.useEffect(() => {
    let timer = 0
    let isShown = true
    const read = (attempt = 0) => {
      const before = changes.current
      call('target', { sessionId }).then(
        saved => before === changes.current && setTarget(saved.target),
        () => isShown && (timer = setTimeout(() => read(attempt + 1), backoff(attempt))),
      )
    }
    // Another tab may have changed it.
    const readAgain = () => read()
    addEventListener('focus', readAgain)
    read()
    return () => {
      isShown = false
      clearTimeout(timer)
      removeEventListener('focus', readAgain)
    }
  }, [sessionId])

  /** @param {string} wanted @param {boolean} [grant] */
  async function choose(wanted, grant) {
    const change = ++changes.current
    try {
      const saved = await call('set_target', { sessionId, target: wanted, grant })
      if (change !== changes.current) return
      setTarget(saved.target)
      setNotice(saved.needsGrant && { grant: saved.needsGrant, wanted })
    } catch (error) {
      setNotice({ error: describe(error) })
    }
  }

  /** @param {{ currentTarget: { value: string } }} event */
  function change({ currentTarget: picker }) {
    const wanted = picker.value
    // The picker shows only what crew has saved.
    picker.value = target
    choose(wanted)
  }

  const { grant, wanted = '', error } = notice ?? {}
  const onClose = () => setNotice(undefined)
  const attributes = { value: target, 'none-label': words.itself, compact: '' }
  return h(
    'div',
    { className: 'crew-selector' },
    h(CrewElement, { tag: 'crew-target-picker', attributes, on: { change }, isBrief: true }),
    error && h(Dialog, { title: words.notSaved, dismiss: words.close, onClose }, h('p', null, error)),
    grant &&
      h(
        Dialog,
        { title: words.grantTitle.replace('{}', () => grant.label), dismiss: words.cancel, onClose, action: words.allow, onAction: () => choose(wanted, true) },
        h('p', null, grant.reason.replace(/\.?$/, '.')),
        h('p', null, words.grantRisk),
        h('code', null, `crew config unset workers.${grant.worker}.access`),
      ),
  )
}

/**
 * The button that changes nothing comes first, so it has the focus.
 * @param {{ title: string, dismiss: string, onClose(): void, action?: string, onAction?(): void, children: unknown }} props
 */
function Dialog({ title, dismiss, onClose, action, onAction, children }) {
  const ref = React.useRef(/** @type {HTMLDialogElement | null} */ (null))
  React.useEffect(() => ref.current?.showModal(), [])
  /** The composer around this takes clicks and keys as its own. @param {Event} event */
  const keep = event => event.stopPropagation()
  return h(
    'dialog',
    { ref, className: 'crew-dialog', 'aria-label': title, onClose, onClick: keep, onKeyDown: keep, onMouseDown: keep },
    h('h2', null, title),
    children,
    h(
      'footer',
      null,
      h('button', { type: 'button', className: 'crew-button', onClick: () => ref.current?.close() }, dismiss),
      action && h(GuardedButton, { className: 'crew-button crew-primary', onClick: onAction }, action),
    ),
  )
}
