// Holds a Chromium page for browser.rs, and runs a step of the test's own module for each JSON line on stdin.
import { join } from 'node:path'
import { createInterface } from 'node:readline'

const PATIENCE_MS = 60_000

/** @type {{ steps: string, playwright: string, chromium: string, shots: string | null, failure: string }} */
const setup = JSON.parse(process.argv[2])
// Stdout carries the replies.
console.log = console.error

const [{ chromium, expect }, steps] = await Promise.all([import(setup.playwright), import(setup.steps)])
const browser = await chromium.launch({ executablePath: setup.chromium, args: ['--disable-gpu'] })
const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, locale: 'en-US', colorScheme: 'light' })
context.setDefaultTimeout(PATIENCE_MS)
// With loopback alone Chromium says that it is offline, and pages that believe it never connect.
await context.addInitScript("Object.defineProperty(Navigator.prototype, 'onLine', { get: () => true })")

/** What fails the present step. @type {string[]} */
const faults = []
/** What only helps to explain a failure. @type {string[]} */
const complaints = []
context.on('weberror', (/** @type {{ error(): Error }} */ event) => faults.push(event.error().stack || String(event.error())))
context.on('console', (/** @type {{ type(): string, text(): string }} */ message) => {
  if (message.type() !== 'error') return
  const list = /Content.Security.Policy/i.test(message.text()) ? faults : complaints
  list.push(message.text().slice(0, 500))
})

const page = await context.newPage()
const tools = {
  page,
  context,
  expect: expect.configure({ timeout: PATIENCE_MS }),
  /** @param {string} name */
  async shot(name, subject = page) {
    if (setup.shots) await subject.screenshot({ path: join(setup.shots, `${name}.png`), animations: 'disabled' })
  },
}

/** @param {{ name: string, input: unknown }} order */
async function run({ name, input }) {
  try {
    if (!steps[name]) throw new Error(`${setup.steps} exports no such step`)
    const output = await steps[name](tools, input)
    if (faults.length > 0) throw new Error('the page reported an error')
    return { output }
  } catch (error) {
    await page.screenshot({ path: setup.failure, timeout: 10_000 }).catch(() => {})
    const seen = [...faults.map(fault => `page error: ${fault}`), ...complaints.slice(-10).map(line => `console: ${line}`)]
    return { error: [error instanceof Error ? error.stack : error, ...seen, `screenshot: ${setup.failure}`].join('\n') }
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  process.stdout.write(`${JSON.stringify(await run(JSON.parse(line)))}\n`)
}
await browser.close()
