// `node bundle.mjs FOLDER` writes the dashboard's files into FOLDER.

import { cp, readFile } from 'node:fs/promises'
import { resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'

const [folder] = process.argv.slice(2)
if (!folder) throw new Error('Name the folder to write to: node bundle.mjs FOLDER')
const here = fileURLToPath(new URL('.', import.meta.url))

/**
 * xterm.js styles itself with `<style>` elements and `style` attributes, which the content security policy forbids.
 * It gets the object model's equivalents: see `src/terminal/sheet.ts`.
 * @type {import('esbuild').Plugin}
 */
const strictXterm = {
  name: 'strict-xterm',
  setup(bundler) {
    bundler.onLoad({ filter: /xterm\.css$/ }, async ({ path }) => ({ contents: await readFile(path), loader: 'text' }))
    bundler.onLoad({ filter: /xterm\.mjs$/ }, async ({ path }) => {
      const contents = (await readFile(path, 'utf8'))
        .replaceAll('createElement("style")', 'createElement("crew-sheet")')
        .replace(
          /\.setAttribute\("style",`\$\{\w+\.getAttribute\("style"\)\|\|""\}(\$\{\w+\};)`\)/,
          '.style.cssText+=`$1`',
        )
      if (contents.includes('setAttribute("style"'))
        throw new Error('xterm.js sets styles in a new way. Update bundle.mjs.')
      return { contents }
    })
  },
}

await build({
  absWorkingDir: here,
  entryPoints: ['src/app.ts', 'src/app.css', 'src/components.ts', 'src/terminal.ts'],
  outdir: resolve(folder),
  // These stay files of their own, which the browser loads from beside the one that imports them.
  external: ['./components.js', './terminal.js'],
  plugins: [strictXterm],
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2022',
  charset: 'utf8',
  logLevel: 'warning',
})
await cp(resolve(here, 'static'), folder, { recursive: true })
