// Small pieces that many views show, and the handling that their forms share.

import { html, nothing, type TemplateResult } from 'lit'
import { CallError } from '../api/client.js'
import type { Words } from '../words/en.js'
import { explain, type Resource } from './controllers.js'
import { visible } from './format.js'
import { icon, type Icon } from './icons.js'

export type Tone = 'good' | 'warn' | 'bad' | 'busy' | 'plain'
export type Part = TemplateResult | typeof nothing

/** One of crew's own messages, which put commands and names between backticks. */
export function sentence(text: string): unknown[] {
  return visible(text)
    .split(/`([^`]+)`/)
    .map((piece, place) => (place % 2 === 1 ? html`<code>${piece}</code>` : piece))
}

export function notice(tone: Tone, text: string, extra: Part = nothing): TemplateResult {
  return html`<div class="notice ${tone}" role=${tone === 'bad' ? 'alert' : 'status'}>
    ${icon(tone === 'good' ? 'done' : 'alert')}<span class="grow prose">${sentence(text)}</span>${extra}
  </div>`
}

export function failure(error: unknown, words: Words, extra?: Part): Part {
  if (error === undefined) return nothing
  const message = explain(error, words)
  const conflicts = (error instanceof CallError && error.refusal?.conflicts) || []
  return notice('bad', [message, ...conflicts.filter((path) => !message.includes(path))].join('\n'), extra)
}

export function loading(words: Words): TemplateResult {
  return html`<div class="loading" role="status">${icon('spinner')}${words.loading}</div>`
}

export function empty(picture: Icon, title: string, hint: string, extra: Part = nothing): TemplateResult {
  return html`<div class="empty">
    ${icon(picture)}
    <h2>${title}</h2>
    <p>${hint}</p>
    ${extra}
  </div>`
}

/** A resource's value, or that it is on its way, or why it is not. */
export function loaded<Value>(resource: Resource<Value>, words: Words, show: (value: Value) => unknown): unknown {
  const retry = html`<button class="link" @click=${() => resource.reload()}>${words.retry}</button>`
  const absent = resource.error === undefined ? loading(words) : nothing
  return html`${failure(resource.error, words, retry)}${resource.value === undefined ? absent : show(resource.value)}`
}

export function options(
  values: readonly string[],
  chosen?: string,
  label = (value: string) => value,
): TemplateResult[] {
  return values.map((value) => html`<option value=${value} .selected=${value === chosen}>${label(value)}</option>`)
}

/** A `submit` listener that gets the form's fields by name, trimmed. */
export function onSubmit(
  handle: (field: (name: string) => string, form: HTMLFormElement) => unknown,
): (event: Event) => void {
  return (event) => {
    event.preventDefault()
    const form = event.currentTarget as HTMLFormElement
    const fields = new FormData(form)
    handle((name) => String(fields.get(name) ?? '').trim(), form)
  }
}

/** Ctrl-Enter or Cmd-Enter sends a text area's form. */
export function submitOnChord(event: KeyboardEvent): void {
  if (event.key !== 'Enter' || !(event.ctrlKey || event.metaKey) || event.isComposing) return
  event.preventDefault()
  ;(event.target as HTMLTextAreaElement).form?.requestSubmit()
}

/** Moves the focus along `items` with two arrow keys, and gives the item that took it. */
export function arrowThrough(
  event: KeyboardEvent,
  items: Iterable<HTMLElement>,
  [back, forth] = ['ArrowUp', 'ArrowDown'],
): HTMLElement | undefined {
  if (event.key !== back && event.key !== forth) return undefined
  const all = [...items]
  const next = all[all.indexOf(event.target as HTMLElement) + (event.key === forth ? 1 : -1)]
  event.preventDefault()
  next?.focus()
  return next
}
