// Steps in the dashboard. They find things by role and name, as a screen reader does.
/* global ClipboardEvent, DataTransfer, document, getComputedStyle */
import { once } from 'node:events'
import { createServer } from 'node:http'

export const button = (within, name) => within.getByRole('button', { name, exact: true })
const group = (within, name) => within.getByRole('group', { name, exact: true })
const transcript = (page) => page.getByRole('log', { name: 'Transcript' })
const jobHeader = (page) => page.locator('crew-job-page > header')
export const row = (page, job) => page.locator(`[data-job="${job}"]`)
const pane = (page, label) => page.getByRole('region', { name: label, exact: true })
const screen = (page, label) => pane(page, label).locator('.xterm-rows')
export const goTo = (page, view) => page.getByRole('banner').getByRole('button', { name: view }).click()
export const openJob = (page, job) => page.goto(new URL(`#job=${job}`, page.url()).href)

export async function logIn({ page, expect }, link) {
  await page.goto(link)
  await expect(page.getByText('No jobs yet')).toBeVisible()
  expect(page.url()).not.toContain('login')
}

export async function pick(page, picker, target, model) {
  await picker.click()
  const menu = page.getByRole('dialog', { name: 'Target · Model' })
  await button(menu, target).click()
  await button(menu, model).click()
}

export const pickers = (page) => page.getByRole('button', { name: /^Target · Model/ })

export async function startJob({ page, expect }, { task, verify }) {
  await page.keyboard.press('n')
  await expect(page.getByRole('textbox', { name: 'Task' })).toBeFocused()
  await page.keyboard.insertText(task)
  await pick(page, pickers(page), 'DeepSeek Harness', 'deepseek-v4-pro')
  await page.getByLabel('Check: a command').fill(verify)
  await page.getByLabel('Work in a worktree').check()
  await button(page, 'Start').click()
  await expect(transcript(page).locator('summary')).toContainText('echo goodbye > greeting.txt')
  await expect(jobHeader(page)).toContainText('Running')
}

export async function review({ page, expect }) {
  await expect(transcript(page).locator('.markdown strong')).toHaveText('goodbye')
  await page.getByRole('tab', { name: 'Check' }).click()
  await expect(page.getByRole('tabpanel')).toContainText('1:goodbye')
  await page.keyboard.press('ArrowLeft')
  await expect(page.locator('crew-diff .line.removed')).toContainText('hello')
  await expect(page.locator('crew-diff .line.added')).toContainText('goodbye')
  await expect(page.getByRole('complementary').locator('dl')).toContainText('Workspace · by sandbox')
}

export async function apply({ page, expect }) {
  await button(page, 'Apply').click()
  await expect(page.locator('crew-job-actions')).toHaveText('Applied')
}

export async function continueJob({ page, expect }, { task, answer }) {
  await page.getByLabel('Give the worker another turn').fill(task)
  await page.keyboard.press('Control+Enter')
  await expect(transcript(page)).toContainText(answer)
  await expect(jobHeader(page)).toContainText('Done')
}

export async function race({ page, expect }, task) {
  await goTo(page, 'Jobs')
  await button(page, 'New job').click()
  await page.getByRole('textbox', { name: 'Task' }).fill(task)
  await page.getByLabel('Check: a command').fill('')
  await pick(page, pickers(page), 'fake', 'small')
  await button(page, 'Race another').click()
  await pick(page, pickers(page).last(), 'fake', 'large')
  await button(page, 'Start').click()

  const [small, large] = ['small', 'large'].map((model) => page.getByRole('article', { name: model }))
  for (const entry of [small, large]) await expect(entry.locator('.line.added')).toContainText('won')
  const [left, right] = [await small.boundingBox(), await large.boundingBox()]
  expect([left.y, left.x < right.x]).toEqual([right.y, true])
  await button(large, 'Discard').click()
  await expect(button(large, 'Really discard?')).toBeEnabled()
  await button(large, 'Really discard?').press('Enter')
  await expect(large.getByText('Discarded')).toBeVisible()
  await button(small, 'Apply').click()
  await expect(small.getByText('Applied')).toBeVisible()
}

