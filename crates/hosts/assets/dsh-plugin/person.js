// Asking the person, in DSH's own question card. Its approval dialog would not do: that exists only within a turn, some
// sessions have it switched off, and others leave it to a model.
import { rootOf } from './conversation.js'

/**
 * @import { Context } from './index.js'
 * @import { Agent } from './conversation.js'
 * @typedef {{ question: string, detail: string }} Request
 */

const [ALLOW, DENY] = ['Allow', 'Deny']

/**
 * @param {Context} ctx @param {Agent} agent @param {Request} request @param {AbortSignal} signal
 * @returns {Promise<boolean | undefined>} Nothing when nobody can be asked, or the card was closed.
 */
export async function ask(ctx, agent, request, signal) {
  try {
    const questions = [{ id: 'crew', header: 'crew', ...request, options: [{ label: DENY }, { label: ALLOW }] }]
    const { answers } = await ctx.get('userQuestions').ask({ agent: rootOf(ctx, agent), questions, signal })
    return answers[0].selected.includes(ALLOW)
  } catch {
    return undefined
  }
}
