// What the parts of the settings page share.

import { css, type CSSResultGroup } from 'lit'
import { property } from 'lit/decorators.js'
import type { Results } from '../api.gen.js'
import { CrewElement } from '../base/element.js'

export type Report = Results['settings']

export const itemStyles = css`
  .item {
    display: flex;
    flex-wrap: wrap;
    align-items: center;
    gap: 8px 12px;
    padding: 10px 14px;
  }
  .card > * + * {
    border-top: 1px solid var(--border);
  }
  .about {
    flex: 1 1 200px;
    min-width: 0;
    overflow-wrap: anywhere;
  }
  .about > :first-child {
    font-weight: 500;
  }
  .about > p {
    color: var(--muted);
    font-size: 12px;
  }
  .item > .notice {
    flex-basis: 100%;
  }
  .card > .notice {
    margin: 10px 14px;
    border: 0;
  }
`

export class SettingsPart extends CrewElement {
  static override styles: CSSResultGroup = [CrewElement.styles, itemStyles]

  @property({ attribute: false }) report!: Report

  /** Passes the settings that a change answered with up to the page, which hands them to every part. */
  protected async save(change: Promise<Report>): Promise<void> {
    this.dispatchEvent(new CustomEvent('crew-settings-saved', { detail: await change, bubbles: true, composed: true }))
  }
}