export async function approveThenDeny({ page, expect }, job) {
  const waiting = page.getByRole('region', { name: 'Needs input' })
  await expect(waiting.locator('pre')).toContainText('rm -rf build')
  await expect(page).toHaveTitle(/^\(1\)/)
  await button(waiting, 'Approve').click()
  await expect(waiting.locator('pre')).toContainText('git push')
  await button(waiting, 'Deny').click()
  await expect(row(page, job).getByRole('img', { name: 'Done' })).toBeVisible()
  await expect(waiting).toHaveCount(0)
}

export async function watch(tools, { job, text }) {
  await goTo(tools.page, 'Jobs')
  await row(tools.page, job).click()
  await seeInTranscript(tools, text)
}

export async function seeInTranscript({ page, expect }, text) {
  await expect(transcript(page).locator('.said')).toContainText(text)
}

export async function readNumbersUpTo(tools, last) {
  await seeInTranscript(tools, String(last))
  await tools.expect(tools.page.getByRole('banner').first()).toContainText('Live')
  return (await transcript(tools.page).locator('.said').innerText()).match(/\d+/g).map(Number)
}

export async function messageThenCancel({ page, expect }, text) {
  await page.getByLabel('Send the worker a message').fill(text)
  await button(page, 'Send').click()
  await expect(transcript(page)).toContainText(text)
  await button(page, 'Cancel job').click()
  await expect(jobHeader(page)).toContainText('Cancelled')
}

export async function continueOrphan({ page, expect }, job) {
  await button(page, 'All jobs').click()
  await expect(row(page, job)).toContainText('Orphan')
  await button(page, 'Continue').click()
  await expect(jobHeader(page)).toContainText('Turn 2')
  await page.goBack()
  await expect(row(page, job)).not.toContainText('Orphan')
}

export async function filter({ page, expect }, { text, found }) {
  await page.keyboard.press('/')
  await page.keyboard.insertText(text)
  await expect(page.locator('[data-job]')).toHaveCount(1)
  await expect(row(page, found)).toBeVisible()
  await button(page, 'Failed').click()
  await button(page, 'Clear the filters').click()
  await expect(page.locator('[data-job]')).toHaveCount(4)
}

const isIdle = (page, expect, label) => expect(pane(page, label).getByRole('status')).toHaveText('Idle')

export async function seat({ page, expect }) {
  await goTo(page, 'Panes')
  await expect(button(page, 'codex')).toBeDisabled()
  await expect(button(page, 'codex')).toHaveAccessibleDescription(/codex/)
  await button(page, 'claude').click()
  await expect(pane(page, 'Claude Code')).toBeVisible()
  await button(page, 'shell').click()
  for (const label of ['Claude Code', 'shell']) await isIdle(page, expect, label)
}

export async function typeIntoClaude({ page, expect }, { text, answer }) {
  await pane(page, 'Claude Code').locator('.xterm').click()
  await page.keyboard.type(text)
  await expect(screen(page, 'Claude Code')).toContainText(text)
  await page.keyboard.press('Enter')
  await expect(screen(page, 'Claude Code')).toContainText(answer)
  await isIdle(page, expect, 'Claude Code')
  await page.keyboard.press('Shift+Escape')
  await expect(button(pane(page, 'Claude Code'), 'Ctrl-C')).toBeFocused()
}

export async function broadcast({ page, expect }, { message, answer }) {
  await page.getByRole('textbox', { name: 'Broadcast' }).fill(message)
  await page.keyboard.press('Enter')
  await expect(page.getByText('Sent to 2 panes')).toBeVisible()
  await expect(screen(page, 'Claude Code')).toContainText(answer)
}

