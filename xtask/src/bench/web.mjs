// The dashboard's measurements, as steps of the test kit's browser. Each gives its samples in milliseconds.
/* global document, requestAnimationFrame */

/** @typedef {{ page: any, context: any, expect: any }} Tools Playwright's, which is not installed beside this file. */

/** @param {Tools} tools @param {string} link */
export async function logIn({ page, context }, link) {
  await context.addInitScript(`(${noteFirstRow})()`)
  await page.goto(link)
  await page.locator('[data-job]').first().waitFor()
}

/** Runs in the page. A timer that is set within a frame fires once that frame has been painted. */
function noteFirstRow() {
  const look = () => {
    const path = ['crew-shell', 'crew-jobs', 'crew-job-list', 'crew-job-rows']
    const rows = path.reduce((/** @type {any} */ root, name) => root?.querySelector(name)?.shadowRoot, document)
    if (rows?.querySelector('[data-job]')) setTimeout(() => performance.mark('rows'))
    else requestAnimationFrame(look)
  }
  requestAnimationFrame(look)
}

/** From the start of a navigation until the list's rows have been painted. @param {Tools} tools */
export async function firstPaint({ page }) {
  await page.reload({ waitUntil: 'commit' })
  const time = await page.waitForFunction(() => performance.getEntriesByName('rows')[0]?.startTime, null, {
    polling: 500,
  })
  return [await time.jsonValue()]
}

/** @param {Tools} tools @param {{ job: string, tab: string, shows: string }} input */
export async function open({ page }, { job, tab, shows }) {
  await page.goto(new URL(`#job=${job}`, page.url()).href)
  await page.getByRole('tab', { name: tab }).click()
  await page.getByRole('tabpanel').getByText(shows).last().waitFor()
}

/** The agent says the time again and again. Each sample is how old its words are once they are painted. @param {Tools} tools @param {number} count */
export function eventDelays({ page }, count) {
  return page.getByRole('log').evaluate(
    (/** @type {Element} */ log, /** @type {number} */ count) =>
      new Promise((resolve) => {
        /** @type {number[]} */
        const delays = []
        const times = () => log.textContent.match(/\d{13}/g) ?? []
        let seen = times().length
        const look = () => {
          const fresh = times().slice(seen)
          seen += fresh.length
          setTimeout(() => {
            delays.push(...fresh.map((time) => Date.now() - Number(time)))
            if (delays.length >= count) resolve(delays)
            else requestAnimationFrame(look)
          })
        }
        requestAnimationFrame(look)
      }),
    count,
  )
}

/** The time between frames while an element is scrolled by `step` pixels in each, turning at its ends. @param {Tools} tools @param {{ selector: string, step: number }} input */
export function scrollFrames({ page }, { selector, step }) {
  return page.locator(selector).evaluate(async (/** @type {Element} */ scroller, /** @type {number} */ step) => {
    const frames = []
    for (let last = await new Promise(requestAnimationFrame); frames.length < 300;) {
      const before = scroller.scrollTop
      scroller.scrollTop += step
      if (scroller.scrollTop === before) step = -step
      const now = await new Promise(requestAnimationFrame)
      frames.push(now - last)
      last = now
    }
    return frames
  }, step)
}

/** @param {Tools} tools @param {number} running */
export async function openList({ page }, running) {
  await page.goto(new URL('#jobs', page.url()).href)
  await page.getByText(`${running} active`).waitFor()
}
