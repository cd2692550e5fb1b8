// The test buttons of a list, and what each found. They run side by side.

import { html, nothing, type TemplateResult } from 'lit'
import { guardClick } from '../base/click-guard.js'
import { explain } from '../base/controllers.js'
import type { CrewElement } from '../base/element.js'
import { icon } from '../base/icons.js'
import { notice, type Part, type Tone } from '../base/parts.js'

/** `ok` is null when the test could not tell. */
interface Finding {
  ok: boolean | null
  detail: string
}

export class Tests {
  private readonly findings = new Map<string, Finding | 'running'>()

  constructor(
    private readonly host: CrewElement,
    private readonly test: (name: string) => Promise<Finding>,
  ) {}

  tone(name: string): Tone | undefined {
    const finding = this.findings.get(name)
    if (typeof finding !== 'object') return undefined
    return finding.ok === null ? 'warn' : finding.ok ? 'good' : 'bad'
  }

  button(name: string, isPossible = true): TemplateResult {
    const { settings: words } = this.host.words
    const isRunning = this.findings.get(name) === 'running'
    return html`<button
      class="button small"
      aria-label="${words.test}: ${name}"
      ?disabled=${isRunning || !isPossible}
      ${guardClick(name)}
      @click=${() => this.run(name)}
    >
      ${isRunning ? icon('spinner') : nothing}${words.test}
    </button>`
  }

  finding(name: string): Part {
    const finding = this.findings.get(name)
    return typeof finding === 'object' ? notice(this.tone(name) ?? 'plain', finding.detail) : nothing
  }

  private async run(name: string): Promise<void> {
    this.findings.set(name, 'running')
    this.host.requestUpdate()
    this.findings.set(
      name,
      await this.test(name).catch((error) => ({ ok: false, detail: explain(error, this.host.words) })),
    )
    this.host.requestUpdate()
  }
}
