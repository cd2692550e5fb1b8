// What a worker waits for, with the ways to answer it.

import { css, html, nothing, type TemplateResult } from 'lit'
import { property } from 'lit/decorators.js'
import { keyed } from 'lit/directives/keyed.js'
import type { Answer, Job, Question } from '../api.gen.js'
import { guardClick } from '../base/click-guard.js'
import { Action } from '../base/controllers.js'
import { CrewElement, element } from '../base/element.js'
import { visible } from '../base/format.js'
import { failure, onSubmit } from '../base/parts.js'

@element('crew-question')
export class QuestionForm extends CrewElement {
  static override styles = [
    CrewElement.styles,
    css`
      .stack {
        gap: 8px;
      }
      .words {
        flex: 1 1 280px;
      }
      p {
        max-height: 30vh;
        overflow-y: auto;
      }
      pre.block {
        max-height: 30vh;
      }
      .option {
        flex: 0 1 auto;
        white-space: normal;
      }
    `,
  ]

  @property({ attribute: false }) job!: Job
  private readonly action = new Action(this)
  private shown?: string

  protected override willUpdate(): void {
    const key = `${this.job.id} ${this.job.question?.id}`
    if (key === this.shown) return
    this.shown = key
    this.action.error = undefined
  }

  private answer(question: Question, answer: Answer): void {
    void this.action.run(() => this.client.call('answer', { job: this.job.id, question: question.id, answer }))
  }

  protected override render(): unknown {
    const { question } = this.job
    return question ? keyed(this.shown, this.form(question)) : nothing
  }

  private form(question: Question): TemplateResult {
    const { question: words } = this.words
    const isPermission = question.answered_by === 'person'
    const { isBusy } = this.action
    const button = (style: string, label: string, answer: Answer): TemplateResult =>
      html`<button
        type="button"
        class="button ${style}"
        ?disabled=${isBusy}
        ${guardClick()}
        @click=${() => this.answer(question, answer)}
      >
        ${label}
      </button>`
    // Words never approve a step: the worker gets them with a no.
    const reply = (text: string): unknown =>
      isPermission
        ? this.action.run(() => this.client.call('message', { job: this.job.id, text, reply_to: question.id }))
        : this.answer(question, { text })
    const hint = isPermission ? words.instead : words.yourAnswer
    return html`<div class="stack">
      ${isPermission ? html`<pre class="block">${visible(question.text)}</pre>` : html`<p class="prose" .textContent=${visible(question.text)}></p>`}
      <form class="row wrap" @submit=${onSubmit((field) => field('text') && reply(field('text')))}>
        ${isPermission ? button('primary', words.approve, 'approve') : question.options?.map((text) => button('option', visible(text), { text }))}
        ${button('', isPermission ? words.deny : words.decline, 'deny')}
        <span class="words row"
          ><input name="text" class="grow" required autocomplete="off" aria-label=${hint} placeholder=${hint} />
          <button class="button" ?disabled=${isBusy} ${guardClick()}>${isPermission ? this.words.send : words.answer}</button></span
        >
      </form>
      ${failure(this.action.error, this.words)}
    </div>`
  }
}
