// Steps in the dashboard that lose or hold back its calls, and that move its clock.
/* global dispatchEvent */
import { button, goTo, pick, pickers, row } from './dashboard.mjs'

export { logIn } from './dashboard.mjs'

const START = Date.now()
const waiting = (page) => page.getByRole('region', { name: 'Needs input' })
const banner = (page) => page.getByRole('banner').first()
const isDone = (page, job) => row(page, job).getByRole('img', { name: 'Done' })

/** Hands the next call of that name to `handle`. */
async function intercept(page, name, handle) {
  let isTaken = false
  await page.route('**/api/call', (route) => {
    if (isTaken || route.request().postDataJSON().call !== name) return route.fallback()
    isTaken = true
    return handle(route)
  })
}

export async function answerInWords({ page, expect }, { job, question, text }) {
  await expect(waiting(page)).toContainText(question)
  await expect(button(waiting(page), 'Spaces')).toBeEnabled()
  await waiting(page).getByLabel('Your answer').fill(text)
  await button(waiting(page), 'Answer').click()
  await expect(isDone(page, job)).toBeVisible()
}

async function denyWith(page, text) {
  await waiting(page).getByLabel('Or deny, and say what to do instead').fill(text)
  await button(waiting(page), 'Send').click()
}

let held

export async function replySlowly({ page, expect }, { question, text }) {
  await intercept(page, 'message', (route) => (held = route))
  await expect(waiting(page).locator('pre')).toContainText(question)
  await denyWith(page, text)
  await expect.poll(() => held).toBeDefined()
}

export async function letReplyArrive({ page, expect }, nextQuestion) {
  await expect(waiting(page).locator('pre')).toContainText(nextQuestion)
  await held.continue()
  return (await held.request().response()).text()
}

export async function reply({ page, expect }, { job, text }) {
  await denyWith(page, text)
  await expect(isDone(page, job)).toBeVisible()
}

/** The first start reaches the server, and its answer is lost. */
export async function startTwice({ page, expect }, [first, second]) {
  await intercept(page, 'dispatch', (route) => route.fetch().then(() => route.abort()))
  await button(page, 'New job').first().click()
  await pick(page, pickers(page), 'fake', 'small')
  await page.getByRole('dialog').getByLabel('Access').selectOption('read-only')
  await page.getByRole('textbox', { name: 'Task' }).fill(first)
  await button(page, 'Start').click()
  await expect(page.getByRole('dialog').getByRole('alert')).toBeVisible()
  await page.getByRole('textbox', { name: 'Task' }).fill(second)
  await button(page, 'Start').click()
  await expect(page.locator('crew-job-page > header')).toContainText('Done')
  await goTo(page, 'Jobs')
}

/** Timers still run. */
export async function stopTheClock({ page }) {
  await page.clock.setFixedTime(START)
}

export async function waitOutTheSilence({ page, expect }) {
  await page.clock.setFixedTime(START + 39_000)
  // This has the page look at its clock now.
  await page.evaluate(() => dispatchEvent(new Event('online')))
  expect(await banner(page).innerText()).toContain('Live')
  // A last message may have been on its way.
  await page.clock.setFixedTime(START + 80_000)
  await expect(page.getByText('Offline. Reconnecting…')).toBeVisible()
}

export async function catchUp({ page, expect }, job) {
  await expect(isDone(page, job)).toBeVisible()
  await expect(banner(page)).toContainText('Live')
  await expect(page.getByText('Offline. Reconnecting…')).toHaveCount(0)
}
