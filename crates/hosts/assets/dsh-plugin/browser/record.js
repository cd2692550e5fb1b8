// What the daemon has recorded of a conversation's calls. Nothing here is read from what the model or a tool said.
import { backoff, call, describe, watchForEnd } from './crew.js'
import { React } from './react.js'

/**
 * @typedef {{
 *   id: string, worker: string, model?: string, sessionId?: string, startedAt: string, endedAt?: string,
 *   status: 'running' | 'needs_input' | 'done' | 'failed' | 'cancelled' | 'timeout' | 'interrupted',
 * }} Job
 * @typedef {{ callId: string, turn: number, job: Job }} Entry
 */

/** The turns of a conversation are drawn together, and share one request. @type {Map<string, Promise<Entry[]>>} */
const gathering = new Map()

/** @param {string} sessionId @returns {Promise<Entry[]>} */
function entriesOf(sessionId) {
  const entries =
    gathering.get(sessionId) ??
    new Promise(resolve => setTimeout(resolve)).then(() => {
      gathering.delete(sessionId)
      return call('jobs', { sessionId })
    })
  gathering.set(sessionId, entries)
  return entries
}

/**
 * The jobs of one call or one turn, read again when one of them ends. While `isAwaited`, one is still to be admitted.
 * While `trouble` says why the record cannot be read, there may be more jobs than these.
 * @param {string} sessionId @param {'callId' | 'turn'} field @param {string | number} value @param {boolean} [isAwaited]
 */
export function useJobs(sessionId, field, value, isAwaited = false) {
  const [jobs, setJobs] = React.useState(/** @type {Job[]} */ ([]))
  const [trouble, setTrouble] = React.useState('')
  React.useEffect(() => {
    let isShown = true
    let attempt = 0
    let timer = 0
    /** @type {WebSocket[]} */
    let sockets = []
    const rest = () => {
      clearTimeout(timer)
      for (const socket of sockets.splice(0)) Object.assign(socket, { onclose: null }).close()
    }
    const later = () => {
      rest()
      timer = setTimeout(read, backoff(attempt++))
    }
    const read = async () => {
      const entries = await entriesOf(sessionId).catch(describe)
      if (!isShown) return
      setTrouble(typeof entries === 'string' ? entries : '')
      if (typeof entries === 'string') return later()
      const found = entries.filter(entry => entry[field] === value).map(entry => entry.job)
      setJobs(found)
      if (isAwaited && found.length === 0) return later()
      sockets = found.filter(job => !job.endedAt).map(job => Object.assign(watchForEnd(job.id), { onclose: later }))
    }
    read()
    return () => {
      isShown = false
      rest()
    }
  }, [sessionId, field, value, isAwaited])
  return { jobs, trouble }
}
