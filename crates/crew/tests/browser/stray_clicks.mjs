// Steps that click a position on the screen, whatever is there by then.
/* global document, requestAnimationFrame */
import { button, openJob } from './dashboard.mjs'

export { apply, logIn } from './dashboard.mjs'

/**
 * @import { Locator, Page, expect } from 'playwright/test'
 * @typedef {{ page: Page, expect: typeof expect }} Tools
 * @typedef {{ x: number, y: number }} Point
 */

/** Longer than the time for which a new control ignores clicks. */
const AFTER_GUARD_MS = 900

/** @param {Page} page @param {string} step @returns {Locator} */
const findCard = (page, step) => page.locator('article.waiting').filter({ has: page.locator('pre', { hasText: step }) })

/** @param {Tools} tools @param {Locator} control @returns {Promise<Point>} */
async function aimAt({ page, expect }, control) {
  await page.waitForTimeout(AFTER_GUARD_MS)
  await expect(control).toBeEnabled()
  const { x, y, width, height } = await control.boundingBox()
  return { x: x + width - 12, y: y + height / 2 }
}

/**
 * Waits for the first frame in which a button named `label` is at `point`, apart from the button that is there now.
 * The click is dispatched in that frame, so a slow machine cannot make it late.
 * @param {Page} page @param {Point} point @param {string} label
 */
function armClick(page, point, label) {
  return page.evaluate(
    ({ x, y, label }) => {
      /** @returns {HTMLButtonElement | null} */
      const findButton = () => {
        let element = document.elementFromPoint(x, y)
        for (let inner; (inner = element?.shadowRoot?.elementFromPoint(x, y)) && inner !== element; ) element = inner
        return element?.closest('button') ?? null
      }
      const original = findButton()
      globalThis.armedClick = (async () => {
        let target = original
        while (target === original || target?.textContent.trim() !== label) {
          await new Promise(requestAnimationFrame)
          target = findButton()
        }
        // An enabled button is needed, or the click would be ignored for another reason.
        while (target.disabled) await new Promise(requestAnimationFrame)
        const options = { bubbles: true, cancelable: true, composed: true, clientX: x, clientY: y, detail: 1 }
        for (const type of ['pointerdown', 'click']) target.dispatchEvent(new globalThis.PointerEvent(type, options))
      })()
    },
    { ...point, label },
  )
}

/** Also gives a wrongly accepted click the time to reach the daemon. @param {Tools} tools */
export async function waitForArmedClick({ page }) {
  await page.evaluate(() => globalThis.armedClick)
  await page.waitForTimeout(AFTER_GUARD_MS)
}

/** @param {Tools} tools @param {Locator} control @param {string} nextLabel */
async function doubleClick(tools, control, nextLabel) {
  const point = await aimAt(tools, control)
  await armClick(tools.page, point, nextLabel)
  await tools.page.mouse.click(point.x, point.y)
  await waitForArmedClick(tools)
  // The system's double-click interval can be longer than the guard's.
  await tools.page.mouse.down({ clickCount: 2 })
  await tools.page.mouse.up({ clickCount: 2 })
  await tools.page.waitForTimeout(AFTER_GUARD_MS)
}

/** @param {Tools} tools @param {{ first: string, second: string }} steps */
export async function doubleClickApprove(tools, { first, second }) {
  await tools.expect(tools.page.locator('article.waiting')).toHaveCount(3)
  await doubleClick(tools, button(findCard(tools.page, first), 'Approve'), 'Approve')
  await tools.expect(findCard(tools.page, second)).toBeVisible()
}

/** @param {Tools} tools @param {string} step */
export async function armClickOnCardRemoval(tools, step) {
  await armClick(tools.page, await aimAt(tools, button(findCard(tools.page, step), 'Approve')), 'Approve')
}

/** @param {Tools} tools */
export async function approve({ page }) {
  await button(page, 'Approve').click()
}

/** @param {Tools} tools @param {string} job */
export async function doubleClickCancel(tools, job) {
  await openJob(tools.page, job)
  await doubleClick(tools, button(tools.page, 'Cancel job'), 'Apply')
}

/** @param {Tools} tools */
export async function holdEnterOnDiscard({ page, expect }) {
  await expect(button(page, 'Discard')).toBeEnabled()
  await button(page, 'Discard').focus()
  await page.keyboard.down('Enter')
  await expect(button(page, 'Really discard?')).toBeEnabled()
  // A second `down` is an auto-repeat.
  await page.keyboard.down('Enter')
  await page.keyboard.up('Enter')
  await page.waitForTimeout(AFTER_GUARD_MS)
  await page.keyboard.press('Escape')
  await expect(button(page, 'Discard')).toBeVisible()
}
