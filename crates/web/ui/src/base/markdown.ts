// An agent's Markdown. It goes from the lexer's tokens straight into templates, so none of it is ever parsed as HTML.

import { css, html, nothing, type TemplateResult } from 'lit'
import { Lexer, type MarkedToken, type Token, type Tokens, type TokensList } from 'marked'
import { visible } from './format.js'

/** Longer text stays plain. */
const MOST_CHARACTERS = 60_000
/** The lexer's time grows with the square of a paragraph's inline marks. Past this, a paragraph stays plain. */
const MOST_MARKS = 400
/** Each level of lists and quotes reads its text again. */
const DEEPEST = 16
const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', '#39': "'", nbsp: '\u00a0' }

class BoundedLexer extends Lexer {
  private depth = 0

  override blockTokens(source: string, tokens: Token[] = [], wasClipped?: boolean): TokensList {
    if (++this.depth > DEEPEST) throw new RangeError('The text is nested too deeply.')
    super.blockTokens(source, tokens, wasClipped)
    this.depth--
    return tokens as TokensList
  }

  override inlineTokens(source: string, tokens: Token[] = []): Token[] {
    if ((source.match(/[*_~`[<]/g)?.length ?? 0) <= MOST_MARKS) return super.inlineTokens(source, tokens)
    tokens.push({ type: 'text', raw: source, text: source })
    return tokens
  }
}

export function markdown(source: string): TemplateResult {
  const text = visible(source)
  try {
    if (text.length <= MOST_CHARACTERS)
      return html`<div class="markdown">${all(new BoundedLexer({ gfm: true, breaks: true }).lex(text))}</div>`
  } catch {
    // It is shown as it is.
  }
  return html`<div class="prose" .textContent=${text}></div>`
}

function all(tokens: Token[] = []): unknown[] {
  return tokens.map((token) => one(token as MarkedToken))
}

function one(token: MarkedToken): unknown {
  switch (token.type) {
    case 'paragraph':
      return html`<p>${all(token.tokens)}</p>`
    case 'heading':
      return html`<p role="heading" aria-level=${Math.min(token.depth + 2, 6)}>${all(token.tokens)}</p>`
    case 'text':
      return token.tokens
        ? all(token.tokens)
        : token.text.replace(/&(#?\w{2,4});/g, (whole, name) => ENTITIES[name] ?? whole)
    case 'escape':
      return token.text
    case 'strong':
      return html`<strong>${all(token.tokens)}</strong>`
    case 'em':
      return html`<em>${all(token.tokens)}</em>`
    case 'del':
      return html`<del>${all(token.tokens)}</del>`
    case 'codespan':
      return html`<code>${token.text}</code>`
    case 'code':
      return html`<pre>${token.text}</pre>`
    case 'blockquote':
      return html`<blockquote>${all(token.tokens)}</blockquote>`
    case 'list': {
      const items = token.items.map((item) => html`<li>${all(item.tokens)}</li>`)
      return token.ordered
        ? html`<ol start=${token.start || 1}>
            ${items}
          </ol>`
        : html`<ul>
            ${items}
          </ul>`
    }
    case 'checkbox':
      return token.checked ? '☑ ' : '☐ '
    case 'table':
      return table(token)
    case 'link':
      return link(token)
    case 'html':
      return token.block ? html`<p class="prose" .textContent=${token.raw.trimEnd()}></p>` : token.raw
    case 'br':
      return html`<br />`
    case 'hr':
      return html`<hr />`
    case 'space':
    case 'def':
      return nothing
    // Images too: fetching one would tell its server what the agent put in the address.
    default:
      return token.raw
  }
}

function link({ href, tokens }: Tokens.Link): TemplateResult {
  if (!/^https?:\/\//i.test(href)) return html`<span title=${href}>${all(tokens)}</span>`
  return html`<a href=${href} title=${href} target="_blank" rel="noopener noreferrer">${all(tokens)}</a>`
}

function table({ header, rows }: Tokens.Table): TemplateResult {
  return html`<table>
    <thead>
      <tr>
        ${header.map((cell) => html`<th class=${cell.align ?? ''}>${all(cell.tokens)}</th>`)}
      </tr>
    </thead>
    <tbody>
      ${rows.map(
        (row) =>
          html`<tr>
            ${row.map((cell) => html`<td class=${cell.align ?? ''}>${all(cell.tokens)}</td>`)}
          </tr>`,
      )}
    </tbody>
  </table>`
}

export const markdownStyles = css`
  .markdown {
    overflow-wrap: anywhere;
    line-height: 1.6;
  }
  .markdown :is(p, pre, ul, ol, table, blockquote, hr) {
    margin: 0;
  }
  .markdown :is(p, pre, ul, ol, table, blockquote, hr):not(:first-child) {
    margin-top: 8px;
  }
  .markdown [role='heading'] {
    font-weight: 600;
    font-size: 1.08em;
  }
  .markdown :is(ul, ol) {
    padding-left: 22px;
  }
  .markdown code {
    padding: 1px 4px;
    border-radius: 4px;
    background: var(--raised);
  }
  .markdown pre {
    padding: 10px 12px;
    border-radius: 6px;
    background: var(--raised);
    white-space: pre;
    overflow-x: auto;
  }
  .markdown blockquote {
    padding-left: 12px;
    border-left: 3px solid var(--border);
    color: var(--muted);
  }
  .markdown hr {
    border: 0;
    border-top: 1px solid var(--border);
  }
  .markdown table {
    display: block;
    overflow-x: auto;
    border-collapse: collapse;
    overflow-wrap: normal;
  }
  .markdown :is(th, td) {
    padding: 4px 10px;
    border: 1px solid var(--border);
    text-align: left;
  }
  .markdown :is(th, td).right {
    text-align: right;
  }
  .markdown :is(th, td).center {
    text-align: center;
  }
`
