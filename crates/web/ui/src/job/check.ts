// The outcome of a job's check.

import { html, type TemplateResult } from 'lit'
import type { Check } from '../api.gen.js'
import { plainOutput, visible } from '../base/format.js'
import { icon } from '../base/icons.js'
import type { Words } from '../words/en.js'

export function checkChip({ passed }: Check, words: Words): TemplateResult {
  return html`<span class="chip ${passed ? 'good' : 'bad'}"
    >${icon(passed ? 'check' : 'close')}${passed ? words.check.passed : words.check.failed}</span
  >`
}

export function checkOutput(check: Check, words: Words): TemplateResult {
  return html`<div class="stack">
    <p class="row wrap">
      ${checkChip(check, words)}
      <span class="muted">${typeof check.exit_code === 'number' ? words.exitCode(check.exit_code) : ''}</span>
    </p>
    <pre>$ ${visible(check.command)}</pre>
    <pre class="block output" tabindex="0">${plainOutput(check.tail) || words.check.silent}</pre>
  </div>`
}