export async function reloadRepaints({ page, expect }) {
  await pane(page, 'shell').locator('.xterm').click()
  await page.keyboard.type("seq 60; printf '\\e[38;2;200;100;50m%s\\e[m\\n' or'ang'e; sleep 600\n")
  await expect(screen(page, 'shell').getByText('orange')).toHaveCSS('color', 'rgb(200, 100, 50)')
  const lines = async () =>
    (await screen(page, 'shell').locator('> div').allTextContents()).map((line) => line.trimEnd())
  const before = await lines()
  await page.reload()
  await expect.poll(lines).toEqual(before)
  await expect(screen(page, 'shell').getByText('orange')).toHaveCSS('color', 'rgb(200, 100, 50)')
  await expect(screen(page, 'Claude Code')).toContainText('FINAL-both')
}

export async function interruptAndResize({ page, expect }) {
  await button(pane(page, 'shell'), 'Ctrl-C').click()
  await expect(screen(page, 'shell')).toContainText(/\^C\s*bash/)
  await page.setViewportSize({ width: 1500, height: 800 })
}

export async function paste({ page, expect }, { reader, text }) {
  await pane(page, 'shell').locator('.xterm').click()
  await page.keyboard.type(`${reader}\n`)
  await expect(screen(page, 'shell')).toContainText('reading')
  await pane(page, 'shell')
    .locator('textarea')
    .evaluate((input, text) => {
      const clipboardData = new DataTransfer()
      clipboardData.setData('text/plain', text)
      input.dispatchEvent(new ClipboardEvent('paste', { clipboardData }))
    }, text)
  await expect(screen(page, 'shell')).toContainText('finished')
}

export async function dismiss({ page, expect }, label) {
  await button(pane(page, label), 'Dismiss').click()
  await expect(button(pane(page, label), 'Really end it?')).toBeEnabled()
  await button(pane(page, label), 'Really end it?').press('Enter')
  await expect(pane(page, label)).toHaveCount(0)
}

export async function limitRunningJobs({ page, expect }, limit) {
  await goTo(page, 'Settings')
  const field = page.getByLabel('Running jobs')
  await field.fill('many')
  await field.press('Enter')
  await expect(page.getByRole('alert')).toContainText('limits.running')
  await field.fill(limit)
  const saved = page.waitForResponse((response) => response.request().postData()?.includes('configure'))
  await field.press('Enter')
  expect((await saved).ok()).toBe(true)
  await expect(field).toHaveValue(limit || '32')
  await expect(page.getByRole('alert')).toHaveCount(0)
}

export async function setKey({ page, expect }, { name, value }) {
  const form = page.getByRole('form', { name: 'Another variable' })
  await form.getByLabel('Another variable').fill(name)
  await form.getByLabel('New value').fill(value)
  const saved = page.waitForResponse((response) => response.request().postData()?.includes('set_key'))
  await button(form, 'Save').click()
  expect(await (await saved).text()).not.toContain(value)
  await expect(page.getByRole('form', { name }).getByText('Set', { exact: true })).toBeVisible()
  await expect(form.getByLabel('New value')).toHaveValue('')
}

export async function testThenDisable({ page, expect }, worker) {
  await button(group(page, worker), `Test: ${worker}`).click()
  await expect(group(page, worker).getByRole('status')).toContainText('answered')
  await page.getByRole('switch', { name: `Enable ${worker}` }).click()
  await expect(group(page, worker)).toContainText('Switched off')
}

export async function setHost({ page, expect }, { host, press, then }) {
  const item = group(page.getByRole('region', { name: 'Hosts' }), host)
  await button(item, press).click()
  await expect(button(item, then)).toBeEnabled()
}

export async function addProviderAndLibrary({ page, expect }, folder) {
  await button(page, 'Add a provider').click()
  const form = page.getByRole('form', { name: 'Add a provider' })
  await form.getByLabel('Id', { exact: true }).fill('mine')
  await form.getByLabel('Kind').selectOption('cli')
  await form.getByLabel('Command that describes').fill('echo green {image}')
  await button(form, 'Save').click()
  await button(page, 'Test: mine').click()
  await expect(group(page, 'mine').locator('.notice.good')).toBeVisible()

  await page.getByLabel('ecc, a git URL or a folder').fill(folder)
  await button(page, 'Add library').click()
  await page.getByLabel('Search personas and skills').fill('tidies')
  await expect(page.getByText('shelf:tidy')).toBeVisible()
}

