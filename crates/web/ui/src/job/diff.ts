// A job's changes, file by file.

import { css, html, nothing, type TemplateResult } from 'lit'
import { property } from 'lit/decorators.js'
import { Resource } from '../base/controllers.js'
import { CrewElement, element } from '../base/element.js'
import { visible } from '../base/format.js'
import { icon } from '../base/icons.js'
import { inStretches } from '../base/lazy.js'
import { empty, loaded, notice } from '../base/parts.js'
import { lineCounts } from '../jobs/facts.js'
import { parsePatch, type PatchFile, type PatchLine } from './patch.js'

const LINE_HEIGHT = 20
/** A minified file would otherwise be one line of a million characters. */
const LONGEST_LINE = 5000
const SIGNS = { added: '+', removed: '−', same: '', hunk: '' }

@element('crew-diff')
export class Diff extends CrewElement {
  static override styles = [
    CrewElement.styles,
    css`
      .file {
        padding-bottom: 12px;
      }
      details {
        overflow: clip;
      }
      summary {
        height: 34px;
        padding: 0 10px;
        background: var(--raised);
        outline-offset: -2px !important;
      }
      .line {
        display: grid;
        grid-template-columns: 44px 44px 18px minmax(0, 1fr);
        font: 12px/${LINE_HEIGHT}px var(--mono);
        tab-size: 4;
      }
      .line > :not(.prose) {
        color: var(--muted);
        text-align: right;
        padding-right: 6px;
        user-select: none;
      }
      .line.added {
        background: color-mix(in srgb, var(--good) 13%, transparent);
      }
      .line.removed {
        background: color-mix(in srgb, var(--bad) 12%, transparent);
      }
      .line.hunk {
        color: var(--muted);
        background: color-mix(in srgb, var(--accent) 7%, transparent);
      }
      details > p {
        padding: 8px 12px;
      }
      @container (width < 560px) {
        .line {
          grid-template-columns: 30px 30px 14px minmax(0, 1fr);
          font-size: 11px;
        }
      }
    `,
  ]

  @property() job = ''
  @property({ attribute: false }) isFinal = false
  private readonly diff = new Resource(
    this,
    () => [this.job, this.isFinal],
    async (signal) => {
      const { patch, truncated } = await this.client.call('diff', { job: this.job }, signal)
      return { files: parsePatch(patch), truncated }
    },
  )

  protected override render(): TemplateResult {
    const { diff: words } = this.words
    const refresh = html`<button class="link" ?disabled=${this.diff.isLoading} @click=${() => this.diff.reload()}>
      ${words.refresh}
    </button>`
    const height = (file: PatchFile): number => 48 + file.lines.length * LINE_HEIGHT
    return html`<div class="stack">
      ${this.isFinal ? nothing : notice('busy', words.soFar, refresh)}
      ${loaded(this.diff, this.words, ({ files, truncated }) =>
        files.length === 0
          ? empty('file', words.none, words.noneHint)
          : html`${truncated ? notice('warn', words.truncated(this.job)) : nothing}
              <p class="row muted">${words.files(files.length)} ${lineCounts(files)}</p>
              <div>
                ${inStretches(files, { size: 8, height, eager: 'first', draw: (some) => some.map((file) => this.file(file)) })}
              </div>`,
      )}
    </div>`
  }

  private file(file: PatchFile): TemplateResult {
    const { diff: words } = this.words
    return html`<div class="file">
      <details class="card" open>
        <summary class="row">
          ${icon('chevron')}<code class="clip" title=${visible(file.path)}>${visible(file.path)}</code>
          ${file.status === 'modified' ? nothing : html`<span class="chip ${file.status === 'added' ? 'good' : 'bad'}">${words[file.status]}</span>`}
          <span class="grow"></span>${file.isBinary ? nothing : lineCounts([file])}
        </summary>
        ${file.lines.length === 0 ? html`<p class="muted">${file.isBinary ? words.binary : words.noLines}</p>` : nothing}
        ${inStretches(file.lines, { size: 50, height: () => LINE_HEIGHT, draw: (lines) => lines.map((line) => this.line(line)) })}
      </details>
    </div>`
  }

  private line({ kind, text, before, after }: PatchLine): TemplateResult {
    const rest =
      text.length > LONGEST_LINE
        ? html`<span class="chip warn">${this.words.diff.more(text.length - LONGEST_LINE)}</span>`
        : nothing
    return html`<div class="line ${kind}">
      <span>${before}</span><span>${after}</span><span>${SIGNS[kind]}</span
      ><span class="prose">${visible(text.slice(0, LONGEST_LINE))}${rest}</span>
    </div>`
  }
}
