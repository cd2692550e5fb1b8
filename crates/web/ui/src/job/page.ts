// A job's page: its transcript, changes, check and receipt, and the ways to step in.

import { css, html, nothing, type TemplateResult } from 'lit'
import { property, state } from 'lit/decorators.js'
import type { Job } from '../api.gen.js'
import { followFeed } from '../base/controllers.js'
import { CrewElement, element } from '../base/element.js'
import { folderName } from '../base/format.js'
import { icon } from '../base/icons.js'
import { arrowThrough, loaded, type Part } from '../base/parts.js'
import { activity, hasEnded, statusChip, titleOf, who } from '../jobs/facts.js'
import '../jobs/resume.js'
import './actions.js'
import { checkOutput } from './check.js'
import './composer.js'
import './diff.js'
import './question.js'
import './receipt.js'
import './transcript.js'
import { JobWatch } from './watch.js'

type Tab = 'transcript' | 'changes' | 'check' | 'receipt'

@element('crew-job-page')
export class JobPage extends CrewElement {
  static override styles = [
    CrewElement.styles,
    css`
      :host {
        display: flex;
        flex-direction: column;
        container-type: inline-size;
        background: var(--surface);
      }
      header {
        padding: 14px 20px 6px 14px;
      }
      .heading {
        flex: 1 1 240px;
        min-width: 0;
      }
      .heading .row {
        gap: 2px 10px;
        margin-top: 4px;
        font-size: 12px;
      }
      .back {
        align-self: start;
      }
      [role='tablist'] {
        flex: none;
        gap: 18px;
        padding: 0 20px 0 50px;
        border-bottom: 1px solid var(--border);
      }
      [role='tab'] {
        display: flex;
        align-items: center;
        gap: 6px;
        height: 36px;
        margin-bottom: -1px;
        border-bottom: 2px solid transparent;
        color: var(--muted);
        font-weight: 500;
        white-space: nowrap;
      }
      [role='tab'][aria-selected='true'] {
        border-color: var(--accent);
        color: var(--text);
      }
      .body {
        display: flex;
        flex: 1 1 auto;
        min-height: 0;
      }
      .main {
        display: flex;
        flex: 1;
        flex-direction: column;
        min-width: 0;
      }
      crew-transcript,
      .panel {
        flex: 1 1 auto;
        min-height: 0;
      }
      .panel {
        padding: 16px 20px;
        overflow-y: auto;
        outline-offset: -2px !important;
      }
      pre.output {
        max-height: none;
      }
      footer {
        border-top: 1px solid var(--border);
      }
      footer > * {
        max-width: 900px;
        margin: 0 auto;
        padding: 10px 20px;
      }
      footer.asks {
        background: color-mix(in srgb, var(--warn) 6%, transparent);
      }
      aside {
        flex: none;
        width: 320px;
        padding: 16px;
        border-left: 1px solid var(--border);
        overflow-y: auto;
        background: var(--bg);
      }
      @container (width >= 900px) {
        #receipt[aria-selected='false'],
        aside.repeats {
          display: none;
        }
      }
      @container (width < 560px) {
        .heading {
          flex-basis: calc(100% - 40px);
        }
      }
      @container (width < 900px) {
        aside {
          display: none;
        }
        header {
          justify-content: end;
          padding: 10px 12px 4px 6px;
        }
        [role='tablist'] {
          padding: 0 14px;
        }
        .panel,
        footer > * {
          padding-inline: 12px;
        }
      }
    `,
  ]

  @property() job = ''
  @state() private tab: Tab = 'transcript'
  private readonly watch = new JobWatch(this, () => this.job)
  private hasTakenFocus = false

  constructor() {
    super()
    followFeed(this, () => [this.nextTurn?.id])
  }

  private get nextTurn(): Job | undefined {
    return [...this.client.feed.jobs.values()].find((job) => job.continued_from === this.job)
  }

  protected override updated(): void {
    const heading = this.find('h1')
    if (!this.hasTakenFocus) heading?.focus({ preventScroll: true })
    this.hasTakenFocus ||= heading !== null
  }

