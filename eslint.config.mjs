import js from '@eslint/js'
import { defineConfig, globalIgnores } from 'eslint/config'
import globals from 'globals'
import typescript from 'typescript-eslint'

export default defineConfig(
  globalIgnores(['target']),
  js.configs.recommended,
  typescript.configs.strict,
  { languageOptions: { globals: globals.node } },
  { files: ['**/dsh-plugin/client.js', '**/dsh-plugin/browser/**'], languageOptions: { globals: globals.browser } },
)
