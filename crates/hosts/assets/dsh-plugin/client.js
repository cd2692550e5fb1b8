// The plugin in DSH's page. One throw from here would blank the page, so this only fetches the rest, which may fail.
window.__ModuleLoader__.load({
  id: 'dsh-crew-plugin',
  factory: require => ({
    inject: ['slots'],
    /** @param {import('./browser/index.js').Context} ctx */
    apply(ctx) {
      const load = async (attempt = 0) => {
        /** @type {typeof import('./browser/index.js') | undefined} */
        const module = await import(new URL(`_dsh/crew/browser/index.js?${attempt}`, document.baseURI).href).catch(() => undefined)
        if (module) return module.apply(ctx, require('react'))
        // A plugin that is added to a running DSH reaches the page before its routes are up.
        if (attempt === 5) throw new Error('its routes do not answer. `crew doctor` says why.')
        await new Promise(resolve => setTimeout(resolve, 250 * 2 ** attempt))
        await load(attempt + 1)
      }
      load().catch(error => console.error("crew's plugin did not load:", error))
    },
  }),
})
