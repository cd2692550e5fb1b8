// The dialog that starts a job, or a race when it names several targets.

import { css, html, nothing, type TemplateResult } from 'lit'
import { property, state } from 'lit/decorators.js'
import { live } from 'lit/directives/live.js'
import type { Access, Effort, Job } from '../api.gen.js'
import { CallError, requestId } from '../api/client.js'
import { guardClick } from '../base/click-guard.js'
import { Action, Resource } from '../base/controllers.js'
import { CrewElement, element } from '../base/element.js'
import { icon } from '../base/icons.js'
import { failure, onSubmit, options, submitOnChord } from '../base/parts.js'
import { ACCESS_LEVELS, EFFORTS } from '../settings/fields.js'
import './picker.js'
import type { TargetPicker } from './picker.js'

interface Entry {
  target: string
  request: string
  /** What was last sent under that request. */
  sent?: string
  /** Set once it runs, so that mending another entry's refusal does not start this one twice. */
  job?: Job
}

const entryFor = (target: string): Entry => ({ target, request: requestId() })

@element('crew-job-form')
export class JobForm extends CrewElement {
  static override styles = [
    CrewElement.styles,
    css`
      :host {
        display: contents;
      }
      dialog {
        width: min(620px, 100vw - 24px);
        max-width: none;
        max-height: 88dvh;
        margin-top: 8dvh;
        padding: 18px 20px;
        color: inherit;
        box-shadow: var(--shadow);
      }
      dialog.card {
        border-radius: 12px;
      }
      dialog::backdrop {
        background: #0b0c1080;
      }
      textarea {
        min-height: 110px;
        padding: 8px 10px;
      }
      .pair {
        display: grid;
        grid-template-columns: repeat(auto-fit, minmax(140px, 1fr));
        gap: 12px;
      }
      .targets {
        gap: 6px;
      }
      crew-target-picker {
        min-width: 190px;
        max-width: 100%;
      }
      footer {
        margin-top: 4px;
      }
    `,
  ]

  /** The folder that is filled in at first. */
  @property() folder?: string
  @state() private isOpen = false
  @state() private entries = [entryFor('dsh')]
  private race = requestId()
  private readonly action = new Action(this)
  private readonly library = new Resource(
    this,
    () => [this.isOpen],
    () => (this.isOpen ? this.client.call('library', {}) : undefined),
  )

  open(): void {
    this.isOpen = true
    void this.updateComplete.then(() => this.find<HTMLDialogElement>('dialog')?.showModal())
  }

  private close(): void {
    this.find<HTMLDialogElement>('dialog')?.close()
  }

  private closed(): void {
    this.isOpen = false
    if (!this.entries.some((entry) => entry.job)) return
    this.entries = [entryFor(this.entries[0]?.target ?? 'dsh')]
    this.race = requestId()
  }

  private async start(field: (name: string) => string): Promise<void> {
    const given = (name: string): string | undefined => field(name) || undefined
    const race = this.entries.length > 1 ? this.race : undefined
    const terms = {
      task: field('task'),
      cwd: given('cwd'),
      access: given('access') as Access | undefined,
      effort: given('effort') as Effort | undefined,
      persona: given('persona'),
      verify: given('verify'),
      isolation: race || given('worktree') ? ('worktree' as const) : undefined,
      race,
    }
    for (const entry of this.entries) {
      const dispatch = { ...terms, worker: entry.target }
      const sent = JSON.stringify(dispatch)
      // Under the old request, a changed task would find the job of the old one.
      if (sent !== entry.sent) Object.assign(entry, { sent, request: requestId() })
      entry.job ??= await this.client.call('dispatch', { request_id: entry.request, dispatch }).catch((error) => {
        // Without an answer the job may be running, and the same request must find it.
        if (error instanceof CallError && error.refusal) entry.request = requestId()
        throw error
      })
    }
    const job = this.entries[0]?.job?.id
    const task = this.find<HTMLTextAreaElement>('textarea')
    if (task) task.value = ''
    this.close()
    this.navigate(race ? { view: 'jobs', race } : { view: 'jobs', job })
  }

  protected override render(): TemplateResult | typeof nothing {
    // Once drawn it stays, and with it a task that is half written.
    if (!this.isOpen && !this.find('dialog')) return nothing
    const { words } = this
    const isRace = this.entries.length > 1
    const folders = new Set([...this.client.feed.jobs.values()].filter((job) => !job.parent).map((job) => job.cwd))
    return html`<dialog class="card" aria-labelledby="title" @close=${this.closed}>
      <form class="stack" @submit=${onSubmit((field) => this.action.run(() => this.start(field)))}>
        <h1 id="title">${isRace ? words.form.raceTitle : words.form.title}</h1>
        <textarea
          name="task"
          required
          autofocus
          aria-label=${words.form.task}
          placeholder=${words.form.taskHint}
          @keydown=${submitOnChord}
        ></textarea>
        <div class="field" role="group" aria-labelledby="targets">
          <span id="targets">${words.picker.title}</span>
          <div class="targets row wrap">
            ${this.entries.map((entry) => this.target(entry))}
            <button
              type="button"
              class="button quiet"
              @click=${() => (this.entries = [...this.entries, entryFor(this.entries.at(-1)?.target ?? 'dsh')])}
            >
              ${icon('flag')}${words.form.addEntry}
            </button>
          </div>
        </div>
        <label class="field"
          ><span>${words.job.folder}</span
          ><input name="cwd" class="mono" list="folders" value=${this.folder ?? ''} spellcheck="false"
        /></label>
        <datalist id="folders">${options([...folders])}</datalist>
        <div class="pair">
          <label class="field"
            ><span>${words.job.access}</span>
            <select name="access">
              ${options(['', ...ACCESS_LEVELS], '', (level) => (level ? words.access[level as Access] : words.form.byDefault))}
            </select>
          </label>
          <label class="field"
            ><span>${words.job.effort}</span>
            <select name="effort">
              ${options(['', ...EFFORTS], '', (effort) => effort || words.form.byDefault)}
            </select>
          </label>
          <label class="field"
            ><span>${words.job.persona}</span
            ><input name="persona" list="personas" placeholder=${words.none} spellcheck="false"
          /></label>
          <datalist id="personas">${options(this.library.value?.personas.map((persona) => persona.id) ?? [])}</datalist>
        </div>
        <label class="field"
          ><span>${words.form.verify}</span><input name="verify" class="mono" placeholder="npm test" spellcheck="false"
        /></label>
        ${isRace ? html`<p class="muted">${words.form.raceHint}</p>` : nothing}
        <label class="row" ?hidden=${isRace}><input type="checkbox" name="worktree" />${words.form.worktree}</label>
        ${failure(this.action.error, words)}
        <footer class="row">
          <span class="grow"></span>
          <button type="button" class="button" @click=${this.close}>${words.cancel}</button>
          <button class="button primary" ?disabled=${this.action.isBusy} ${guardClick()}>${words.form.start}</button>
        </footer>
      </form>
    </dialog>`
  }

  private target(entry: Entry): TemplateResult {
    if (entry.job) return html`<span class="chip good">${icon('check')}${entry.target}</span>`
    return html`<span class="row targets">
      <crew-target-picker
        .value=${live(entry.target)}
        @change=${(event: Event) => (entry.target = (event.target as TargetPicker).value)}
      ></crew-target-picker>
      <button
        type="button"
        class="button quiet square"
        ?hidden=${this.entries.length === 1}
        aria-label=${this.words.remove}
        @click=${() => (this.entries = this.entries.filter((other) => other !== entry))}
      >
        ${icon('close')}
      </button>
    </span>`
  }
}
