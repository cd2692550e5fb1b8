// Steps in DSH Web.
/* global ClipboardEvent, DataTransfer */

const composer = page => page.locator('[contenteditable="true"]').first()
const picker = page => page.getByRole('button', { name: /^Target · Model/ })
const menu = page => page.getByRole('dialog', { name: 'Target · Model' })
const button = (within, name) => within.getByRole('button', { name })
const lines = within => within.locator('.crew-provenance button')
const shown = (within, text) => within.getByText(text).filter({ visible: true }).first()

export async function open({ page, expect }, url) {
  await page.goto(url)
  await expect(picker(page)).toHaveText('DSH itself')
}

export async function say({ page, expect }, text) {
  await composer(page).click()
  await page.keyboard.insertText(text)
  await button(page, 'Send message').click()
  await expect(composer(page)).not.toContainText(text)
}

export async function see({ page, expect }, text) {
  await expect(shown(page, text)).toBeVisible()
}

async function pick(page, target, model) {
  await picker(page).click()
  await button(menu(page), target).click()
  if (model) await button(menu(page), model).click()
}

const grantPrompt = page => page.getByRole('dialog', { name: 'Give WorkBuddy full access?' })

export async function declineGrant({ page, expect, shot }) {
  await pick(page, /^WorkBuddy(?!')/, 'Its default model')
  await expect(grantPrompt(page)).toContainText('automation')
  await shot('dsh-grant')
  await page.keyboard.press('Enter')
  await expect(grantPrompt(page)).toHaveCount(0)
  await expect(picker(page)).toHaveText('DSH itself')
}

export async function giveGrant({ page, expect }) {
  await pick(page, /^WorkBuddy(?!')/, 'Its default model')
  await button(grantPrompt(page), 'Allow full access').click()
  await expect(picker(page)).toHaveText('WorkBuddy')
}

/** Gives the model that it picked: the last of those that Codex lists. */
export async function pickCodex({ page, expect, shot }) {
  await picker(page).click()
  await expect(button(menu(page), 'Codex')).toBeEnabled()
  await shot('dsh-targets')
  await button(menu(page), 'Codex').click()
  const choice = button(menu(page), /^gpt-/).last()
  const model = (await choice.innerText()).trim()
  await shot('dsh-models')
  await choice.click()
  await expect(picker(page)).toHaveText(`Codex · ${model}`)
  return model
}

export async function pickDshItself({ page, expect }) {
  await pick(page, 'DSH itself')
  await expect(picker(page)).toHaveText('DSH itself')
}

export async function seeLiveCard({ page, expect, shot }, task) {
  const card = page.locator('crew-job-card')
  await expect(shown(card, task)).toBeVisible()
  await expect(card).toContainText('100')
  await shot('dsh-card')
}

export async function seeProvenanceAfterReload({ page, expect, shot }, job) {
  await page.reload()
  await expect(shown(page, 'Codex says so too.')).toBeVisible()
  const line = lines(page.locator('[data-turn-tail="1"]'))
  await expect(line).toContainText(`codex · ${job.model} · done`)
  await expect(line).toContainText(`session ${job.sessionId.slice(-8)} · ${job.id}`)
  await expect(picker(page)).toContainText(job.model)
  await expect(lines(page)).toHaveCount(1)
  await shot('dsh-provenance')
  await line.click()
  await expect(shown(page.locator('crew-jobs'), 'The parser is sound.')).toBeVisible()
  await shot('dsh-job')
}

async function openSettings(page, section) {
  await button(page, 'Account menu').click()
  await page.getByRole('menuitem', { name: 'Settings' }).click()
  await button(page.getByRole('dialog'), section).click()
}

export async function useSettings({ page, expect, shot }) {
  await openSettings(page, 'DSH Crew')
  const settings = page.locator('.crew-settings-page')
  await expect(shown(settings, 'Review the parser.')).toBeVisible()
  await shot('dsh-settings-jobs')
  await settings.getByRole('tab', { name: 'Workers' }).click()
  await button(settings, 'Test: codex').click()
  await expect(settings.getByRole('group', { name: 'Codex' })).toContainText(/answered/i)
  await shot('dsh-settings-workers')
  await settings.getByRole('tab', { name: 'Hosts' }).click()
  const codex = settings.getByRole('group', { name: 'Codex' })
  await button(codex, /^Install/).click()
  await expect(codex).toContainText('crew is installed')
  await expect(button(settings.getByRole('group', { name: 'DeepSeek Harness' }), /./)).toHaveText(['Uninstall'])
  await shot('dsh-settings-hosts')
}

export async function turnDarkAndChinese({ page, expect, shot }) {
  await page.emulateMedia({ colorScheme: 'dark' })
  await expect(page.locator('crew-settings')).toHaveAttribute('theme', 'dark')
  await shot('dsh-settings-dark')
  await button(page.getByRole('dialog'), 'General').click()
  await button(page, 'English').click()
  await page.getByRole('menuitem', { name: '中文' }).click()
  await expect(lines(page)).toContainText('已完成')
  await expect(page.locator('crew-target-picker')).toContainText('DSH 自己')
  await page.keyboard.press('Escape')
  await expect(page.getByRole('tab', { name: '任务' })).toBeVisible()
  await shot('dsh-dark-chinese')
}

export async function seeCrewMissing({ page, expect, shot }) {
  await page.reload()
  await expect(page.locator('.crew-selector')).toHaveText('crew is unavailable')
  await expect(page.locator('[data-turn-tail="1"] .crew-provenance')).toHaveText('crew is unavailable')
  await shot('dsh-crew-missing')
}

export async function seeCrewBack({ page, expect }) {
  await expect(page.locator('.crew-provenance .crew-trouble')).toHaveCount(0)
  await expect(picker(page)).toHaveText('DSH itself')
}

export async function allowPanes({ page, expect, shot }) {
  await expect(shown(page, "outside DSH's sandbox")).toBeVisible()
  await shot('dsh-pane-consent')
  await page.getByRole('radio', { name: 'Allow' }).click()
  await button(page, 'Submit').click()
}

export async function typeIntoPane({ page, expect, shot }, [message, answer]) {
  const pane = page.locator('crew-pane')
  await expect(pane.getByRole('status').first()).toHaveText('Idle')
  await pane.locator('.screen').click()
  await page.keyboard.type(message)
  await expect(pane).toContainText(message)
  await page.keyboard.press('Enter')
  await expect(pane).toContainText(answer)
  await expect(pane.getByRole('status').first()).toHaveText('Idle')
  await shot('dsh-pane')
}

export async function seeLine({ page, expect }, [answer, status]) {
  await expect(shown(page, answer)).toBeVisible()
  await expect(lines(page)).toHaveAttribute('data-status', status)
}

export async function seeNotice({ page, expect, shot }, answer) {
  await expect(page.locator('crew-pane')).toContainText(answer)
  await expect(shown(page, /background (job|task)/i)).toBeVisible()
  await expect(shown(page.locator('[data-chat-flow]'), answer)).toBeVisible()
  await page.emulateMedia({ colorScheme: 'dark' })
  await shot('dsh-pane-notice-dark')
}

export async function unfoldCall({ page, expect, shot }, [tool, result]) {
  await button(page, /^Completed in/).last().click()
  await button(page, /^Called tools/).last().click()
  const call = page.locator('.crew-call', { hasText: tool })
  await call.locator('summary').click()
  await expect(shown(call, result)).toBeVisible()
  await shot('dsh-fork')
}

export async function pasteOnPro({ page, expect }, png) {
  await button(page, /Select model/).click()
  await page.getByRole('menuitem', { name: /^Model/ }).click()
  await page.getByRole('menuitemradio', { name: /Pro/ }).click()
  await expect(button(page, /Select model/)).toContainText('Pro')
  await composer(page).evaluate((input, base64) => {
    const clipboardData = new DataTransfer()
    clipboardData.items.add(new File([Uint8Array.from(atob(base64), byte => byte.charCodeAt(0))], 'square.png', { type: 'image/png' }))
    input.dispatchEvent(new ClipboardEvent('paste', { clipboardData, bubbles: true, cancelable: true }))
  }, png)
  await expect(page.getByRole('img', { name: 'square.png' })).toBeVisible()
}

export async function seeImage({ page, expect, shot }) {
  await expect(page.locator('[data-chat-flow]').getByRole('img', { name: 'square.png' })).toHaveJSProperty('naturalWidth', 120)
  await shot('dsh-image')
}

export async function openSessionUnder({ page, expect, shot }, [folder, title]) {
  const row = page.getByRole('treeitem', { name: folder })
  const session = page.getByRole('treeitem', { name: title })
  if ((await row.getAttribute('aria-expanded')) === 'false') await row.click()
  await expect(page.getByRole('treeitem')).toContainText([folder, title])
  await session.click()
  await expect(shown(page, 'FINAL-total')).toBeVisible()
  await shot('dsh-hub-job')
}
