#!/usr/bin/env node
// Runs the binary that npm chose for this system. Where it can, it leaves a link to that in its own place, so that
// Node starts only once. An install script could do the same, but many people turn those off.

import { spawnSync } from 'node:child_process'
import { lstatSync, renameSync, symlinkSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, relative } from 'node:path'
import { fileURLToPath } from 'node:url'

const own = fileURLToPath(import.meta.url)
const name = `dsh-crew-${process.platform}-${process.arch}`

/** @returns {string} */
function findBinary() {
  try {
    return createRequire(own).resolve(`${name}/${process.platform === 'win32' ? 'crew.exe' : 'crew'}`)
  } catch {
    console.error(`crew: the package ${name} is missing. Install dsh-crew with its optional dependencies, or build it from source.`)
    process.exit(1)
  }
}

const binary = findBinary()
try {
  // A shim, as on Windows or with pnpm, would go on giving this file to Node.
  if (lstatSync(process.argv[1]).isSymbolicLink()) {
    symlinkSync(relative(dirname(own), binary), `${own}.${process.pid}`)
    renameSync(`${own}.${process.pid}`, own)
  }
} catch {
  // The folder is another user's.
}

// Ctrl-C reaches the binary too, and is its to act on.
process.on('SIGINT', () => {})
const { error, signal, status } = spawnSync(binary, process.argv.slice(2), { stdio: 'inherit' })
if (error) console.error(`crew: ${error.message}`)
if (signal) process.removeAllListeners('SIGINT').kill(process.pid, signal)
process.exitCode = status ?? 1
