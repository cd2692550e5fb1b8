// What the plugin serves to DSH's page: its own browser code, three calls about a conversation, and the dashboard.
//
// DSH's login does not cover a plugin's routes, so each one asks DSH first.
import { readFile } from 'node:fs/promises'
import { STATUS_CODES } from 'node:http'
import { CrewError, describe } from '../bridge.js'
import { Dashboard } from './dashboard.js'

/**
 * @typedef {import('node:http').IncomingMessage} Request
 * @typedef {import('node:http').ServerResponse} Response
 * @typedef {import('node:stream').Duplex} Socket
 */

const ROOT = '/_dsh/crew'
const BRIDGE_CALLS = ['/bridge/target', '/bridge/set_target', '/bridge/jobs']
const MAX_BODY_BYTES = 8 * 1024 * 1024

/** A request that is turned away with this status. */
class Rejection extends Error {
  /** @param {number} status */
  constructor(status) {
    super(STATUS_CODES[status])
    this.status = status
  }
}

/** @param {import('../index.js').Context} ctx @param {import('../index.js').Crew} crew */
export function apply(ctx, { bridge }) {
  const dashboard = new Dashboard(() => bridge.locate())
  ctx.effect(() => () => dashboard.close())

  /**
   * The path below ours, for a request that DSH would accept itself. DSH matches a WebSocket's path exactly, so the
   * rest may also follow a `?`.
   * @param {Request} request
   */
  function admit(request) {
    const status = ctx.get('connection').requestRejection(request)
    if (status !== undefined) throw new Rejection(status)
    return (request.url ?? '').slice(ROOT.length).replace(/^\?/, '')
  }

  /** @param {Request} request @param {Response} response */
  async function serve(request, response) {
    const path = admit(request)
    const [, folder, file] = /^\/(assets|browser)\/([\w-]+\.(?:js|css))(?:\?.*)?$/.exec(path) ?? []
    if (request.method === 'GET' && folder === 'assets') return dashboard.forward(`/assets/${file}`, undefined, response)
    if (request.method === 'GET' && folder === 'browser') {
      const code = await readFile(new URL(`../browser/${file}`, import.meta.url)).catch(() => Promise.reject(new Rejection(404)))
      return send(response, 200, file.endsWith('.css') ? 'text/css' : 'text/javascript', code)
    }
    if (request.method !== 'POST' || !['/api/call', ...BRIDGE_CALLS].includes(path)) throw new Rejection(404)
    const body = await readJson(request)
    if (path === '/api/call') return dashboard.forward(path, body, response)
    const answer = await bridge.call(path.slice('/bridge/'.length), parse(body))
    send(response, 200, 'application/json', JSON.stringify(answer))
  }

  /** @param {Request} request @param {Socket} socket @param {Buffer} head */
  async function upgrade(request, socket, head) {
    const path = admit(request)
    if (!path.startsWith('/api/')) throw new Rejection(404)
    await dashboard.join(path, request, socket, head)
  }

  const server = ctx.get('webServer')
  ctx.effect(() =>
    server.register({
      kind: 'prefix',
      path: ROOT,
      /** @param {Request} request @param {Response} response */
      handler: (request, response) => serve(request, response).catch(error => refuse(response, error)),
    }),
  )
  ctx.effect(() =>
    server.registerUpgrade({
      path: ROOT,
      /** @param {Request} request @param {Socket} socket @param {Buffer} head */
      handler: (request, socket, head) =>
        upgrade(request, socket, head).catch(error => {
          const status = statusOf(error)
          socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n`, () => socket.destroy())
        }),
    }),
  )
}

/** @param {Request} request */
async function readJson(request) {
  // A form on another site cannot send this type.
  if (!/^application\/json\b/i.test(request.headers['content-type'] ?? '')) throw new Rejection(415)
  if (!(Number(request.headers['content-length']) <= MAX_BODY_BYTES)) throw new Rejection(413)
  return Buffer.concat(await request.toArray())
}

/** @param {Buffer} body */
function parse(body) {
  try {
    return JSON.parse(body.toString())
  } catch {
    throw new Rejection(400)
  }
}

/** @param {unknown} error */
function statusOf(error) {
  if (error instanceof Rejection) return error.status
  return error instanceof CrewError && error.refusal.code !== 'unavailable' ? 400 : 503
}

/** Answers with a refusal in the dashboard's own form. @param {Response} response @param {unknown} error */
function refuse(response, error) {
  if (response.headersSent) return void response.destroy()
  const status = statusOf(error)
  const refusal = error instanceof CrewError ? error.refusal : { error: describe(error), code: status === 503 ? 'unavailable' : 'invalid' }
  send(response, status, 'application/json', JSON.stringify(refusal))
}

/** @param {Response} response @param {number} status @param {string} type @param {string | Buffer} body */
function send(response, status, type, body) {
  const headers = { 'content-type': `${type}; charset=utf-8`, 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' }
  response.writeHead(status, headers).end(body)
}
