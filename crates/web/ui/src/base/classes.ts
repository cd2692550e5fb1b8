// The classes that views are put together from: layout, tones, chips, notices and icons.

import { css } from 'lit'

export const classes = css`
  .row {
    display: flex;
    align-items: center;
    gap: 8px;
    min-width: 0;
  }
  .wrap {
    flex-wrap: wrap;
  }
  .stack {
    display: grid;
    grid-template-columns: minmax(0, 1fr);
    gap: 12px;
    align-content: start;
  }
  .grow {
    flex: 1;
    min-width: 0;
  }
  .clip {
    min-width: 0;
    overflow: hidden;
    text-overflow: ellipsis;
    white-space: nowrap;
  }
  .muted {
    color: var(--muted);
  }
  .number {
    font-variant-numeric: tabular-nums;
    white-space: nowrap;
  }
  .unseen {
    position: absolute;
    width: 1px;
    height: 1px;
    overflow: hidden;
    clip-path: inset(50%);
    white-space: nowrap;
  }
  .card {
    border: 1px solid var(--border);
    border-radius: 8px;
    background: var(--surface);
  }
  .good {
    --tone: var(--good);
  }
  .warn {
    --tone: var(--warn);
  }
  .bad {
    --tone: var(--bad);
  }
  .busy {
    --tone: var(--accent);
  }
  .plain {
    --tone: var(--muted);
  }
  .toned {
    color: var(--tone);
  }
  .chip {
    display: inline-flex;
    flex: none;
    align-items: center;
    gap: 4px;
    padding: 0 7px;
    border-radius: 10px;
    font-size: 11px;
    font-weight: 500;
    line-height: 20px;
    white-space: nowrap;
    color: var(--tone);
    background: color-mix(in srgb, var(--tone) 11%, transparent);
  }
  .light {
    flex: none;
    width: 8px;
    height: 8px;
    border-radius: 50%;
    background: var(--tone);
  }
  .notice {
    display: flex;
    gap: 8px;
    align-items: start;
    padding: 8px 10px;
    border-radius: 6px;
    background: color-mix(in srgb, var(--tone) 10%, transparent);
  }
  .notice > .icon {
    margin-top: 2px;
    color: var(--tone);
  }
  .empty {
    display: grid;
    justify-items: center;
    gap: 6px;
    padding: 56px 20px;
    text-align: center;
  }
  .empty > .icon {
    width: 28px;
    height: 28px;
    margin-bottom: 4px;
    color: var(--muted);
    stroke-width: 1.1;
  }
  .empty > p {
    max-width: 440px;
    color: var(--muted);
  }
  .empty > :is(button, code) {
    margin-top: 8px;
  }
  .empty > code {
    padding: 6px 14px;
    border-radius: 6px;
    background: var(--raised);
    font-size: 13px;
  }
  .icon {
    flex: none;
    width: 16px;
    height: 16px;
    fill: none;
    stroke: currentColor;
    stroke-width: 1.5;
    stroke-linecap: round;
    stroke-linejoin: round;
  }
  .chip .icon {
    width: 12px;
    height: 12px;
  }
  .mark,
  .spinner {
    display: inline-flex;
    flex: none;
  }
  .spinner {
    animation: spin 1s steps(12) infinite;
  }
  .loading {
    display: flex;
    justify-content: center;
    gap: 8px;
    padding: 40px;
    color: var(--muted);
    animation: appear 0.2s 0.2s both;
  }
  crew-lazy {
    display: block;
    content-visibility: auto;
  }
  @keyframes spin {
    to {
      rotate: 360deg;
    }
  }
  @keyframes appear {
    from {
      opacity: 0;
    }
  }
  @media (prefers-reduced-motion: reduce) {
    * {
      animation: none !important;
      transition: none !important;
    }
  }
  @media (forced-colors: active) {
    input[role='switch'] {
      appearance: auto;
    }
  }
`
