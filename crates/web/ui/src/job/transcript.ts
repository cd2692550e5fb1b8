// A job's transcript as it streams. It stays at the end until the person scrolls away from there.

import { css, html, nothing, type TemplateResult } from 'lit'
import { property, state } from 'lit/decorators.js'
import { guard } from 'lit/directives/guard.js'
import type { Event, EventsMessage } from '../api.gen.js'
import { Link } from '../api/link.js'
import { Effect } from '../base/controllers.js'
import { CrewElement, element } from '../base/element.js'
import { plainOutput, visible } from '../base/format.js'
import { icon, type Icon } from '../base/icons.js'
import { inStretches } from '../base/lazy.js'
import { markdown, markdownStyles } from '../base/markdown.js'
import { notice, type Part, type Tone } from '../base/parts.js'
import { LOOKS } from '../jobs/facts.js'
import { Entries, type Entry, readInput, type Tool } from './entries.js'

const NEAR_END_PIXELS = 32

@element('crew-transcript')
export class Transcript extends CrewElement {
  static override styles = [
    CrewElement.styles,
    markdownStyles,
    css`
      :host {
        position: relative;
        display: flex;
        flex-direction: column;
        min-height: 0;
      }
      .scroller {
        flex: 1 1 auto;
        min-height: 0;
        overflow-y: auto;
        outline-offset: -2px !important;
      }
      .content {
        max-width: 900px;
        margin: 0 auto;
        padding: 16px 20px;
      }
      .said {
        padding: 6px;
        font-size: 13.5px;
      }
      .person {
        padding: 4px 0 8px;
      }
      .person > div {
        padding: 10px 12px;
        border-radius: 8px;
        background: color-mix(in srgb, var(--accent) 8%, transparent);
      }
      .person h3 {
        color: var(--accent);
        font-size: 11px;
      }
      .person p {
        max-height: 280px;
        overflow-y: auto;
      }
      summary {
        height: 28px;
        padding: 0 6px;
        border-radius: 6px;
        color: var(--muted);
        outline-offset: -2px !important;
      }
      summary:hover {
        background: var(--raised);
      }
      summary strong {
        flex: none;
        max-width: 50%;
        color: var(--text);
        font-weight: 500;
      }
      .inside {
        gap: 6px;
        padding: 2px 6px 8px 30px;
      }
      .remark {
        align-items: start;
        padding: 5px 6px;
      }
      .remark > .icon {
        margin-top: 2px;
        color: var(--tone);
      }
      .remark strong {
        color: var(--tone);
        font-weight: 500;
      }
      .remark.plain strong {
        color: var(--text);
      }
      .latest {
        position: absolute;
        bottom: 12px;
        left: 50%;
        translate: -50%;
        border-radius: 15px;
        box-shadow: var(--shadow);
      }
    `,
  ]

  @property() job = ''
  @property() task?: string
  @state() private isFollowing = true
  @state() private isOver = false
  @state() private refusal?: string
  private entries = new Entries()
  private lastTop = 0
  private frame?: number

  constructor() {
    super()
    new Effect(
      this,
      () => [this.job],
      () => this.follow(),
    )
  }

  private follow(): () => void {
    const entries = (this.entries = new Entries())
    this.isOver = false
    const link = new Link<EventsMessage>({
      open: () => this.client.socket(`/api/jobs/${encodeURIComponent(this.job)}/events?after=${entries.seq}`),
      refused: (refusal) => (this.refusal = refusal.error),
      receive: (message) => {
        if (message.type === 'events') {
          for (const event of message.events) entries.add(event)
          // One redraw to a frame, however fast the events come.
          this.frame ??= requestAnimationFrame(() => {
            this.frame = undefined
            this.requestUpdate()
          })
        } else if (message.type === 'ended') {
          this.isOver = true
          link.close()
        }
      },
    })
    return () => link.close()
  }

  protected override firstUpdated(): void {
    const resized = new ResizeObserver(() => {
      const scroller = this.find('.scroller')
      const fits = scroller?.clientHeight && scroller.scrollHeight <= scroller.clientHeight
      if (this.isFollowing || fits) this.toEnd()
    })
    for (const part of this.renderRoot.querySelectorAll('.scroller, .content')) resized.observe(part)
  }

  private toEnd(): void {
    const scroller = this.find('.scroller')
    if (!scroller) return
    this.isFollowing = true
    scroller.scrollTop = scroller.scrollHeight
    this.lastTop = scroller.scrollTop
  }

  private scrolled({ target }: { target: HTMLElement }): void {
    const isAtEnd = target.scrollHeight - target.scrollTop - target.clientHeight < NEAR_END_PIXELS
    if (isAtEnd || target.scrollTop < this.lastTop) this.isFollowing = isAtEnd
    this.lastTop = target.scrollTop
  }