export async function switchLanguageAndTheme({ page, expect }) {
  const background = () => page.locator('crew-shell').evaluate((shell) => getComputedStyle(shell).backgroundColor)
  const light = await background()
  await page.getByRole('button', { name: /^Theme/ }).click()
  await page.getByRole('button', { name: /^Theme/ }).click()
  await button(page, '中文').click()
  await expect(page.getByLabel('运行中的任务')).toBeVisible()
  await page.reload()
  await expect(page.getByLabel('运行中的任务')).toBeVisible()
  expect(await background()).not.toBe(light)
}

export async function refusals(tools, link) {
  const { page, context, expect } = tools
  const { origin, port } = new URL(link)
  await page.goto(origin)
  await expect(page.getByText('Log in from your terminal')).toBeVisible()
  await logIn(tools, link)
  expect(await context.cookies()).toEqual([])

  const call = ({ origin, token, type }) =>
    fetch(`${origin}/api/call`, {
      method: 'POST',
      headers: { authorization: `Bearer ${token}`, 'content-type': type },
      body: '{"call":"status"}',
    }).then(
      (response) => response.status,
      () => 'blocked',
    )
  const connect = ({ origin, token }) =>
    new Promise((resolve) => {
      const socket = new WebSocket(`${origin.replace('http', 'ws')}/api/feed`, ['crew', `bearer.${token}`])
      socket.onopen = () => resolve('open')
      socket.onerror = () => resolve('refused')
    })
  const own = { origin, token: await page.evaluate(() => localStorage.getItem('crew.token')), type: 'application/json' }
  expect([await page.evaluate(call, own), await page.evaluate(connect, own)]).toEqual([200, 'open'])
  const wrong = { ...own, token: 'wrong' }
  expect([await page.evaluate(call, wrong), await page.evaluate(connect, wrong)]).toEqual([401, 'refused'])
  expect(await page.evaluate(call, { ...own, type: 'text/plain' })).toBe(415)

  // Another browser: the link is spent, and the server answers to no other name, though that leads to it too.
  const stranger = await context.browser().newPage()
  await stranger.goto(link)
  await expect(stranger.getByText('This link has been used or has expired')).toBeVisible()
  expect((await stranger.goto(`http://other.localhost:${port}/`)).status()).toBe(403)

  // A page on another port of this machine, even with the token.
  const site = createServer((_, response) => response.end('another site'))
  await once(site.listen(0, '127.0.0.1'), 'listening')
  await stranger.goto(`http://127.0.0.1:${site.address().port}/`)
  expect([await stranger.evaluate(call, own), await stranger.evaluate(connect, own)]).toEqual(['blocked', 'refused'])
  await stranger.close()
  site.close()
}

export async function hostileOutput({ page, expect }, { job, markup }) {
  const requests = []
  page.on('request', (request) => requests.push(new URL(request.url()).pathname))
  await openJob(page, job)
  await expect(transcript(page).locator('summary')).toContainText(markup)
  for (const text of [markup, '<script>document.title = 1</script>', '![pixel](/pixel.png)'])
    await seeInTranscript({ page, expect }, text)
  const links = page.getByRole('main').locator('a')
  await expect(links).toHaveAttribute('href', 'https://example.com/docs')
  await expect(links).toHaveAttribute('rel', 'noopener noreferrer')

  await page.getByRole('tab', { name: 'Changes' }).click()
  await expect(page.locator('crew-diff summary')).toContainText(markup)
  await expect(page.locator('crew-diff .line.added')).toContainText('<b>bold</b>\ufffd')
  await expect(page.getByRole('main').locator('img, script, b')).toHaveCount(0)
  expect(await page.evaluate(() => document.title)).toBe('Jobs · crew')
  expect(requests.filter((path) => !/^\/(api|assets)\//.test(path))).toEqual([])
}

export async function seeOffline({ page, expect }) {
  await expect(page.getByText('Offline. Reconnecting…')).toBeVisible()
}
