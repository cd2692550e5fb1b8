// The library's skills, through DSH's own skill provider.
import { watch } from 'node:fs'
import { quietly } from './bridge.js'
import { PATIENCE_MS, until } from './conversation.js'

/**
 * @import { Context, Crew } from './index.js'
 * @typedef {{ name: string, description: string, locator: string }} Skill
 */

const NAME = 'crew-library'

/** @param {Context} ctx @param {Crew} crew */
export function apply(ctx, { bridge }) {
  let invalidate = () => {}
  /** What DSH has cached for each folder. @type {Map<string | undefined, string>} */
  const given = new Map()
  /** @type {import('node:fs').FSWatcher | undefined} */
  let watcher
  ctx.effect(() => () => watcher?.close())

  /** @param {string | undefined} folder @returns {Promise<Skill[]>} */
  const read = async folder => {
    const { skills, library } = await until(AbortSignal.timeout(PATIENCE_MS), bridge.call('skills', { folder }))
    // So that `/name` works as soon as a library has been added.
    quietly(() => (watcher ??= watch(library, { persistent: false }, () => quietly(invalidate)).on('error', () => {})))
    return skills
  }
  const provider = {
    name: NAME,
    /** @param {{ cwd?: string }} lookup */
    async list({ cwd }) {
      // An error would make DSH withhold its own skills from the model too.
      const skills = await read(cwd).catch(() => [])
      given.set(cwd, JSON.stringify(skills))
      return skills.map(skill => ({ ...skill, provider: NAME }))
    },
    /** @param {Skill} skill @param {{ cwd?: string }} lookup */
    async get(skill, { cwd }) {
      return { ...skill, ...(await bridge.call('skill', { folder: cwd, id: skill.locator })) }
    },
  }
  ctx.get('skills').registerProvider((/** @type {{ invalidate(): void }} */ control) => {
    invalidate = control.invalidate
    return provider
  })

  // Skills in the project's and the user's folders change without notice.
  ctx.on('session/event', (/** @type {{ header: { cwd?: string } }} */ session, /** @type {{ type: string }} */ event) => {
    if (event.type !== 'turn/start') return
    quietly(async () => {
      const { cwd } = session.header
      if (given.has(cwd) && given.get(cwd) !== JSON.stringify(await read(cwd))) invalidate()
    })
  })
}