  /** What a person unfolds must not scroll away from them. */
  private clicked(event: MouseEvent): void {
    if ((event.target as Element).closest('summary')) this.isFollowing = false
  }

  protected override render(): TemplateResult {
    const { words } = this
    const height = (entry: Entry): number => (entry.kind === 'text' ? 34 + Math.floor(entry.text.length / 90) * 22 : 28)
    const draw = (entries: Entry[]): unknown =>
      entries.map((entry) => guard([entry, this.stateOf(entry), words], () => this.entry(entry)))
    return html`<div
        class="scroller"
        tabindex="0"
        role="log"
        aria-live="off"
        aria-label=${words.job.transcript}
        @scroll=${this.scrolled}
        @click=${this.clicked}
      >
        <div class="content">
          ${this.task === undefined ? nothing : this.person(words.form.task, this.task)}
          ${inStretches(this.entries.list, { size: 30, height, eager: 'last', draw })}
          ${this.refusal ? notice('bad', this.refusal) : this.isOver ? nothing : html`<div class="remark row toned busy">${icon('spinner')}</div>`}
        </div>
      </div>
      <button class="latest button" ?hidden=${this.isFollowing} @click=${this.toEnd}>
        ${icon('down')}${words.transcript.latest}
      </button>`
  }

  /** The part of an entry that can still change. */
  private stateOf(entry: Entry): unknown {
    return entry.kind === 'tool' ? this.entries.isRunning(entry) : entry.kind === 'remark' || entry.text.length
  }

  private entry(entry: Entry): Part {
    if (entry.kind === 'tool') return this.tool(entry)
    if (entry.kind === 'remark') return this.remark(entry.event)
    if (entry.kind === 'text') return html`<div class="said">${markdown(entry.text)}</div>`
    return html`<details>
      <summary class="row">
        ${icon('chevron')}<span class="number">${this.words.transcript.thought}</span
        ><em class="clip">${visible(entry.text.slice(0, 200))}</em>
      </summary>
      <p class="inside prose muted" .textContent=${visible(entry.text)}></p>
    </details>`
  }

  private tool(tool: Tool): TemplateResult {
    const { call, result } = tool
    const { gist, full } = readInput(call.input)
    const outcome = result?.failed
      ? html`<span class="chip bad">${this.words.status.failed}</span>`
      : this.entries.isRunning(tool)
        ? icon('spinner')
        : nothing
    return html`<details>
      <summary class="row">
        ${icon('chevron')}<strong class="clip">${visible(call.name)}</strong
        ><code class="clip">${visible(gist.slice(0, 300))}</code>${outcome}
      </summary>
      <div class="inside stack">
        ${full ? html`<pre class="block muted">${visible(full)}</pre>` : nothing}
        ${result?.output ? html`<pre class="block">${plainOutput(result.output)}</pre>` : nothing}
      </div>
    </details>`
  }

  private person(heading: string, text: string): TemplateResult {
    return html`<div class="person">
      <div>
        <h3>${heading}</h3>
        <p class="prose" .textContent=${visible(text)}></p>
      </div>
    </div>`
  }

  private remark(event: Event): Part {
    const { transcript: words } = this.words
    const line = (picture: Icon, tone: Tone, verb: string, text = ''): TemplateResult =>
      html`<div class="remark row ${tone}">
        ${icon(picture)}
        <p><strong>${verb}</strong> <span class="prose muted">${plainOutput(text)}</span></p>
      </div>`
    switch (event.type) {
      case 'message':
        return this.person(words.message, event.text)
      case 'asked':
        return line('question', 'warn', words.asked, event.question.text)
      case 'answered':
        if (typeof event.answer === 'object') return this.person(this.words.question.answer, event.answer.text)
        return event.answer === 'approve'
          ? line('done', 'good', words.approved)
          : line('stopped', 'plain', words.declined)
      case 'denied':
        return line('lock', 'warn', words.denied, event.step)
      case 'retry':
        return line('clock', 'warn', words.retry, event.reason)
      case 'undelivered':
        return line('alert', 'warn', words.undelivered, event.text)
      case 'note':
        return line('alert', 'plain', words.note, event.text)
      case 'unconfined':
        return line('alert', 'warn', words.unconfined)
      case 'command':
        return line('panes', 'plain', words.command, event.command)
      case 'image_made':
        return line('file', 'plain', words.image, event.path)
      case 'ended':
        return line(...LOOKS[event.status], this.words.status[event.status], event.failure?.message)
      default:
        return nothing
    }
  }
}
