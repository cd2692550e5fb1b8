// The rows of the list, folder by folder.

import { css, html, nothing, type PropertyValues, type TemplateResult } from 'lit'
import { property } from 'lit/decorators.js'
import { repeat } from 'lit/directives/repeat.js'
import type { Job } from '../api.gen.js'
import { followClock } from '../base/controllers.js'
import { CrewElement, element } from '../base/element.js'
import { folderName, moment, shortPath, visible } from '../base/format.js'
import { icon } from '../base/icons.js'
import { inStretches } from '../base/lazy.js'
import { arrowThrough } from '../base/parts.js'
import { arrange, type Folder, type Line } from './arrange.js'
import { activity, elapsed, hasEnded, statusIcon, titleOf, tokensOf, who } from './facts.js'
import './resume.js'

const ROW_HEIGHT = 38
const DEEPEST_INDENT = 6
/** Each turning spinner is a layer of its own, and a screen full of them is no calmer to look at than to draw. */
const MOST_SPINNERS = 16

@element('crew-job-rows')
export class JobRows extends CrewElement {
  static override styles = [
    CrewElement.styles,
    css`
      :host {
        container-type: inline-size;
      }
      details {
        overflow: clip;
      }
      summary {
        height: 36px;
        padding: 0 12px;
        background: color-mix(in srgb, var(--raised) 55%, var(--surface));
        outline-offset: -2px !important;
      }
      summary h2 {
        flex: none;
        max-width: 60%;
        font-size: 13px;
      }
      .line {
        display: flex;
        align-items: center;
        position: relative;
        contain: strict;
        height: ${ROW_HEIGHT}px;
        border-top: 1px solid var(--border);
      }
      .crowded .spinner {
        animation: none;
      }
      .line:hover {
        background: color-mix(in srgb, var(--raised) 70%, transparent);
      }
      .open {
        display: grid;
        grid-template-columns: minmax(0, 1fr) 220px 190px 72px 96px 58px 48px;
        gap: 12px;
        align-items: center;
        width: 100%;
        height: 100%;
        padding: 0 12px;
        outline-offset: -2px !important;
      }
      .open > :not(.name) {
        color: var(--muted);
        font-size: 12px;
      }
      .open > .number {
        text-align: right;
      }
      .open > .failed {
        color: var(--bad);
      }
      .indent {
        flex: none;
        align-self: stretch;
        width: 12px;
        margin-left: 8px;
      }
      .indent:has(+ :not(.indent)) {
        height: 10px;
        margin-right: -2px;
        border: solid var(--border);
        border-width: 0 0 1.5px 1.5px;
        border-radius: 0 0 0 5px;
      }
      .ghost .name > .clip {
        color: var(--muted);
        font-style: italic;
        padding-right: 2px;
      }
      .ghost {
        background: repeating-linear-gradient(
          135deg,
          transparent 0 6px,
          color-mix(in srgb, var(--raised) 60%, transparent) 6px 12px
        );
      }
      crew-resume {
        position: absolute;
        right: 10px;
      }
      .line:has(crew-resume) :is(.elapsed, .started) {
        visibility: hidden;
      }
      @container (width < 1080px) {
        .line {
          height: 54px;
        }
        .open {
          grid-template-columns: auto auto minmax(0, 1fr) auto auto;
          gap: 1px 10px;
          align-content: center;
        }
        .name {
          grid-area: 1 / 1 / 2 / 5;
        }
        .started {
          grid-area: 1 / 5;
        }
        .who {
          padding-left: 24px;
          max-width: 46cqw;
        }
        .source {
          order: 1;
        }
        .activity {
          order: 2;
        }
        .tokens {
          order: 3;
        }
        .elapsed {
          order: 4;
          min-width: 52px;
        }
        .indented .who {
          padding-left: 50px;
        }
        .line:has(crew-resume) .open {
          padding-right: 64px;
        }
      }
      @container (width < 560px) {
        .open {
          grid-template-columns: auto minmax(0, 1fr) auto;
        }
        .name {
          grid-area: 1 / 1 / 2 / 3;
        }
        .started {
          grid-area: 1 / 3;
        }
        .source,
        .tokens,
        .path,
        .name > .extra {
          display: none;
        }
      }
    `,
  ]

  @property({ attribute: false }) jobs: Job[] = []
  @property() home?: string
  private folders: Folder[] = []
  private continued = new Set<string | null | undefined>()

  constructor() {
    super()
    followClock(this, () => !this.jobs.every(hasEnded))
  }

