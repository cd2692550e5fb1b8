// The plain settings, and how each is edited.

import type { Access, Effort, Settings } from '../api.gen.js'
import type { Words } from '../words/en.js'

export const ACCESS_LEVELS: Access[] = ['read-only', 'workspace', 'full']
export const EFFORTS: Effort[] = ['off', 'low', 'medium', 'high', 'max']

export type Key = keyof Words['fields']
/** A list of words is a choice among them. */
export type Editor = 'switch' | 'number' | 'text' | 'list' | 'target' | 'failover' | string[]

export const FIELDS = {
  defaults: {
    enabled: 'switch',
    default_target: 'target',
    default_tier: ['flash', 'pro'],
    tier_policy: ['auto', 'flash-only', 'pro-only'],
    default_effort: EFFORTS,
    flash_provider: 'text',
    flash_model: 'text',
    pro_provider: 'text',
    pro_model: 'text',
    max_access: ACCESS_LEVELS,
    worktree_setup: 'text',
  },
  escalation: { escalate_on_failure: 'switch', escalation: 'list', failover: 'failover' },
  limits: {
    'limits.running': 'number',
    'limits.jobs_per_tree': 'number',
    'limits.tokens_per_tree': 'number',
    origin_depth_limit: 'number',
    default_timeout_seconds: 'number',
    question_timeout_seconds: 'number',
    stall_seconds: 'number',
    'limits.warm': 'number',
    warm_minutes: 'number',
    'limits.panes': 'number',
  },
  images: { vision_provider: 'list', vision_model: 'text', imagegen_provider: 'list' },
} satisfies Record<string, Partial<Record<Key, Editor>>>

export function valueAt(settings: Settings, key: string): unknown {
  return key
    .split('.')
    .reduce<unknown>((value, name) => (value as Record<string, unknown> | undefined)?.[name], settings)
}
