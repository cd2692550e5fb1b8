// Reads a git-style unified patch.

export interface PatchLine {
  kind: 'hunk' | 'added' | 'removed' | 'same'
  text: string
  before?: number
  after?: number
}

export interface PatchFile {
  path: string
  status: 'added' | 'deleted' | 'modified'
  isBinary: boolean
  added: number
  removed: number
  lines: PatchLine[]
}

const ESCAPES: Record<string, string> = { t: '\t', n: '\n', r: '\r' }

/** Git puts an unusual path in quotes, with its bytes in octal. */
function unquote(path: string): string {
  if (!path.startsWith('"')) return path
  const bytes = (run: string): Uint8Array => Uint8Array.from(run.split('\\').slice(1), (octal) => parseInt(octal, 8))
  return path
    .slice(1, -1)
    .replace(/((?:\\[0-7]{3})+)|\\(.)/g, (_, run, letter) =>
      run ? new TextDecoder().decode(bytes(run)) : (ESCAPES[letter] ?? letter),
    )
}

/** `a/PATH b/PATH`. The two are equally long, unless the file was renamed, which a later line tells. */
function pathOf(names: string): string {
  return unquote(names.slice(Math.ceil(names.length / 2))).slice(2)
}

export function parsePatch(patch: string): PatchFile[] {
  const files: PatchFile[] = []
  let [before, after] = [0, 0]
  let renamedFrom = ''
  for (const line of patch.split('\n')) {
    if (line.startsWith('diff --git ')) {
      files.push({ path: pathOf(line.slice(11)), status: 'modified', isBinary: false, added: 0, removed: 0, lines: [] })
      continue
    }
    const file = files.at(-1)
    if (!file || !line) continue
    const hunk = /^@@ -(\d+)(?:,\d+)? \+(\d+)/.exec(line)
    const text = line.slice(1)
    if (hunk) {
      ;[before, after] = [Number(hunk[1]), Number(hunk[2])]
      file.lines.push({ kind: 'hunk', text: line })
    } else if (file.lines.length === 0) {
      if (line.startsWith('new file')) file.status = 'added'
      if (line.startsWith('deleted file')) file.status = 'deleted'
      if (line.startsWith('rename from ')) renamedFrom = unquote(line.slice(12))
      if (line.startsWith('rename to ')) file.path = `${renamedFrom} → ${unquote(line.slice(10))}`
      file.isBinary ||= line.startsWith('Binary files') || line === 'GIT binary patch'
    } else if (line.startsWith('+')) {
      file.added++
      file.lines.push({ kind: 'added', text, after: after++ })
    } else if (line.startsWith('-')) {
      file.removed++
      file.lines.push({ kind: 'removed', text, before: before++ })
    } else {
      file.lines.push(
        line.startsWith(' ') ? { kind: 'same', text, before: before++, after: after++ } : { kind: 'hunk', text: line },
      )
    }
  }
  return files
}
