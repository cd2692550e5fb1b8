// The libraries, and the personas and skills that they and the user's own folders hold.

import { css, html, nothing, type TemplateResult } from 'lit'
import { state } from 'lit/decorators.js'
import type { Entry, Installed } from '../api.gen.js'
import { guardClick } from '../base/click-guard.js'
import '../base/confirm.js'
import { Action, Resource } from '../base/controllers.js'
import { CrewElement, element } from '../base/element.js'
import { visible } from '../base/format.js'
import { icon } from '../base/icons.js'
import { inStretches } from '../base/lazy.js'
import { failure, loaded, notice, onSubmit } from '../base/parts.js'
import { itemStyles } from './section.js'

@element('crew-library')
export class Library extends CrewElement {
  static override styles = [
    CrewElement.styles,
    itemStyles,
    css`
      .entries {
        max-height: 380px;
        overflow-y: auto;
      }
      .entry {
        padding: 7px 14px;
      }
      .entry p {
        display: -webkit-box;
        -webkit-box-orient: vertical;
        -webkit-line-clamp: 2;
        overflow: hidden;
      }
      input[name='name'] {
        flex: 0 1 140px;
      }
      .notice .prose {
        max-height: 120px;
        overflow-y: auto;
      }
    `,
  ]

  @state() private filter = ''
  private readonly library = new Resource(
    this,
    () => [],
    () => this.client.call('library', {}),
  )
  private readonly action = new Action(this)

  private change(call: () => Promise<unknown>, form?: HTMLFormElement): Promise<void> {
    return this.action.run(async () => {
      await call()
      form?.reset()
      this.library.reload()
    })
  }

  protected override render(): TemplateResult {
    const { library: words } = this.words
    const add = onSubmit((field, form) =>
      this.change(
        () => this.client.call('add_library', { source: field('source'), name: field('name') || undefined }),
        form,
      ),
    )
    return html`<div class="stack">
      <div class="card">
        ${this.library.value?.libraries.map((installed) => this.installed(installed))}
        <form class="item" @submit=${add}>
          <input
            name="source"
            class="about"
            required
            aria-label=${words.source}
            placeholder=${words.source}
            autocomplete="off"
            spellcheck="false"
          />
          <input name="name" aria-label=${words.name} placeholder=${words.name} autocomplete="off" spellcheck="false" />
          <button class="button" ?disabled=${this.action.isBusy} ${guardClick()}>
            ${icon(this.action.isBusy ? 'spinner' : 'plus')}${words.add}
          </button>
          ${failure(this.action.error, this.words)}
        </form>
      </div>
      ${loaded(this.library, this.words, ({ personas, skills }) => this.entries(personas, skills))}
    </div>`
  }

  private installed({ name, source, personas, skills, problems }: Installed): TemplateResult {
    const remove = (): unknown => this.change(() => this.client.call('remove_library', { name }))
    return html`<div class="item" role="group" aria-label=${name}>
      <div class="about">
        <div>${name}</div>
        <p>${this.words.library.holds(personas, skills)} · ${visible(source)}</p>
      </div>
      <crew-confirm
        small
        label=${this.words.remove}
        question=${this.words.reallyRemove}
        subject=${name}
        ?disabled=${this.action.isBusy}
        @confirm=${remove}
      ></crew-confirm>
      ${problems.length > 0 ? notice('warn', problems.map(({ path, message }) => `${path}: ${message}`).join('\n')) : nothing}
    </div>`
  }

  private entries(personas: Entry[], skills: Entry[]): TemplateResult {
    const { library: words } = this.words
    if (personas.length + skills.length === 0) return html`<p class="muted">${words.none}</p>`
    const all = [
      ...personas.map((entry) => ({ entry, isPersona: true })),
      ...skills.map((entry) => ({ entry, isPersona: false })),
    ]
    const shown = all.filter(({ entry }) => `${entry.id} ${entry.description}`.toLowerCase().includes(this.filter))
    const draw = (stretch: typeof all): unknown =>
      stretch.map(
        ({ entry, isPersona }) =>
          html`<div class="entry about">
            <div class="row">
              <code class="clip">${visible(entry.id)}</code
              ><span class="chip ${isPersona ? 'busy' : 'plain'}">${isPersona ? words.persona : words.skill}</span>
            </div>
            <p title=${entry.description}>${visible(entry.description)}</p>
          </div>`,
      )
    return html`<div class="card">
      <div class="item">
        <input
          type="search"
          class="about"
          aria-label=${words.search}
          placeholder=${words.search}
          @input=${(event: Event) => (this.filter = (event.target as HTMLInputElement).value.trim().toLowerCase())}
        />
        <span class="muted number" role="status">${shown.length} / ${all.length}</span>
      </div>
      <div
        class="entries"
        tabindex="0"
        role="group"
        aria-label=${this.words.settings.sections.library[0]}
        ?hidden=${shown.length === 0}
      >
        ${inStretches(shown, { size: 25, height: () => 60, eager: 'first', draw })}
      </div>
    </div>`
  }
}
