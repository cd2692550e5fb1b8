// Calls to crew's server. Every element with the same base URL shares one client, and so one feed.

import type { Call, Refusal, Results } from '../api.gen.js'
import { Feed } from './feed.js'

export type Token = () => string | null | undefined
type Name = Call['call']
type Params<N extends Name> = Omit<Extract<Call, { call: N }>, 'call'>

/** A call that failed. `status` is 0 when the server was not reached. */
export class CallError extends Error {
  constructor(
    readonly status: number,
    readonly refusal?: Refusal,
  ) {
    super(refusal?.error ?? `HTTP ${status}`)
  }
}

const clients = new Map<string, Client>()

export class Client {
  readonly feed = new Feed(this)
  private token?: Token

  private constructor(private readonly base: string) {}

  static at(base: string, token?: Token): Client {
    const client = clients.get(base) ?? new Client(base)
    clients.set(base, client)
    client.token = token ?? client.token
    return client
  }

  async call<N extends Name>(name: N, params: Params<N>, signal?: AbortSignal): Promise<Results[N]> {
    const token = this.token?.()
    const response = await fetch(this.url('/api/call'), {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) },
      body: JSON.stringify({ call: name, ...params }),
      signal,
    }).catch(() => {
      throw new CallError(0)
    })
    if (response.ok) return response.json()
    // A proxy may answer with a page of its own.
    const body = await response.json().catch(() => undefined)
    throw new CallError(response.status, typeof body?.error === 'string' ? body : undefined)
  }

  socket(path: string): WebSocket {
    const token = this.token?.()
    return new WebSocket(this.url(path).replace(/^http/, 'ws'), token ? ['crew', `bearer.${token}`] : ['crew'])
  }

  /** Plain concatenation, because a proxy's base may end in `?`. */
  private url(path: string): string {
    return new URL(this.base + path, document.baseURI).href
  }
}

/** Names a request, so that sending it again starts nothing twice. `randomUUID` would need a secure context. */
export function requestId(): string {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(36)).join('')
}
