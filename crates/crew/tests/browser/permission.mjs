// Steps for DSH's question card.

export { open, say, see } from './dsh.mjs'

const card = page => page.locator('[data-question-key]')

export async function answer({ page, expect, shot }, { step, choice }) {
  await expect(card(page)).toContainText(step)
  await shot('permission')
  await card(page).getByRole('radio', { name: choice }).click()
  await card(page).getByRole('button', { name: 'Submit' }).click()
}

export async function read({ page, expect }, step) {
  await expect(card(page)).toContainText(step)
}

export async function miss({ page, expect }, step) {
  await expect(card(page).filter({ hasText: step })).toHaveCount(0)
}
