// Colours and fonts, set once on the outermost element. A page can set each `--crew-*` variable.

import { css } from 'lit'

export const palette = css`
  :host([data-outermost]) {
    --bg: var(--crew-bg, light-dark(#f7f7f9, #0f1013));
    --surface: var(--crew-surface, light-dark(#ffffff, #17181d));
    --raised: var(--crew-raised, light-dark(#f1f2f5, #202229));
    --text: var(--crew-text, light-dark(#1b1d24, #e6e7eb));
    --muted: var(--crew-muted, light-dark(#626775, #979caa));
    --border: var(--crew-border, light-dark(#e1e3e9, #2a2d36));
    --accent: var(--crew-accent, light-dark(#4f5bd5, #8f99ff));
    --on-accent: var(--crew-on-accent, light-dark(#ffffff, #10122b));
    --good: var(--crew-good, light-dark(#18794e, #4cc38a));
    --warn: var(--crew-warn, light-dark(#9a5b00, #f0b449));
    --bad: var(--crew-bad, light-dark(#c9302f, #ff7b7b));
    --mono: var(--crew-mono, ui-monospace, 'SF Mono', Menlo, Consolas, 'DejaVu Sans Mono', monospace);
    --shadow: 0 12px 32px light-dark(#1b1d2424, #00000099), 0 1px 3px #00000014;
    color: var(--text);
    font: 13px/1.5
      var(--crew-font, Inter, system-ui, -apple-system, 'Segoe UI', 'PingFang SC', 'Noto Sans CJK SC', sans-serif);
    text-align: start;
  }
`