  focusJob(id?: string): void {
    this.find(id ? `[data-job="${CSS.escape(id)}"]` : '.open')?.focus()
  }

  protected override willUpdate(changed: PropertyValues<this>): void {
    if (!changed.has('jobs')) return
    this.folders = arrange(this.jobs)
    this.continued = new Set([...this.jobs, ...this.client.feed.jobs.values()].map((job) => job.continued_from))
  }

  protected override render(): TemplateResult {
    const step = (event: KeyboardEvent): unknown =>
      arrowThrough(event, this.renderRoot.querySelectorAll('summary, details[open] .open'))
    const isCrowded = this.folders.reduce((sum, folder) => sum + folder.unfinished, 0) > MOST_SPINNERS
    return html`<div class="stack ${isCrowded ? 'crowded' : ''}" @keydown=${step}>
      ${repeat(
        this.folders,
        (folder) => folder.path,
        (folder, place) => this.folder(folder, place),
      )}
    </div>`
  }

  private folder({ path, lines, jobs, unfinished }: Folder, place: number): TemplateResult {
    const key = (line: Line): string => (line.entries ? `race ${line.job.race}` : line.job.id)
    const draw = (stretch: Line[]): unknown =>
      repeat(stretch, key, (line) =>
        line.entries ? this.race(line.job, line.entries) : this.row(line.job, line.depth),
      )
    return html`<details class="card" open>
      <summary class="row">
        ${icon('chevron')}
        <h2 class="clip">${folderName(path)}</h2>
        <span class="grow"><span class="path muted clip row">${shortPath(path, this.home)}</span></span>
        ${unfinished > 0 ? html`<span class="chip busy">${this.words.jobs.unfinished(unfinished)}</span>` : nothing}
        <span class="muted number">${jobs}</span>
      </summary>
      ${inStretches(lines, { size: 20, height: () => ROW_HEIGHT, eager: place < 3 ? 'first' : undefined, draw })}
    </details>`
  }

  private row(job: Job, depth: number): TemplateResult {
    const { words } = this
    const isGhost = job.status === 'interrupted' && !this.continued.has(job.id)
    const doing = activity(job, words)
    return html`<div class="line ${isGhost ? 'ghost' : ''} ${depth > 0 ? 'indented' : ''}">
      <button class="open" data-job=${job.id} @click=${() => this.navigate({ view: 'jobs', job: job.id })}>
        <span class="name row">
          ${Array.from({ length: Math.min(depth, DEEPEST_INDENT) }, () => html`<span class="indent"></span>`)}
          ${statusIcon(job, words)}<span class="clip" title=${titleOf(job)}>${titleOf(job)}</span>
          ${isGhost ? html`<span class="chip plain">${words.jobs.orphan}</span>` : nothing}
          ${job.turn > 1 ? html`<span class="chip plain extra">${words.job.turn(job.turn)}</span>` : nothing}
          ${job.escalated ? html`<span class="chip warn extra">${words.job.escalated}</span>` : nothing}
          ${job.worktree && hasEnded(job) && !isGhost && !this.continued.has(job.id) ? html`<span class="chip busy extra">${words.jobs.toReview}</span>` : nothing}
        </span>
        <span class="who clip" title=${who(job)}>${who(job)}</span>
        <span class="activity clip ${job.status}" title=${doing}>${doing}</span>
        <span class="source clip" title=${words.job.source}>${visible(job.source)}</span>
        <span class="tokens number" title=${words.job.tokensInOut}>${tokensOf(job)}</span>
        <span class="elapsed number" title=${words.job.elapsed}>${elapsed(job)}</span>
        <span class="started number" title=${words.job.started}>${moment(job.startedAt, this.language)}</span>
      </button>
      ${isGhost && !job.pane ? html`<crew-resume small .job=${job}></crew-resume>` : nothing}
    </div>`
  }

  private race(first: Job, entries: Job[]): TemplateResult {
    const { words } = this
    return html`<div class="line">
      <button class="open" @click=${() => this.navigate({ view: 'jobs', race: first.race ?? undefined })}>
        <span class="name row"
          ><span class="mark toned busy">${icon('flag')}</span><span class="clip">${titleOf(first)}</span></span
        >
        <span class="who clip">${words.race.of(entries.length)}</span>
        <span class="activity clip"><span class="link">${words.race.compare}</span></span>
        <span class="source"></span><span class="tokens"></span><span class="elapsed"></span>
        <span class="started number">${moment(first.startedAt, this.language)}</span>
      </button>
    </div>`
  }
}
