// The look of plain elements, buttons and fields.

import { css } from 'lit'

export const controls = css`
  :host {
    display: block;
    min-width: 0;
  }
  :host([theme='light']) {
    color-scheme: light;
  }
  :host([theme='dark']) {
    color-scheme: dark;
  }
  :host([hidden]),
  [hidden] {
    display: none !important;
  }

  :host,
  *,
  ::before,
  ::after {
    box-sizing: border-box;
  }
  * {
    scrollbar-width: thin;
    scrollbar-color: color-mix(in srgb, var(--muted) 45%, transparent) transparent;
  }
  h1,
  h2,
  h3,
  p,
  pre,
  ul,
  dl,
  dd,
  figure {
    margin: 0;
  }
  h1 {
    font-size: 17px;
    font-weight: 600;
    line-height: 1.35;
  }
  h2 {
    font-size: 14px;
    font-weight: 600;
  }
  h3 {
    font-size: 13px;
    font-weight: 600;
  }
  a {
    color: var(--accent);
  }
  code,
  pre,
  .mono {
    font-family: var(--mono);
    font-size: 12px;
  }
  pre,
  .prose {
    white-space: pre-wrap;
    overflow-wrap: anywhere;
  }
  pre.block {
    padding: 8px 10px;
    max-height: 320px;
    overflow: auto;
    border-radius: 6px;
    background: var(--raised);
  }
  summary {
    cursor: pointer;
    list-style: none;
  }
  summary::-webkit-details-marker {
    display: none;
  }
  details[open] > summary > .icon.chevron {
    rotate: 90deg;
  }
  :focus-visible {
    outline: 2px solid var(--accent);
    outline-offset: 1px;
  }
  [tabindex='-1']:focus-visible:not(button) {
    outline: none;
  }

  button,
  input,
  select,
  textarea {
    font: inherit;
    color: inherit;
  }
  button {
    padding: 0;
    border: 0;
    background: none;
    text-align: inherit;
    cursor: pointer;
  }
  :disabled,
  [aria-disabled='true'] {
    opacity: 0.55;
    cursor: not-allowed;
  }
  [data-guarded]:not(:disabled) {
    opacity: 0.8;
    cursor: default;
  }
  .button,
  input:not([type='checkbox']),
  select,
  textarea {
    min-height: 30px;
    min-width: 0;
    padding: 4px 10px;
    border: 1px solid var(--border);
    border-radius: 6px;
    background: var(--surface);
  }
  :is(input:not([type='checkbox']), select, textarea):focus-visible {
    outline-offset: -1px;
  }
  select {
    padding-inline: 6px;
  }
  textarea {
    resize: none;
    field-sizing: content;
    max-height: 40vh;
  }
  ::placeholder {
    color: var(--muted);
    opacity: 0.85;
  }
  input[type='checkbox'] {
    flex: none;
    margin: 0;
    width: 15px;
    height: 15px;
    accent-color: var(--accent);
  }
  input[role='switch'] {
    appearance: none;
    width: 32px;
    height: 18px;
    border-radius: 9px;
    cursor: pointer;
    transition: background 0.12s;
    background: radial-gradient(circle, #fff 6.5px, transparent 7.5px) 0 / 18px no-repeat
      color-mix(in srgb, var(--muted) 55%, transparent);
  }
  input[role='switch']:checked {
    background-position: 100%;
    background-color: var(--accent);
  }
  .button {
    display: inline-flex;
    flex: none;
    align-items: center;
    justify-content: center;
    gap: 6px;
    font-weight: 500;
    white-space: nowrap;
  }
  .button:hover:enabled {
    background: var(--raised);
  }
  .button.primary {
    border-color: transparent;
    background: var(--accent);
    color: var(--on-accent);
  }
  .button.primary:hover:enabled {
    background: color-mix(in srgb, var(--accent) 88%, var(--text));
  }
  .button.danger {
    color: var(--bad);
  }
  .button.quiet {
    border-color: transparent;
    background: none;
    color: var(--muted);
  }
  .button.quiet:hover:enabled {
    color: var(--text);
  }
  .button.small {
    min-height: 26px;
    padding: 0 8px;
    font-size: 12px;
  }
  .button.square {
    width: 28px;
    min-height: 28px;
    padding: 0;
  }
  .link {
    color: var(--accent);
  }
  .link:hover {
    text-decoration: underline;
  }
  .field {
    display: grid;
    gap: 4px;
    align-content: start;
    min-width: 0;
  }
  .field > span:first-child {
    color: var(--muted);
    font-size: 12px;
    font-weight: 500;
  }
`
