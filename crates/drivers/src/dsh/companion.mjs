// Runs inside DSH, beside its ACP profile, and gives crew what ACP lacks: steps, tokens, live text, error codes,
// steering, forks, and a sandbox mode, a persona and skills per session. It decides nothing. Commands and reports are
// ACP extension notifications on the process's own pipes, so there is no socket that a worker could reach.
//
// DSH's services change between releases, so each one is probed, and nothing here may throw into DSH.
import { readFile, realpath } from 'node:fs/promises'
import { dirname, sep } from 'node:path'

import { enforceSandbox } from '../../../hosts/assets/dsh-plugin/sandbox.js'
import * as session from '../../../hosts/assets/dsh-plugin/session.js'

/**
 * @typedef {session.Context} Context
 * @typedef {{ name: string, description: string, path: string, scope: keyof typeof RANKS }} Skill
 */

export const name = 'crew-companion'
export const inject = ['agents', 'fs', 'permissionPresets', 'sandbox', 'sandboxPolicy', 'shellEnv', 'subprocess']

const { jobs, works } = session
/** The file that lists the skills of the jobs in each folder. @type {Map<string, string>} */
const shelves = new Map()
let refreshSkills = () => {}
/** Each just after DSH's own skills of the same scope. */
const RANKS = { project: 250, user: 550, library: 650 }

/** @param {Context} ctx */
export function apply(ctx) {
  const commands = works(() => listenForCommands(ctx))
  const events = commands && works(() => session.reportEvents(ctx))
  works(() => session.passCredentials(ctx))
  session.features.isConfined = works(() => enforceSandbox(ctx, id => session.jobOf(ctx, id)))
  works(() => ctx.inject(['skills'], provideSkills))
  const mode = commands && Boolean(ctx.get('permissionPresets').set && ctx.get('sandboxPolicy').resolve)
  send('_crew/hello', { commands, events, mode })
}

/** @param {string} method @param {object} params */
function send(method, params) {
  process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', method, params })}\n`)
}

/** @param {Context} ctx */
function listenForCommands(ctx) {
  const read = session.byLine(line => {
    const { method, params } = line.includes('"_crew/command"') ? JSON.parse(line) : {}
    if (method !== '_crew/command') return
    /** @type {session.Command['report']} */
    const report = (type, details) => send('_crew/report', { sessionId: params.sessionId, type, ...details })
    const command = { ...params, report }
    if (params.type === 'steer') session.steer(ctx, command)
    else if (params.type === 'fork') session.fork(ctx, command).catch(() => {})
    else session.configure(ctx, command, agent => equip(ctx, agent, command)).catch(() => {})
  })
  // Unlike `on`, this does not set the stream flowing, which would take input from the ACP server before it listens.
  process.stdin.prependListener('data', read)
  ctx.effect(() => () => process.stdin.off('data', read))
}

/** @param {Context} ctx @param {session.Agent} agent @param {session.Job} job */
function equip(ctx, agent, job) {
  for (const id of jobs.keys()) if (!ctx.get('agents').get(id)) jobs.delete(id)
  // One by one, because DSH refuses a list that names a tool which it does not have.
  for (const tool of job.withheld) works(() => agent.ctx.get('tools').restrict({ deny: [tool] }))
  works(() => shelve(ctx, agent.session.header.cwd, job.skills))
  return works(() => session.instruct(agent, job))
}

/** @param {Context} ctx @param {string} cwd @param {string | null} shelf */
function shelve(ctx, cwd, shelf) {
  if ((shelves.get(cwd) ?? null) === shelf) return
  const inUse = new Set([...jobs.keys()].map(id => ctx.get('agents').get(id)?.session.header.cwd))
  for (const folder of shelves.keys()) if (folder === cwd || !inUse.has(folder)) shelves.delete(folder)
  if (shelf !== null) shelves.set(cwd, shelf)
  refreshSkills()
}

/** @param {Context} ctx */
function provideSkills(ctx) {
  const invocation = { modelInvocable: true, userInvocable: false }
  const provider = {
    name: 'crew',
    /** @param {{ cwd?: string }} lookup */
    async list({ cwd = '' }) {
      const shelf = shelves.get(cwd)
      /** @type {Skill[]} */
      const skills = shelf ? JSON.parse(await readFile(shelf, 'utf8')) : []
      // One name that DSH does not take would fail its whole list.
      return skills
        .filter(skill => /^[a-z0-9]+(-[a-z0-9]+)*$/.test(skill.name))
        .map(skill => ({ ...skill, source: skill.scope, provider: 'crew', rank: RANKS[skill.scope], invocation }))
    },
    /** @param {Skill} skill */
    async get(skill) {
      const [file, folder] = [await realpath(skill.path), dirname(skill.path)]
      // The file may have become a link since it was listed.
      if (!file.startsWith(folder + sep)) return undefined
      return { ...skill, content: await readFile(file, 'utf8'), resourceBase: { kind: 'directory', path: folder } }
    },
  }
  ctx.get('skills').registerProvider((/** @type {{ invalidate(): void }} */ control) => {
    refreshSkills = control.invalidate
    return provider
  })
}
