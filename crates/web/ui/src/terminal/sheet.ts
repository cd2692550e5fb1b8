// Stands in for `<style>` inside xterm.js (see bundle.mjs). The content security policy allows adopted sheets only.

class Sheet extends HTMLElement {
  private readonly sheet = new CSSStyleSheet()
  private root?: DocumentOrShadowRoot

  override set textContent(rules: string) {
    this.sheet.replaceSync(rules)
  }

  connectedCallback(): void {
    this.root = this.getRootNode() as ShadowRoot
    this.root.adoptedStyleSheets.push(this.sheet)
  }

  disconnectedCallback(): void {
    if (this.root) this.root.adoptedStyleSheets = this.root.adoptedStyleSheets.filter((sheet) => sheet !== this.sheet)
  }
}

export function addSheet(parent: HTMLElement, rules: string): void {
  if (!customElements.get('crew-sheet')) customElements.define('crew-sheet', Sheet)
  parent.append(Object.assign(document.createElement('crew-sheet'), { textContent: rules }))
}
