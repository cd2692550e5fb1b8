// Line icons on a 16-pixel grid.

import { html, type TemplateResult } from 'lit'

const ring = 'M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5Z'

const paths = {
  alert: `${ring}M8 5v3.5M8 11v.01`,
  back: 'M13 8H3m4-4L3 8l4 4',
  check: 'm3.5 8.5 3 3 6-7',
  chevron: 'm6.5 4.5 3.5 3.5-3.5 3.5',
  clock: `${ring}M8 4.5V8l2.25 1.5`,
  close: 'm4 4 8 8m0-8-8 8',
  done: `${ring}M5.5 8.25 7.25 10l3.25-3.75`,
  down: 'm4.5 6.5 3.5 3.5 3.5-3.5',
  expand: 'M9.5 2.5h4v4m0-4L9.25 6.75M6.5 13.5h-4v-4m0 4 4.25-4.25',
  failed: `${ring}M6 6l4 4m0-4-4 4`,
  file: 'M9 1.75H3.5v12.5h9v-9L9 1.75v3.5h3.5',
  flag: 'M3.5 14V2.5h9l-2 3 2 3h-9',
  folder: 'M1.75 3h4.25l1.5 2h6.75v8H1.75Z',
  ghost: 'M3 14V7a5 5 0 0 1 10 0v7l-2.5-1.75L8 14l-2.5-1.75ZM6.25 7v.5m3.5-.5v.5',
  jobs: 'M5.5 4h8m-8 4h8m-8 4h8M2.5 4h.01M2.5 8h.01M2.5 12h.01',
  lock: 'M3.5 7h9v7h-9Zm2 0V4.75a2.5 2.5 0 0 1 5 0V7',
  moon: 'M13.5 9.5A5.75 5.75 0 0 1 6.5 2.5a5.75 5.75 0 1 0 7 7Z',
  panes: 'M1.75 2.75h12.5v10.5H1.75ZM4.5 6l2 2-2 2m4 .25h3',
  plus: 'M8 3v10M3 8h10',
  question: `${ring}M6.25 6.25A1.75 1.75 0 1 1 8 8v.75M8 11.25v.01`,
  search: 'M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9Zm3.25 7.75 3.5 3.5',
  settings: 'M2 4.5h6m3.5 0H14M2 11.5h2.5m3.5 0h6M8 2.75h3.5v3.5H8Zm-3.5 7H8v3.5H4.5Z',
  spinner: 'M14.25 8A6.25 6.25 0 1 1 8 1.75',
  stopped: `${ring}M3.75 12.25l8.5-8.5`,
  sun: 'M8 5.25a2.75 2.75 0 1 0 0 5.5 2.75 2.75 0 0 0 0-5.5ZM8 1.5v1m0 11v1M1.5 8h1m11 0h1M3.4 3.4l.7.7m7.8 7.8.7.7m0-9.2-.7.7m-7.8 7.8-.7.7',
  system: 'M1.75 2.75h12.5v8H1.75ZM5.5 13.5h5M8 10.75v2.75',
}

export type Icon = keyof typeof paths

export function icon(name: Icon): TemplateResult {
  const picture = html`<svg class="icon ${name === 'chevron' ? name : ''}" viewBox="0 0 16 16" aria-hidden="true">
    <path d=${paths[name]} />
  </svg>`
  // A browser turns an HTML element on its compositor, and would paint an SVG one anew in each frame.
  return name === 'spinner' ? html`<span class="spinner">${picture}</span>` : picture
}
