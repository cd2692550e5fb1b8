// The overview: figures, the jobs that wait for a person, and all the others with their filters.

import { css, html, nothing, type TemplateResult } from 'lit'
import { repeat } from 'lit/directives/repeat.js'
import type { Job } from '../api.gen.js'
import { followFeed, Resource } from '../base/controllers.js'
import { CrewElement, element } from '../base/element.js'
import { folderName } from '../base/format.js'
import { icon } from '../base/icons.js'
import { arrowThrough, empty, failure, loading, options, type Part } from '../base/parts.js'
import '../job/question.js'
import { newestFirst, titleOf, who } from './facts.js'
import './form.js'
import type { JobForm } from './form.js'
import './rows.js'
import type { JobRows } from './rows.js'
import { type Filter, NO_FILTER, Search, STATUS_FILTERS } from './search.js'
import './usage.js'

const TYPING_PAUSE_MS = 150

@element('crew-job-list')
export class JobList extends CrewElement {
  static override styles = [
    CrewElement.styles,
    css`
      :host {
        overflow-y: auto;
        container-type: inline-size;
        scrollbar-width: thin;
      }
      .page {
        max-width: 1320px;
        margin: 0 auto;
        padding: 20px 24px 40px;
        gap: 16px;
      }
      .search {
        position: relative;
        flex: 1 1 200px;
      }
      .search .icon {
        position: absolute;
        top: 7px;
        left: 9px;
        color: var(--muted);
      }
      .search input[type='search'] {
        width: 100%;
        padding-left: 31px;
      }
      .segments {
        display: flex;
        padding: 2px;
        border-radius: 7px;
        background: var(--raised);
      }
      .segments button {
        flex: auto;
        padding: 3px 10px;
        border-radius: 5px;
        color: var(--muted);
        text-align: center;
        white-space: nowrap;
      }
      .segments [aria-pressed='true'] {
        background: var(--surface);
        color: var(--text);
        box-shadow: 0 0 0 1px var(--border);
      }
      .waiting {
        gap: 8px;
        padding: 12px;
        border-color: color-mix(in srgb, var(--warn) 45%, var(--border));
      }
      .waiting .title {
        font-weight: 600;
      }
      .waiting .title:hover {
        text-decoration: underline;
      }
      .more {
        justify-self: center;
      }
      @container (width < 640px) {
        .page {
          padding: 12px 12px 32px;
          gap: 12px;
        }
        .segments {
          order: 1;
          width: 100%;
        }
        .search {
          flex-basis: 90px;
        }
        select {
          max-width: 110px;
        }
      }
    `,
  ]

  private readonly search = new Search(this)
  private readonly server = new Resource(
    this,
    () => [],
    () => this.client.call('status', {}),
  )
  private typing?: number

  constructor() {
    super()
    followFeed(this)
    this.addEventListener('keydown', (event) => this.shortcut(event))
  }

  focusJob(id?: string): void {
    this.find<JobRows>('crew-job-rows')?.focusJob(id)
  }

  /** `/` searches and `n` starts a job, unless a field has the keys. */
  shortcut(event: KeyboardEvent): void {
    const isTyping = event
      .composedPath()
      .some((node) => node instanceof Element && node.matches('input, textarea, select, dialog'))
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return
    if (event.key === '/') this.find('input')?.focus()
    else if (event.key === 'n') this.openForm()
    else return
    event.preventDefault()
  }

  private openForm(): void {
    this.find<JobForm>('crew-job-form')?.open()
  }

  private type(event: Event): void {
    const text = (event.target as HTMLInputElement).value.trim()
    clearTimeout(this.typing)
    this.typing = setTimeout(() => this.search.change({ text }), TYPING_PAUSE_MS)
  }

  private clearFilter(): void {
    this.find<HTMLFormElement>('form')?.reset()
    this.search.change(NO_FILTER)
  }