  protected override render(): TemplateResult {
    const { job } = this.watch
    const back = html`<button
      class="back button quiet square"
      aria-label=${this.words.jobs.all}
      @click=${() => this.navigate({ view: 'jobs' })}
    >
      ${icon('back')}
    </button>`
    if (!job)
      return html`<header>${back}</header>
        <div class="panel">${loaded(this.watch.stored, this.words, () => nothing)}</div>`
    return html`<header class="row wrap">${back}${this.heading(job)}</header>
      ${this.tabs(job)}
      <div class="body">
        <div class="main" role="tabpanel" aria-labelledby=${this.tab}>
          <crew-transcript
            ?hidden=${this.tab !== 'transcript'}
            .job=${job.id}
            .task=${this.watch.stored.value?.task ?? job.task}
          ></crew-transcript>
          ${this.tab === 'transcript' ? nothing : html`<div class="panel" tabindex="0">${this.panel(job)}</div>`}
          ${this.footer(job)}
        </div>
        <aside class=${this.tab === 'receipt' ? 'repeats' : ''}><crew-receipt .job=${job}></crew-receipt></aside>
      </div>`
  }

  private heading(job: Job): TemplateResult {
    const { words } = this
    const { race } = job
    return html`<div class="heading">
        <h1 class="clip" tabindex="-1" title=${titleOf(job)}>${titleOf(job)}</h1>
        <div class="row wrap muted">
          ${statusChip(job, words)}<span>${who(job)}</span><span>${folderName(job.cwd)}</span><code>${job.id}</code>
          ${job.turn > 1 ? html`<span>${words.job.turn(job.turn)}</span>` : nothing}
          ${job.status === 'running' ? html`<span class="clip">${activity(job, words)}</span>` : nothing}
          ${race ? html`<button class="link" @click=${() => this.navigate({ view: 'jobs', race })}>${words.race.compare}</button>` : nothing}
        </div>
      </div>
      ${job.status === 'interrupted' && !job.pane && !this.nextTurn ? html`<crew-resume .job=${job}></crew-resume>` : nothing}
      <crew-job-actions .job=${job} @change=${() => this.watch.stored.reload()}></crew-job-actions>`
  }

  private tabs(job: Job): TemplateResult {
    const { job: words } = this.words
    const { changes, verify } = job.receipt ?? {}
    const tab = (name: Tab, label: string, badge: Part = nothing): TemplateResult =>
      html`<button
        role="tab"
        id=${name}
        aria-selected=${name === this.tab}
        tabindex=${name === this.tab ? 0 : -1}
        @click=${() => (this.tab = name)}
      >
        ${label}${badge}
      </button>`
    const shown = (): HTMLElement[] =>
      [...this.renderRoot.querySelectorAll<HTMLElement>('[role=tab]')].filter((button) => button.offsetParent)
    return html`<div
      class="row"
      role="tablist"
      @keydown=${(event: KeyboardEvent) => arrowThrough(event, shown(), ['ArrowLeft', 'ArrowRight'])?.click()}
    >
      ${tab('transcript', words.transcript)}
      ${tab('changes', words.changes, changes?.length ? html`<span class="chip plain">${changes.length}</span>` : nothing)}
      ${verify ? tab('check', words.check, html`<span class="light ${verify.passed ? 'good' : 'bad'}"></span>`) : nothing}
      ${tab('receipt', job.receipt ? words.receipt : words.details)}
    </div>`
  }

  private panel(job: Job): Part {
    if (this.tab === 'changes') return html`<crew-diff .job=${job.id} .isFinal=${hasEnded(job)}></crew-diff>`
    if (this.tab === 'receipt') return html`<crew-receipt .job=${job}></crew-receipt>`
    return job.receipt?.verify ? checkOutput(job.receipt.verify, this.words) : nothing
  }

  private footer(job: Job): TemplateResult {
    const { words } = this
    const next = hasEnded(job) ? this.nextTurn : undefined
    const elsewhere = job.pane
      ? html`<p><button class="link" @click=${() => this.navigate({ view: 'panes' })}>${words.job.inPane}</button></p>`
      : next &&
        html`<p>
          <button class="link" @click=${() => this.navigate({ view: 'jobs', job: next.id })}>
            ${words.job.continuedIn(next.id)}
          </button>
        </p>`
    // The composer stays behind a question, and keeps what was being written.
    return html`<footer class=${job.question ? 'asks' : ''}>
      ${job.question ? html`<crew-question .job=${job}></crew-question>` : elsewhere}
      <crew-composer ?hidden=${Boolean(job.question || elsewhere)} .job=${job}></crew-composer>
    </footer>`
  }
}
