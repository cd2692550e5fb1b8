// Applies crew's sandbox policy to a job's session, in a DSH process that also serves other sessions. Commands start
// through crew's launcher. File tools run inside DSH, so each access is checked against the rules that crew sent.
//
// The driver carries a copy of this file, so it imports no other.
import { constants } from 'node:fs'
import { mkdir, open, readlink } from 'node:fs/promises'
import { basename, dirname, join, resolve, sep } from 'node:path'

/**
 * @typedef {import('./index.js').Context} Context
 * @typedef {'hidden' | 'read_only' | 'writable'} PathAccess
 * @typedef {{ launcher: string[], rules: [string, PathAccess][], withheldVariables: string[], allowedVariables: string[] }} JobSandbox
 * @typedef {{ mode: string, sandbox: JobSandbox | null }} Job
 * @typedef {{ mode: string, sessionId?: string }} DshPolicy
 * @typedef {{ targetKey: string, displayPath: string }} Target
 * @typedef {(sessionId?: string) => Job | undefined} FindJob Without an id, the job of the agent whose turn is running.
 * @typedef {(this: any, original: (...args: any[]) => any, ...args: any[]) => any} Interceptor
 */

/** An open descriptor keeps its file when a command replaces part of the path with a symlink. */
const DESCRIPTORS = process.platform === 'linux' ? '/proc/self/fd' : undefined
const RIPGREP = /(^|[-\\/])rg(\.exe)?$/

/** Throws if this release of DSH lacks a service. @param {Context} ctx @param {(sessionId: string | undefined) => Job | undefined} getJob */
export function enforceSandbox(ctx, getJob) {
  const agents = ctx.get('agents')
  if (typeof agents.currentInitiator !== 'function') throw new Error('DSH does not report which agent makes a call')
  /** @type {FindJob} */
  const findJob = sessionId => getJob(sessionId ?? agents.currentInitiator()?.session.header.id)
  confineCommands(ctx, findJob)
  confineReads(ctx, findJob)
  confineWrites(ctx, findJob)
}

/**
 * Replaces a method on the class that defines it, until the plugin is unloaded.
 * @param {Context} ctx @param {string} service @param {string} method @param {Interceptor} interceptor
 */
function intercept(ctx, service, method, interceptor) {
  let prototype = Object.getPrototypeOf(ctx.get(service))
  while (!Object.hasOwn(prototype, method)) prototype = Object.getPrototypeOf(prototype)
  const original = prototype[method]
  prototype[method] = function (/** @type {unknown[]} */ ...args) {
    return interceptor.call(this, original.bind(this), ...args)
  }
  ctx.effect(() => () => (prototype[method] = original))
}

/** File names ignore case by default on macOS and Windows. @param {string} path */
function foldCase(path) {
  return process.platform === 'linux' ? path : path.toLowerCase()
}

/** The deepest rule above the real path applies. @param {JobSandbox} sandbox @param {string} path @returns {PathAccess} */
function getAccess({ rules }, path) {
  const matches = rules.filter(([root]) => foldCase(path + sep).startsWith(foldCase(root + sep)))
  return matches.toSorted(([left], [right]) => right.length - left.length)[0]?.[1] ?? 'read_only'
}

/** @param {string} path */
function createHiddenError(path) {
  return Object.assign(new Error(`cannot read "${path}": Permission denied by crew's sandbox`), { code: 'FS_PERMISSION_DENIED' })
}

/** @param {Context} ctx @param {FindJob} findJob */
function confineCommands(ctx, findJob) {
  intercept(ctx, 'sandbox', 'confine', (confine, /** @type {string[]} */ argv, /** @type {DshPolicy} */ policy, signal) => {
    const job = findJob(policy.sessionId)
    // Another mode is the user's choice, for one approved step or for the session.
    if (!job?.sandbox?.launcher.length || policy.mode !== job.mode) return confine(argv, policy, signal)
    return {
      argv: [...job.sandbox.launcher, ...argv],
      enforcement: 'full',
      denialSignatures: ['read-only file system', 'permission denied', 'operation not permitted'],
      runnerFailureRules: [{ fatalSignatures: ['cannot start the sandbox: ', 'bwrap: '] }],
    }
  })
  intercept(ctx, 'subprocess', 'spawn', (spawn, /** @type {{ argv: string[], cwd: string, env?: object }} */ spec) => {
    const sandbox = findJob()?.sandbox
    if (!sandbox) return spawn(spec)
    if (!RIPGREP.test(spec.argv[0])) return spawn({ ...spec, env: { ...createVariableOverrides(sandbox), ...spec.env } })
    // DSH starts its search tool outside its own sandbox.
    if (sandbox.launcher.length === 0) checkSearchRoot(sandbox, resolve(spec.cwd, spec.argv.at(-2) === '--' ? (spec.argv.at(-1) ?? '') : ''))
    return spawn({ ...spec, argv: [...sandbox.launcher, ...spec.argv] })
  })
}

