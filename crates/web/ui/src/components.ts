// Defines every `crew-*` element, and exports what the page around them needs.

import './job/card.js'
import './jobs/jobs.js'
import './jobs/picker.js'
import './panes/panes.js'
import './settings/settings.js'

export { ClickGuard } from './base/click-guard.js'
export type { Place } from './base/element.js'
export { type Preference, Shell } from './shell.js'
