// bundle.mjs loads this file as text.
declare module '@xterm/xterm/css/xterm.css' {
  const rules: string
  export default rules
}
