// Says, over a view, that what it shows may be out of date.

import { css, html, nothing, type TemplateResult } from 'lit'
import { followFeed } from './controllers.js'
import { CrewElement, element } from './element.js'
import { icon } from './icons.js'
import { sentence } from './parts.js'

@element('crew-connection')
export class ConnectionNotice extends CrewElement {
  static override styles = [
    CrewElement.styles,
    css`
      /* It takes no room, so that no button moves under the pointer. */
      :host {
        position: sticky;
        top: 0;
        z-index: 5;
        height: 0;
        flex: none;
      }
      .card {
        position: absolute;
        top: 8px;
        left: 50%;
        translate: -50%;
        width: max-content;
        max-width: 94%;
        padding: 6px 12px;
        border-color: var(--warn);
        border-radius: 18px;
        box-shadow: var(--shadow);
      }
    `,
  ]

  constructor() {
    super()
    followFeed(this, (feed) => [feed.connection, feed.refusal])
  }

  protected override render(): TemplateResult {
    const { feed } = this.client
    const { words } = this
    const text =
      feed.connection === 'loggedOut' ? words.connection.loggedOut : (feed.refusal ?? words.connection.offline)
    const isLost = feed.connection === 'offline' || feed.connection === 'loggedOut'
    return html`<div role="status">
      ${
        isLost
          ? html`<div class="card row warn">
              <span class="mark toned">${icon('alert')}</span><span>${sentence(text)}</span>
              <button class="link number" @click=${() => feed.wake()}>${words.retry}</button>
            </div>`
          : nothing
      }
    </div>`
  }
}
