// Steps in a job's session in DSH Web.

export { open, say, see } from './dsh.mjs'

export async function choose({ page, shot }, title) {
  await page.getByText(title).first().click()
  await shot('hub-running')
}

export async function allow({ page, expect, shot }) {
  const button = page.getByRole('button', { name: 'Allow once' })
  await expect(button).toBeVisible()
  await shot('hub-approval')
  await button.click()
}
