// Numbers, times, paths and untrusted text as people read them.

/** `606`, `21.7k` or `3.2M`: cut, not rounded, as on the command line. */
export function count(number: number): string {
  const [unit, size] = number >= 1e9 ? ['B', 1e9] : number >= 1e6 ? ['M', 1e6] : number >= 1e3 ? ['k', 1e3] : ['', 1]
  return `${Math.floor((number * 10) / size) / 10}${unit}`
}

/** `45s`, `2m 14s` or `3h 05m`. */
export function duration(milliseconds: number): string {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000))
  const pair = (large: string, small: string, total: number): string =>
    `${Math.floor(total / 60)}${large} ${String(total % 60).padStart(2, '0')}${small}`
  if (seconds < 60) return `${seconds}s`
  return seconds < 3600 ? pair('m', 's', seconds) : pair('h', 'm', Math.floor(seconds / 60))
}

const dateFormats = new Map<string, Intl.DateTimeFormat>()

/** The time of day for today, and otherwise the date. */
export function moment(timestamp: string, language: string): string {
  const date = new Date(timestamp)
  const isToday = date.toDateString() === new Date().toDateString()
  const key = `${language} ${isToday}`
  const parts: Intl.DateTimeFormatOptions = isToday
    ? { timeStyle: 'short', hourCycle: 'h23' }
    : { month: 'short', day: 'numeric' }
  const format = dateFormats.get(key) ?? new Intl.DateTimeFormat(language, parts)
  dateFormats.set(key, format)
  return format.format(date)
}

export function folderName(path: string): string {
  return visible(path.split(/[\\/]/).findLast(Boolean) ?? path)
}

export function shortPath(path: string, home?: string): string {
  const isInHome = home && path.startsWith(home) && /^([\\/]|$)/.test(path.slice(home.length))
  return visible(isInHome ? `~${path.slice(home.length)}` : path)
}

/** Marks the characters that would hide or reorder text, so that a command or a diff reads as what it is. */
export function visible(text: string): string {
  return text.replace(/[^\P{Cc}\t\n\r]|[\u202a-\u202e\u2066-\u2069]/gu, '\ufffd')
}

/** A program's output without its colour codes. */
export function plainOutput(text: string): string {
  // eslint-disable-next-line no-control-regex -- the codes begin with an escape
  return visible(text.replace(/\x1b\[[0-9;]*[mK]/g, ''))
}

/** The entries of a list that a person typed with commas between them. */
export function splitList(text: string): string[] {
  return text
    .split(/[,，\n]/)
    .map((entry) => entry.trim())
    .filter(Boolean)
}
