// A WebSocket that comes back by itself after a restart, a lost network or a sleep.

import type { Refusal } from '../api.gen.js'

/** The server pings every 15 seconds. */
const SILENCE_MS = 40_000
const FIRST_DELAY_MS = 200
const LONGEST_DELAY_MS = 5000

export interface LinkOptions<Message> {
  /** Called for each attempt, so that it can say where the last one stopped. */
  open(): WebSocket
  receive(message: Message): void
  lost?(): void
  /** The server said no, and the link has closed for good. */
  refused?(refusal: Refusal): void
}

export class Link<Message extends { type: string }> {
  private socket?: WebSocket
  private retry?: number
  private delay = FIRST_DELAY_MS
  private heardAt = 0
  private readonly closed = new AbortController()
  // Compares clock times, since timers stand still while a laptop sleeps.
  private readonly watchdog = setInterval(() => this.dropIfSilent(), 2000)

  constructor(private readonly options: LinkOptions<Message>) {
    const { signal } = this.closed
    addEventListener('online', () => this.wake(), { signal })
    // Another tab may have logged in anew.
    addEventListener('storage', () => this.wake(), { signal })
    document.addEventListener('visibilitychange', () => this.wake(), { signal })
    this.connect()
  }

  /** Says whether it went out. Nothing is queued: late keys would land on a screen that the person has not seen. */
  send(message: object): boolean {
    if (this.socket?.readyState !== WebSocket.OPEN) return false
    this.socket.send(JSON.stringify(message))
    return true
  }

  /** Tries now, if it is waiting to. */
  wake(): void {
    this.dropIfSilent()
    if (!this.socket) this.connect()
  }

  close(): void {
    this.closed.abort()
    clearInterval(this.watchdog)
    this.release()
  }

  private connect(): void {
    if (this.closed.signal.aborted) return
    this.release()
    this.heardAt = Date.now()
    this.socket = this.options.open()
    this.socket.onclose = () => this.drop()
    this.socket.onmessage = ({ data }) => {
      this.heardAt = Date.now()
      this.delay = FIRST_DELAY_MS
      const message = JSON.parse(data)
      if (message.type !== 'refused') return this.options.receive(message)
      this.close()
      this.options.refused?.(message.refusal)
    }
  }

  private dropIfSilent(): void {
    if (this.socket && Date.now() - this.heardAt > SILENCE_MS) this.drop()
  }

  private drop(): void {
    this.release()
    this.retry = setTimeout(() => this.connect(), this.delay)
    this.delay = Math.min(this.delay * 2, LONGEST_DELAY_MS)
    this.options.lost?.()
  }

  private release(): void {
    clearTimeout(this.retry)
    if (!this.socket) return
    this.socket.onclose = this.socket.onmessage = null
    this.socket.close()
    this.socket = undefined
  }
}
