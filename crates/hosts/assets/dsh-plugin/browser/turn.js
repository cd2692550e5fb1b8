// What a turn shows of crew: a card for each call, and under the turn a line for each job that really ran.
import { CrewElement } from './crew.js'
import { look } from './look.js'
import { h, React } from './react.js'
import { useJobs } from './record.js'
import { showJob, showPanes } from './views.js'

/**
 * @typedef {{
 *   sessionId: string, callId: string, toolName: string, phase: 'preparing' | 'start' | 'result',
 *   block: { argsRaw?: string, call?: { argsRaw: string }, content?: { text?: string }[], isError?: boolean },
 * }} Call
 */

/** For a call that may start a job. @param {Call} props */
export function JobCall(props) {
  const { jobs } = useJobs(props.sessionId, 'callId', props.callId, props.phase === 'start')
  const on = { 'crew-navigate': (/** @type {CustomEvent} */ event) => showJob(event.detail.job) }
  return card(props, jobs.map(({ id }) => h(CrewElement, { key: id, tag: 'crew-job-card', attributes: { job: id }, on })))
}

/** The split view opens when the agent seats a pane, but not when an old call is drawn again. @param {Call} props */
export function SeatCall(props) {
  const { words } = look.use()
  const isSeating = props.phase === 'start'
  React.useEffect(() => void (isSeating && showPanes()), [isSeating])
  return card(props, h('button', { type: 'button', className: 'crew-button', onClick: showPanes }, words.showPanes))
}

/** @param {Call} call @param {unknown} body */
function card({ toolName, block }, body) {
  const given = block.call?.argsRaw ?? block.argsRaw ?? ''
  const result = block.content?.map(part => part.text).join('\n')
  return h(
    'div',
    { className: 'crew-call' },
    h(
      'details',
      null,
      h('summary', null, h('span', null, toolName), h('span', { 'data-failed': block.isError || undefined }, block.isError ? result : gist(given))),
      h('pre', null, given),
      result && h('pre', null, result),
    ),
    body,
  )
}

/** @param {string} given The arguments as the model wrote them, which need not be JSON. */
function gist(given) {
  try {
    const { label, task, prompt, agent } = JSON.parse(given)
    return String(label ?? task ?? prompt ?? agent ?? '').slice(0, 300)
  } catch {
    return ''
  }
}

/** @param {{ sessionId: string, turn: { turn: number } }} props */
export function Provenance({ sessionId, turn }) {
  const { words } = look.use()
  const { jobs, trouble } = useJobs(sessionId, 'turn', turn.turn)
  /** @param {import('./record.js').Job} job */
  const line = job => {
    const session = job.sessionId && `${words.session} ${job.sessionId.slice(-8)}`
    const facts = [job.worker, job.model, words[job.status], duration(job), session, job.id].filter(Boolean)
    const parts = facts.map((fact, index) => [index > 0 && ' · ', h('span', null, fact)])
    return h('button', { key: job.id, type: 'button', title: words.provenance, 'data-status': job.status, onClick: () => showJob(job.id) }, ...parts.flat())
  }
  // No line must go on meaning that no job ran.
  const unknown = trouble ? h('span', { className: 'crew-trouble', title: trouble }, words.unreachable) : null
  return jobs.length > 0 || unknown ? h('div', { className: 'crew-provenance' }, jobs.map(line), unknown) : null
}

/** @param {import('./record.js').Job} job */
function duration({ startedAt, endedAt }) {
  if (!endedAt) return undefined
  const seconds = Math.floor((Date.parse(endedAt) - Date.parse(startedAt)) / 1000)
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m${seconds % 60}s`
}
