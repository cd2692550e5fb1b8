# The pinned executable packs dsh-host-directory-picker where its Web UI cannot import it, and then shows no page at all.
# The expression redirects that one import and leaves the row switched on.
- id: workspace-controller
  disabled: !!js >-
    (globalThis.crewImports ??= process.getBuiltinModule('node:module').registerHooks({ resolve: (name, context, next) =>
      next(name, name === '@deepseek-ai/dsh-host-directory-picker' ? { ...context, parentURL:
      'file:///snapshot/node/node_modules/@deepseek-ai/dsh/node_modules/@deepseek-ai/dsh-host-directory-picker-browse/lib/index.js' } : context) }), false)
# This plugin lacks a library in this executable.
- id: office-to-pdf
  disabled: true
# The preview notice counts as read.
- id: ui-settings-general
  config: { welcomeNoticeVersion: '2026-09-28.1' }