/**
 * DSH removes every variable that looks like a key from a command's environment, so the allowed ones are added again.
 * Without a launcher, the withheld ones have to be removed here.
 * @param {JobSandbox} sandbox
 */
function createVariableOverrides({ launcher, allowedVariables, withheldVariables }) {
  const pattern = new RegExp(`^(${allowedVariables.map(name => name.replace(/\*$/, '.*')).join('|')})$`, 'i')
  const allowed = Object.entries(process.env).filter(([name]) => pattern.test(name) && !name.startsWith('DSH_'))
  return Object.fromEntries([...allowed, ...(launcher.length === 0 ? withheldVariables : []).map(name => [name, undefined])])
}

/** @param {JobSandbox} sandbox @param {string} root */
function checkSearchRoot(sandbox, root) {
  const containsHiddenPath = sandbox.rules.some(([path, access]) => access === 'hidden' && path.startsWith(join(root, sep)))
  if (containsHiddenPath || getAccess(sandbox, root) === 'hidden') throw createHiddenError(root)
}

/**
 * Opens `path`, and returns its real path and a path that stays bound to the opened file.
 * @param {string} path @returns {Promise<{ realPath: string, boundPath: string, close(): Promise<void> }>}
 */
async function bindPath(path) {
  if (!DESCRIPTORS) return { realPath: path, boundPath: path, close: async () => {} }
  const handle = await open(path, constants.O_RDONLY | constants.O_NONBLOCK)
  const boundPath = `${DESCRIPTORS}/${handle.fd}`
  return { realPath: await readlink(boundPath), boundPath, close: () => handle.close() }
}

/** @param {JobSandbox} sandbox @param {Target} target */
async function bindReadableTarget(sandbox, target) {
  if (getAccess(sandbox, target.targetKey) === 'hidden') throw createHiddenError(target.displayPath)
  const { realPath, boundPath, close } = await bindPath(target.targetKey)
  if (getAccess(sandbox, realPath) !== 'hidden') return { boundTarget: { ...target, targetKey: boundPath }, close }
  await close()
  throw createHiddenError(target.displayPath)
}

/** @param {Context} ctx @param {FindJob} findJob */
function confineReads(ctx, findJob) {
  for (const method of ['readText', 'readBytes', 'readByteRange'].filter(name => name in ctx.get('fs'))) {
    intercept(ctx, 'fs', method, async (read, /** @type {Target} */ target, ...rest) => {
      const sandbox = findJob()?.sandbox
      if (!sandbox) return read(target, ...rest)
      const { boundTarget, close } = await bindReadableTarget(sandbox, target)
      return read(boundTarget, ...rest).finally(close)
    })
  }
  intercept(ctx, 'fs', 'streamText', async (stream, /** @type {Target} */ target, signal) => {
    const sandbox = findJob()?.sandbox
    if (!sandbox) return stream(target, signal)
    return (async function* () {
      const { boundTarget, close } = await bindReadableTarget(sandbox, target)
      try {
        yield* await stream(boundTarget, signal)
      } finally {
        await close()
      }
    })()
  })
  intercept(ctx, 'fs', 'listDir', async (list, /** @type {Target} */ target, signal) => {
    const sandbox = findJob()?.sandbox
    if (sandbox && getAccess(sandbox, target.targetKey) === 'hidden') throw createHiddenError(target.displayPath)
    return list(target, signal)
  })
}

/** @param {Context} ctx @param {FindJob} findJob */
function confineWrites(ctx, findJob) {
  for (const method of ['writeText', 'editText']) {
    intercept(ctx, 'fs', method, async (write, /** @type {Target} */ target, change, expected, signal, /** @type {DshPolicy | undefined} */ policy) => {
      const job = findJob(policy?.sessionId)
      const sandbox = job?.sandbox
      if (!sandbox || (policy && policy.mode !== job.mode)) return write(target, change, expected, signal, policy)
      // DSH's own denial tells the model how to ask for approval.
      const deny = () => write(target, change, expected, signal, { ...policy, mode: 'read-only' })
      if (getAccess(sandbox, target.targetKey) !== 'writable') return deny()
      const [directory, name] = [dirname(target.targetKey), basename(target.targetKey)]
      await mkdir(directory, { recursive: true })
      const { realPath, boundPath, close } = await bindPath(directory)
      const boundTarget = { ...target, targetKey: join(boundPath, name) }
      const isWritable = getAccess(sandbox, join(realPath, name)) === 'writable'
      return (isWritable ? write(boundTarget, change, expected, signal, { ...policy, mode: 'danger-full-access' }) : deny()).finally(close)
    })
  }
}