  protected override render(): TemplateResult {
    const known = [...this.client.feed.jobs.values()]
    const waiting = known
      .filter((job) => job.question)
      .sort(newestFirst)
      .reverse()
    return html`<div class="page stack">
      <h1 class="unseen">${this.words.nav.jobs}</h1>
      <crew-usage></crew-usage>
      ${
        waiting.length > 0
          ? html`<section class="stack" aria-label=${this.words.status.needs_input}>
              ${repeat(
                waiting,
                (job) => job.id,
                (job) => this.waiting(job),
              )}
            </section>`
          : nothing
      }
      ${this.toolbar(known)} ${this.results()}
      <crew-job-form .folder=${this.server.value?.folder}></crew-job-form>
    </div>`
  }

  private waiting(job: Job): TemplateResult {
    return html`<article class="waiting card stack">
      <div class="row wrap">
        <span class="chip warn">${icon('question')}${this.words.status.needs_input}</span>
        <button class="title clip grow" @click=${() => this.navigate({ view: 'jobs', job: job.id })}>
          ${titleOf(job)}
        </button>
        <span class="muted clip">${who(job)} · ${folderName(job.cwd)}</span>
      </div>
      <crew-question .job=${job}></crew-question>
    </article>`
  }

  private toolbar(known: Job[]): TemplateResult {
    const { jobs: words } = this.words
    const { filter } = this.search
    const workers = [...new Set(['', filter.worker, ...known.map((job) => job.worker)])].sort()
    const statuses = Object.keys(STATUS_FILTERS) as Filter['status'][]
    const step = (event: KeyboardEvent): unknown =>
      arrowThrough(event, this.renderRoot.querySelectorAll('.segments button'), ['ArrowLeft', 'ArrowRight'])
    return html`<form class="row wrap" role="search" @submit=${(event: Event) => event.preventDefault()}>
      <div class="search">
        ${icon('search')}
        <input
          type="search"
          aria-label=${words.search}
          placeholder=${words.search}
          aria-keyshortcuts="/"
          @input=${this.type}
          @keydown=${(event: KeyboardEvent) => event.key === 'ArrowDown' && this.focusJob()}
        />
      </div>
      <div class="segments" role="group" aria-label=${words.byStatus} @keydown=${step}>
        ${statuses.map((status) => html`<button type="button" aria-pressed=${status === filter.status} @click=${() => this.search.change({ status })}>${words.filters[status]}</button>`)}
      </div>
      <select
        aria-label=${words.byWorker}
        @change=${(event: Event) => this.search.change({ worker: (event.target as HTMLSelectElement).value })}
      >
        ${options(workers, filter.worker, (worker) => worker || words.allWorkers)}
      </select>
      <button type="button" class="button primary" aria-keyshortcuts="n" @click=${this.openForm}>
        ${icon('plus')}${this.words.form.title}
      </button>
    </form>`
  }

  private results(): Part {
    const { words, search } = this
    const { feed } = this.client
    if (!feed.isLoaded)
      return feed.connection === 'connecting'
        ? loading(words)
        : empty('alert', words.connection.noData, words.connection.noDataHint)
    const jobs = search.jobs()
    const error = failure(search.found.error, words)
    if (jobs.length > 0) {
      return html`<crew-job-rows .jobs=${jobs} .home=${this.server.value?.home}></crew-job-rows>${error}
        <button
          class="button more"
          ?hidden=${!search.hasMore}
          ?disabled=${search.found.isLoading}
          @click=${() => search.more()}
        >
          ${words.jobs.older}
        </button>`
    }
    if (error !== nothing) return error
    if (search.found.isLoading) return loading(words)
    return search.isFiltered
      ? empty(
          'search',
          words.jobs.noMatch,
          words.jobs.noMatchHint,
          html`<button class="button" @click=${this.clearFilter}>${words.jobs.clear}</button>`,
        )
      : empty('jobs', words.jobs.none, words.jobs.noneHint, html`<code>crew run "…"</code>`)
  }
}
