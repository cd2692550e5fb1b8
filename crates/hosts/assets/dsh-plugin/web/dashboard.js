// The way to crew's web server. The first request starts it, and the token stays here, out of the page's reach.
import { execFile } from 'node:child_process'
import { request as httpRequest } from 'node:http'
import { json } from 'node:stream/consumers'
import { pipeline } from 'node:stream/promises'

/**
 * @typedef {import('node:http').IncomingMessage} Message
 * @typedef {import('node:stream').Duplex} Socket
 * @typedef {{ program: string, env: NodeJS.ProcessEnv }} Binary
 * @typedef {{ address: string, pid: number, token: string }} Login
 * @typedef {{ reply: Message, socket?: Socket, head?: Buffer }} Exchange `socket` is there after an upgrade.
 */

const START_LIMIT_MS = 60_000
const HANDSHAKE = ['connection', 'upgrade', 'sec-websocket-key', 'sec-websocket-version', 'sec-websocket-protocol']
const JSON_BODY = { 'content-type': 'application/json' }

export class Dashboard {
  /** @type {Promise<Login> | undefined} */
  #login
  /** @type {Set<Socket>} */
  #sockets = new Set()
  #locate

  /** @param {() => Binary} locate */
  constructor(locate) {
    this.#locate = locate
  }

  /** A GET, or with a body a POST. @param {string} path @param {Buffer | undefined} body @param {import('node:http').ServerResponse} response */
  async forward(path, body, response) {
    const { reply } = await this.#ask(path, body ? JSON_BODY : {}, body)
    response.writeHead(reply.statusCode ?? 502, pick(reply, ['content-type', 'cache-control', 'x-content-type-options']))
    await pipeline(reply, response)
  }

  /** Joins the page's WebSocket to the server's. @param {string} path @param {Message} request @param {Socket} page @param {Buffer} early */
  async join(path, request, page, early) {
    const { reply, socket, head } = await this.#ask(path, pick(request, HANDSHAKE))
    if (!socket) {
      reply.destroy()
      throw new Error(`crew's web server answered with status ${reply.statusCode}.`)
    }
    const headers = Object.entries(pick(reply, [...HANDSHAKE, 'sec-websocket-accept'])).map(([name, value]) => `${name}: ${value}\r\n`)
    page.write(`HTTP/1.1 101 Switching Protocols\r\n${headers.join('')}\r\n`)
    if (head?.length) page.write(head)
    if (early.length) socket.write(early)
    this.#sockets.add(socket)
    // Either side may hang up without a word, and the page then reconnects by itself.
    await Promise.any([pipeline(page, socket).catch(() => {}), pipeline(socket, page).catch(() => {})])
    this.#sockets.delete(socket)
    for (const side of [page, socket]) side.destroy()
  }

  close() {
    for (const socket of this.#sockets) socket.destroy()
  }

  /**
   * Tries once more with a new login where the first try cannot have been carried out.
   * @param {string} path @param {Record<string, string>} headers @param {Buffer} [body] @returns {Promise<Exchange>}
   */
  async #ask(path, headers, body) {
    for (let isLast = false; ; isLast = true) {
      const pending = (this.#login ??= logIn(this.#locate()))
      const forget = () => void (this.#login === pending && (this.#login = undefined))
      pending.catch(forget)
      const { address, pid, token } = await pending
      // Whoever has the port of a server that is gone must not get to send code to DSH's page.
      const answer = isAlive(pid) ? await exchange(address, path, { ...headers, authorization: `Bearer ${token}` }, body).catch(unlessRefused) : undefined
      if (answer && answer.reply.statusCode !== 401) return answer
      answer?.reply.destroy()
      forget()
      if (isLast) throw new Error("crew's web server does not answer. `crew doctor` checks the setup.")
    }
  }
}

/** @param {Binary} binary @returns {Promise<Login>} */
async function logIn({ program, env }) {
  /** @type {string} */
  const printed = await new Promise((resolve, reject) => {
    execFile(program, ['web', '--no-open', '--json'], { env, timeout: START_LIMIT_MS, windowsHide: true }, (error, stdout) => {
      if (stdout) resolve(stdout)
      else reject(new Error(`crew cannot be started (${error?.code ?? error?.signal}). Install crew, then run \`crew install dsh\`.`))
    })
  })
  const { address, code, pid, error } = JSON.parse(printed)
  if (error) throw new Error(error)
  const { reply } = await exchange(address, '/api/login', JSON_BODY, JSON.stringify({ code }))
  const { token } = /** @type {{ token: string }} */ (await json(reply))
  return { address, pid, token }
}

/**
 * With an agent of its own, since DSH may send the global one through a proxy.
 * @param {string} address @param {string} path @param {Record<string, string>} headers @param {Buffer | string} [body]
 * @returns {Promise<Exchange>}
 */
function exchange(address, path, headers, body) {
  return new Promise((resolve, reject) => {
    httpRequest(`http://${address}`, { path, headers, method: body === undefined ? 'GET' : 'POST', agent: false })
      .on('response', reply => resolve({ reply: reply.on('error', () => {}) }))
      .on('upgrade', (reply, socket, head) => resolve({ reply, socket: socket.setNoDelay().on('error', () => {}), head }))
      .on('error', reject)
      .end(body)
  })
}

/** @param {NodeJS.ErrnoException} error @returns {undefined} */
function unlessRefused(error) {
  if (error.code !== 'ECONNREFUSED') throw error
}

/** @param {number} pid */
function isAlive(pid) {
  try {
    return process.kill(pid, 0)
  } catch {
    return false
  }
}

/** @param {Message} message @param {string[]} names @returns {Record<string, string>} */
function pick({ headers }, names) {
  return Object.fromEntries(names.filter(name => name in headers).map(name => [name, String(headers[name])]))
}
