// A terminal screen. It is a bundle of its own, loaded when the first pane is shown.

import { FitAddon } from '@xterm/addon-fit'
import { Unicode11Addon } from '@xterm/addon-unicode11'
import { Terminal } from '@xterm/xterm'
import xtermRules from '@xterm/xterm/css/xterm.css'
import type { Size } from './api.gen.js'
import { addSheet } from './terminal/sheet.js'

const FULL_RESET = '\x1bc'

/** Dark in both themes: a pane tells its program that the background is dark, whoever is watching. */
const THEME = {
  background: '#101116',
  foreground: '#dfe1e7',
  cursor: '#dfe1e7',
  selectionBackground: '#8f99ff55',
  black: '#2a2d36',
  red: '#f47272',
  green: '#5fce94',
  yellow: '#e9bb5c',
  blue: '#7ba4ff',
  magenta: '#cf92f2',
  cyan: '#5cc8d7',
  brightBlack: '#7c8190',
}

export interface ScreenOptions {
  label: string
  type(text: string): void
  /** The person wants the keyboard back. */
  leave(): void
}

export class Screen {
  private readonly terminal: Terminal
  private readonly fit = new FitAddon()

  constructor(
    private readonly parent: HTMLElement,
    { label, type, leave }: ScreenOptions,
  ) {
    addSheet(parent, xtermRules)
    this.terminal = new Terminal({
      allowProposedApi: true,
      fontFamily: getComputedStyle(parent).fontFamily,
      fontSize: 12,
      lineHeight: 1.1,
      scrollback: 5000,
      theme: THEME,
    })
    this.terminal.loadAddon(this.fit)
    this.terminal.loadAddon(new Unicode11Addon())
    this.terminal.unicode.activeVersion = '11'
    this.terminal.open(parent)
    this.terminal.textarea?.setAttribute('aria-label', label)
    this.terminal.onData(type)
    // Returning false leaves the key to the browser.
    this.terminal.attachCustomKeyEventHandler((event) => {
      const isLeaving = event.shiftKey && event.key === 'Escape'
      if (isLeaving && event.type === 'keydown') leave()
      return !isLeaving && !(event.ctrlKey && event.key === 'c' && this.terminal.hasSelection())
    })
  }

  /** The size that would fill the parent, unless that is hidden. */
  get room(): Size | undefined {
    const size = this.parent.clientWidth > 0 ? this.fit.proposeDimensions() : undefined
    return size && size.cols > 1 && size.rows > 1 ? size : undefined
  }

  /** Empties the scrollback too, which the first frame of a connection brings anew. */
  reset(): void {
    this.terminal.write(FULL_RESET)
  }

  show(text: string, size?: Size | null): void {
    // Writes are queued, and the new size must not reach those that are still waiting. NUL draws nothing.
    if (size) this.terminal.write('\0', () => this.terminal.resize(size.cols, size.rows))
    this.terminal.write(text)
  }

  focus(): void {
    this.terminal.focus()
  }

  dispose(): void {
    this.terminal.dispose()
    this.parent.replaceChildren()
  }
}
