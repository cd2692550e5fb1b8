// Events as the entries of a transcript: pieces of text joined, and each tool call with its result.

import type { Event } from '../api.gen.js'

type Of<Type extends Event['type']> = Extract<Event, { type: Type }>

export interface Speech {
  kind: 'text' | 'thought'
  text: string
}
export interface Tool {
  kind: 'tool'
  call: Of<'tool_call'>
  result?: Of<'tool_result'>
}
export type Entry = Speech | Tool | { kind: 'remark'; event: Event }

/** These show in the job's facts and its receipt. */
const UNSAID = new Set<string>(['prepared', 'confined', 'started', 'step', 'usage', 'attached', 'settled', 'unknown'])
const TELLING_ARGUMENTS = [
  'command',
  'cmd',
  'file_path',
  'path',
  'target_file',
  'pattern',
  'query',
  'url',
  'description',
]

export class Entries {
  readonly list: Entry[] = []
  /** The number of the last event taken. */
  seq = 0
  /** The calls that may still get a result. */
  private readonly running = new Map<string, Tool>()
  private speech?: Speech
  private hasSpoken = false

  isRunning(tool: Tool): boolean {
    return this.running.get(tool.call.id) === tool
  }

  add(event: Event): void {
    if (event.seq <= this.seq) return
    this.seq = event.seq
    if (event.type === 'text' || event.type === 'thought') return this.say(event.type, event.text)
    if (event.type !== 'usage' && event.type !== 'started') this.speech = undefined

    if (event.type === 'tool_call') {
      const tool: Tool = { kind: 'tool', call: event }
      this.running.set(event.id, tool)
      this.list.push(tool)
    } else if (event.type === 'tool_result') {
      const tool = this.running.get(event.id)
      if (tool) tool.result = event
      this.running.delete(event.id)
    } else if (!UNSAID.has(event.type)) {
      if (event.type === 'ended') this.end(event)
      this.list.push({ kind: 'remark', event })
    }
  }

  private say(kind: Speech['kind'], text: string): void {
    this.hasSpoken ||= kind === 'text'
    if (this.speech?.kind === kind) this.speech.text += text
    else this.list.push((this.speech = { kind, text }))
  }

  /** Some workers stream nothing, and give only their answer. */
  private end({ answer }: Of<'ended'>): void {
    if (answer && !this.hasSpoken) this.list.push({ kind: 'text', text: answer })
    this.hasSpoken = false
    this.running.clear()
  }
}

/** A call's input as the argument that says most about it, and in full. */
export function readInput(input: string): { gist: string; full: string } {
  try {
    const parsed = JSON.parse(input) ?? {}
    if (typeof parsed !== 'object') return { gist: input, full: input }
    const lines = Object.entries(parsed).map(
      ([name, value]) => `${name}: ${typeof value === 'string' ? value : JSON.stringify(value)}`,
    )
    const gist = TELLING_ARGUMENTS.map((name) => parsed[name]).find((value) => typeof value === 'string')
    return { gist: gist ?? lines.join(', '), full: lines.join('\n') }
  } catch {
    return { gist: input, full: input }
  }
}
