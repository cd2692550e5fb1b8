// Generated from the source. To update it, run `CREW_REGENERATE=1 cargo xtask test are_current`.

/**
 * A group of tools that every vendor has under names of its own. Reading is never taken away.
 */
export type Ability = "edit" | "shell" | "web" | "subagents";

/**
 * How far a job may write, narrowest first.
 */
export type Access = "read-only" | "workspace" | "full";

export type Answer = "approve" | "deny" | { "text": string };

/**
 * Who may say yes to a question. Any caller may say no.
 */
export type Answerer = "caller" | "person";

export type Applied = { changes: Array<Change>,
/**
 * The ref that keeps the worker's commits, if it made any.
 */
commits: string | null, note?: string | null, };

/**
 * When a worker is started to ask it about itself.
 */
export type Ask = "never" | "unless_cached" | "always";

export type Attempt = { worker: string, model: string | null, status: Status, error_kind: ErrorKind | null, };

/**
 * The body of `POST /api/call`.
 */
export type Call = { "call": "status" } | { "call": "search" } & Search | { "call": "show", job: string, } | { "call": "dispatch", request_id: string, dispatch: Partial<Dispatch>, } | { "call": "cancel", job: string, } | { "call": "message", job: string, text: string,
/**
 * The question that the words are meant for, and for no later one.
 */
reply_to?: string, } | { "call": "answer", job: string, question: string, answer: Answer, } | { "call": "diff", job: string, } | { "call": "settle", job: string, settlement: Settlement, } | { "call": "usage", days: number,
/**
 * East of UTC.
 */
offset_minutes: number, } | { "call": "workers", only?: string, ask: Ask, } | { "call": "test_worker", worker: string, } | { "call": "panes" } | { "call": "seat", request_id: string, worker: string, cwd?: string,
/**
 * The host session that the pane is to belong to.
 */
session?: string, } | { "call": "dismiss", pane: string, } | { "call": "broadcast", request_id: string, panes: Array<string>, message: string, } | { "call": "settings" } | { "call": "configure",
/**
 * By dotted key. `null` puts one back to its default.
 */
changes: { [key in string]: JsonValue }, } | { "call": "set_key", name: string,
/**
 * An empty one removes the key.
 */
value: string, } | { "call": "save_provider",
/**
 * Fields that are left out stay as they are.
 */
provider: Partial<CustomProvider>, } | { "call": "remove_provider", id: string, } | { "call": "test_provider", id: string, } | { "call": "hosts" } | { "call": "install", host: string, install: boolean,
/**
 * The person has agreed to what a refusal with `missing: "replace"` said: DSH's old plugins are switched off.
 */
replace?: boolean, } | { "call": "library" } | { "call": "add_library", source: string, name?: string, } | { "call": "remove_library", name: string, };

/**
 * What carried the history to the child.
 */
export type Carrier = "vendor" | "transcript";

export type Change = { path: string,
/**
 * `added`, `modified` or `deleted`.
 */
status: string,
/**
 * Lines; `null` for a file that is not text.
 */
added: number | null, removed: number | null, };

export type Check = { command: string, passed: boolean, exit_code: number | null, tail: string, };

export type Condition = {
/**
 * `running` or `exited`.
 */
status: string, state: State, signal: Signal,
/**
 * The program's own words: what it asks, or what failed.
 */
detail: string | null,
/**
 * In a dialog, the option that Enter would choose.
 */
highlighted: string | null, exitCode: number | null, };

export type Configuration = {
/**
 * Whatever may be a key is hidden.
 */
settings: Settings, keys: Array<Key>,
/**
 * Why the file of keys cannot be read.
 */
keys_error: string | null, };

export type CustomKind = "api" | "cli";

/**
 * An entry of `custom_providers`. The JavaScript plugin may save more fields, which are passed over.
 */
export type CustomProvider = { id: string, name: string, type: CustomKind | null, models: Array<string>, base_url: string, api_key: string, api_key_env: string, imagegen_model: string, vision_command: string, imagegen_command: string, };

export type Delivery = {
/**
 * The panes that took the message.
 */
sent: Array<string>, refused: Array<Undelivered>, };

export type Diff = { patch: string, truncated: boolean,
/**
 * False when it shows how the job's folder has changed up to now.
 */
is_final: boolean, };

/**
 * What a caller asks for. Whatever is left out comes from the settings, or from the job that is continued.
 */
export type Dispatch = { task: string,
/**
 * `WORKER` or `WORKER:MODEL`.
 */
worker: string | null,
/**
 * A roster name in place of `worker`, or else one of DSH's providers.
 */
provider: string | null, model: string | null, tier: Tier | null, effort: Effort | null,
/**
 * Relative to the caller's folder.
 */
cwd: string | null, access: Access | null, verify: string | null, isolation: Isolation | null, allow_concurrent_cwd: boolean, can_delegate: boolean, timeout_seconds: number | null, lease_seconds: number | null,
/**
 * The job, by id or prefix, whose conversation this one carries on.
 */
continues: string | null,
/**
 * Lets a host continue a job of another session.
 */
adopt: boolean, persona: string | null,
/**
 * The job whose conversation this one starts from, or [`crate::fork::CALLER`].
 */
fork: string | null,
/**
 * Absolute paths of images that go with the task.
 */
images: Array<string>, label: string | null,
/**
 * The entries of one race share a name.
 */
race: string | null, };

/**
 * The code that speaks a worker's protocol.
 */
export type Driver = "dsh" | "acp" | "agy" | "chat" | "claude" | "codebuddy" | "codex" | "grok" | "workbuddy";

/**
 * How hard a model is asked to think.
 */
export type Effort = "off" | "low" | "medium" | "high" | "max";

/**
 * How an attempt ended, and what crew measured of it.
 */
export type Ending = { status: Status, answer?: string | null, failure: Failure | null, stop_reason: string,
/**
 * The changed files, or why they are not known.
 */
changes: { Ok : Array<Change> } | { Err : string },
/**
 * How many changed files there are beyond those in `changes`.
 */
unlisted_changes: number,
/**
 * The folder as the attempt left it, in the form of `Prepared::baseline`.
 */
snapshot: JsonValue | null, check: Check | null, };

/**
 * What holds a worker to its access level.
 */
export type Enforcement = "sandbox" | "permissions" | "no-tools";

export type Entry = {
/**
 * `SOURCE:NAME`, where the source is `project`, `user` or a library.
 */
id: string, name: string, scope: Scope, description: string,
/**
 * The real path of the Markdown file.
 */
path: string,
/**
 * A persona's model alias.
 */
model?: string | null, withheld?: Array<Ability>,
/**
 * A skill that is for people to invoke, and so is not offered to workers.
 */
manual?: boolean,
/**
 * The file of the definition that the bare name stands for, when that is another one.
 */
shadowed_by?: string | null, warnings?: Array<string>, };

/**
 * Why a job failed.
 */
export type ErrorKind = "auth" | "quota" | "rate_limit" | "network" | "model" | "crashed" | "denied" | "verify" | "budget" | "other";

export type Event = {
/**
 * Counts from 1 within the job, without gaps.
 */
seq: number, at: string, } & ({ "type": "prepared", folder: string, baseline: JsonValue, } | { "type": "confined", sandbox: SandboxKind | null, withheld_env: Array<string>, } | { "type": "started", session: string | null, model: string | null, effort: string | null, enforced_by: Enforcement | null, } | { "type": "unconfined" } | { "type": "step" } | { "type": "text", text: string, } | { "type": "thought", text: string, } | { "type": "tool_call", id: string, name: string, input: string, } | { "type": "tool_result", id: string, failed: boolean, output: string, } | { "type": "usage", tokens: Tokens, cost_usd: number | null, } | { "type": "retry", reason: string, } | { "type": "asked", question: Question, } | { "type": "answered", answer: Answer, } | { "type": "denied", step: string, } | { "type": "message", text: string, } | { "type": "undelivered", text: string, } | { "type": "note", text: string, } | { "type": "command", command: string, } | { "type": "attached", images: Array<GivenImage>, } | { "type": "image_made", path: string, } | { "type": "settled", settlement: Settlement, } | { "type": "ended" } & Ending | { "type": "unknown" });

export type EventsMessage = { "type": "events", events: Array<Event>, } | { "type": "ended" };

/**
 * A cause, in the agent's own words where it gave any, and what to do about it.
 */
export type Failure = { kind: ErrorKind, message: string,
/**
 * Set when the worker was found unfit for the job before any model was called.
 */
refusal?: RefusalCode | null,
/**
 * The agent could not resume its session, so nothing ran, and the transcript can take the session's place.
 */
lost_session?: boolean,
/**
 * No worker could mend it, whatever its kind, so no other attempt follows.
 */
is_final?: boolean, };

export type FeedMessage = { "type": "snapshot", jobs: Array<Job>, } | { "type": "jobs", jobs: Array<Job>, } | { "type": "panes" };

/**
 * What a receipt says of a fork.
 */
export type Fork = {
/**
 * A job's id, or [`CALLER`].
 */
from: string, by: Carrier,
/**
 * Some of the history was left out, to fit the child's context.
 */
trimmed: boolean, };

/**
 * Text to write to the viewer's terminal. It holds no query, and cannot reach the clipboard, title or palette.
 */
export type Frame = { text: string,
/**
 * The pane's size, if this frame is a repaint.
 */
repaint: Size | null, };

/**
 * How an attached image reached the worker.
 */
export type GivenAs = "native" | "transcription";

/**
 * An attached image, in a receipt.
 */
export type GivenImage = { path: string, given_as: GivenAs,
/**
 * Who transcribed it.
 */
provider?: string | null, };

/**
 * The job that holds a workspace lock.
 */
export type Holder = { jobId: JobId, backend: string, startedAt: string, cwd: string, };

/**
 * One step in a chain of delegation.
 */
export type Hop = { backend: string, cwd: string, source: string, };

export type HostChange = { files: Array<string>, notes: Array<string>, backup: string | null, };

export type HostRow = { name: string, label: string,
/**
 * The host itself is on this machine.
 */
present: boolean, state: HostState, error: string | null, };

export type HostState = "installed" | "outdated" | "absent";

export type Installed = { name: string, source: string, personas: number, skills: number,
/**
 * What was left out.
 */
problems: Array<Problem>, };

/**
 * Where a job works, when not in the caller's own folder.
 */
export type Isolation = "worktree";

export type Job = { id: JobId, status: Status, worker: string, tier?: Tier | null, model?: string | null, effort?: string | null,
/**
 * `standalone` for crew's own DSH, `hub` for DSH Web, `cli` for every other worker.
 */
mode: string, persona?: string | null, label?: string | null,
/**
 * The entries of one race share a name.
 */
race?: string | null,
/**
 * The pane whose turn this job follows.
 */
pane?: string | null, source: string,
/**
 * The start of the task.
 */
task: string, cwd: string,
/**
 * Where an isolated job works.
 */
worktree?: string | null,
/**
 * Why an isolated job has no worktree any more.
 */
worktree_settled?: Settlement | null, turn: number, step: number, currentTool?: string | null, toolCalls: number,
/**
 * Left out until the worker reports any.
 */
tokens?: Tokens | null, liveness?: Liveness | null, origin_depth: number, origin_chain: Array<Hop>, parent?: JobId | null, continued_from?: JobId | null,
/**
 * The conversation's next job.
 */
continued_by?: JobId | null,
/**
 * The first job of the conversation, for a job that continues one.
 */
conversation?: JobId | null, sessionId?: string | null, startedAt: string, endedAt?: string | null, question?: Question | null, result?: string | null, error?: string | null, error_kind?: ErrorKind | null,
/**
 * For a job whose worker was found unfit for it before any model was called.
 */
code?: RefusalCode | null, stopReason?: string | null, escalated?: boolean,
/**
 * The start of the error that made the job escalate.
 */
flash_failure?: string | null, note?: string | null, receipt?: Receipt | null, };

/**
 * `job-` and eight characters that are hard to misread.
 */
export type JobId = string;

export type JsonValue = number | string | boolean | Array<JsonValue> | { [key in string]: JsonValue } | null;

export type Key = { name: string, is_set: boolean,
/**
 * It is set in the shell that ran `crew web`, which wins over crew's own file.
 */
from_shell: boolean, };

export type Limits = {
/**
 * A job and all that its workers start.
 */
jobs_per_tree: number,
/**
 * Jobs at once.
 */
running: number,
/**
 * Idle agents that are kept. The oldest closes first.
 */
warm: number,
/**
 * A tree that passes this is stopped.
 */
tokens_per_tree: number | null,
/**
 * Panes in all sessions together.
 */
panes: number, };

export type Lineup = {
/**
 * The workers that can be seated.
 */
available: Array<string>, unavailable: Array<Unavailable>,
/**
 * Oldest first.
 */
panes: Array<Row>, };

/**
 * What any WebSocket may send.
 */
export type LinkMessage = { "type": "ping" } | { "type": "refused", refusal: Refusal, };

/**
 * What a running job's recent events say about it.
 */
export type Liveness = "starting" | "active" | "stalled";

/**
 * Which DSH process takes DSH jobs.
 */
export type Mode = "auto" | "hub" | "standalone";

export type Model = { id: string, provider: string | null,
/**
 * In the vendor's spelling.
 */
efforts: Array<string>, };

/**
 * A setting that names providers.
 */
export type Names = string | Array<string>;

/**
 * What the page sends to a pane.
 */
export type PaneGesture = { "type": "input", text: string, } | { "type": "resize" } & Size;

export type PaneMessage = { "type": "frame" } & Frame | { "type": "state", condition: Condition, } | { "type": "exited", condition: Condition, };

/**
 * A file that was passed over.
 */
export type Problem = { path: string, line: number | null, message: string, };

/**
 * What a worker waits for.
 */
export type Question = {
/**
 * Tells this question from the job's others, so that a late answer cannot approve the next one.
 */
id: string, text: string, options?: Array<string>,
/**
 * `person` for a permission request, `caller` for a question.
 */
answered_by: Answerer, };

/**
 * What crew itself measured. Whatever it does not know is `null`.
 */
export type Receipt = { worker: string, model: string | null, effort: string | null, session: string | null, duration_ms: number, cost_usd: number | null, access: Access, enforced_by: Enforcement | null,
/**
 * The backend, when `enforced_by` is `sandbox`.
 */
sandbox: SandboxKind | null,
/**
 * The names of the caller's variables that the worker did not get.
 */
withheld_env: Array<string>, denied: Array<string>, changes: Array<Change> | null,
/**
 * Why `changes` is `null` or incomplete.
 */
changes_reason?: string | null,
/**
 * Jobs that wrote in the same folder at the same time. Some of the changes may be theirs.
 */
changes_shared_with?: Array<JobId>, verify: Check | null, attempts: Array<Attempt>, fork?: Fork | null, images?: Array<GivenImage>, };

export type Refusal = {
/**
 * The cause and the remedy, in words.
 */
error: string, code: RefusalCode, holder?: Holder | null,
/**
 * The chain of delegation that the request would have made.
 */
chain?: Array<Hop>, limit?: number | null,
/**
 * The files that kept a worktree from being applied.
 */
conflicts?: Array<string>,
/**
 * What was not found: a program, a library, or the caller's history.
 */
missing?: string | null, };

/**
 * Why a request was turned down.
 */
export type RefusalCode = "cwd-lock" | "origin-loop" | "origin-depth-exceeded" | "budget" | "access" | "disabled" | "unavailable" | "invalid" | "TRANSPORT_UNAVAILABLE";

/**
 * What each call gives, under its name.
 */
export type Results = { status: ServerStatus, search: Array<Job>, show: Shown, dispatch: Job, cancel: Job, message: Job, answer: Job, diff: Diff, settle: Applied, usage: Array<Usage>, workers: Array<WorkerReport>, test_worker: Tested, panes: Lineup, seat: Row, dismiss: string, broadcast: Delivery, settings: Configuration, configure: Configuration, set_key: Configuration, save_provider: Configuration, remove_provider: Configuration, test_provider: Verdict, hosts: Array<HostRow>, install: HostChange, library: Shelves, add_library: Installed, remove_library: Installed, };

export type Roster = { [key in string]: Worker };

export type Row = { id: string, sessionId: string | null, agentId: string, label: string, cwd: string,
/**
 * In milliseconds since 1970.
 */
startedAt: number, } & Partial<Terminal>;

/**
 * The mechanism behind crew's sandbox.
 */
export type SandboxKind = "bubblewrap" | "landlock" | "seatbelt";

export type SandboxSettings = {
/**
 * More paths to hide from workers. Each is absolute or starts with `~`, and may end in `*`.
 */
deny_read: Array<string>,
/**
 * Paths that workers may read although they are hidden by default, or lie inside a `deny_read` path.
 */
allow_read: Array<string>,
/**
 * Credential variables that workers and verify commands get. A final `*` matches any suffix.
 */
allow_env: Array<string>, };

/**
 * Whose a definition is. The earlier wins a name.
 */
export type Scope = "project" | "user" | "library";

export type Search = {
/**
 * Words that each occur in the job's id, task, folder, label, worker, model, persona or source.
 */
text?: string, statuses?: Array<Status>, worker?: string, race?: string,
/**
 * Only jobs older than this one.
 */
before?: string, limit: number, };

export type ServerStatus = { version: string,
/**
 * Where `crew web` was run.
 */
folder: string, home: string | null, };

export type Settings = {
/**
 * `false` refuses every job.
 */
enabled: boolean,
/**
 * For a DSH job that names neither a tier nor a model.
 */
default_tier: Tier,
/**
 * For DSH; other workers use their own. An effort maps to the nearest level that the model has, and ties go up.
 */
default_effort: Effort,
/**
 * Whom `agent_dispatch` sends to, until a conversation chooses.
 */
default_target: string,
/**
 * A job's deadline.
 */
default_timeout_seconds: number,
/**
 * `flash-only` or `pro-only` overrides whatever tier or model a DSH job asks for.
 */
tier_policy: TierPolicy,
/**
 * The DSH provider of `flash_model`. Blank is DeepSeek.
 */
flash_provider: string,
/**
 * Binds the flash tier to another of DSH's models. Blank takes the newest from DSH's own list.
 */
flash_model: string,
/**
 * As `flash_provider`, for the pro tier.
 */
pro_provider: string,
/**
 * As `flash_model`, for the pro tier.
 */
pro_model: string,
/**
 * Hands a flash job that fails, or fails its check, to the targets in `escalation`.
 */
escalate_on_failure: boolean,
/**
 * Stronger targets, each as `WORKER[:MODEL]`, tried in order.
 */
escalation: Array<string>,
/**
 * For a worker, the targets that take over on a quota or rate limit.
 */
failover: { [key in string]: Array<string> },
/**
 * The most that a job may ask for.
 */
max_access: Access,
/**
 * Folders beside its project in which a host may start writing jobs.
 */
allowed_roots: Array<string>,
/**
 * Also writable at the `workspace` level.
 */
writable_paths: Array<string>, sandbox: SandboxSettings,
/**
 * How deep delegation goes.
 */
origin_depth_limit: number, limits: Limits,
/**
 * A command that runs in each new worktree.
 */
worktree_setup: string | null,
/**
 * An unanswered question is denied after this.
 */
question_timeout_seconds: number,
/**
 * A silent job shows as stalled after this.
 */
stall_seconds: number,
/**
 * How long an idle agent is kept.
 */
warm_minutes: number,
/**
 * The daemon exits after this long with no job, agent, pane or call.
 */
daemon_idle_seconds: number,
/**
 * Jobs, snapshots and unused package caches are deleted after this many days, from 1 to 3650. `null` keeps jobs for
 * ever, and the others for 30 days. Unapplied work always stays.
 */
retention_days: number | null,
/**
 * Who looks at an image after DeepSeek: a name, a list, or `off`, with which no image leaves the machine. Empty
 * tries `claude-code`, `codex`, `grok` and `agy`, as far as they are enabled.
 */
vision_provider: Names,
/**
 * For the first provider that is named. Blank is `haiku` for Claude Code, or else the provider's own. A model of
 * Claude's goes only to Claude Code, or to a custom provider that lists it.
 */
vision_model: string,
/**
 * Who makes an image: a name, a list, or `off`. Empty tries `codex`, `grok` and `agy`, as far as they are enabled.
 */
imagegen_provider: Names,
/**
 * Your own APIs and commands for images.
 */
custom_providers: Array<CustomProvider>,
/**
 * Merged over the built-in roster, by name and field by field.
 */
workers: Roster,
/**
 * Names besides loopback's under which the dashboard may be reached, each with or without a port.
 */
trustedHosts: Array<string>,
/**
 * `false` hides the pane tools and leaves panes to people.
 */
tools: boolean,
/**
 * `false` removes `run_in_background` and refuses `crew pane send --detach`.
 */
enableRunInBackground: boolean,
/**
 * For one host session. The command line counts as one.
 */
maxPanesPerSession: number,
/**
 * A pane's width without a viewer, up to 1000.
 */
cols: number,
/**
 * Its height, up to 500.
 */
rows: number,
/**
 * How long a dismissed pane's program has after its terminal closes. It is then terminated, and killed 0.8 s
 * later.
 */
graceMs: number,
/**
 * Where DSH jobs run: inside DSH Web (`hub`), in a DSH that crew starts (`standalone`), or in the first while
 * there is one (`auto`).
 */
mode: Mode,
/**
 * The agent preset of a flash job inside DSH Web. Blank is DSH's default.
 */
preset_flash: string,
/**
 * The same for a pro job.
 */
preset_pro: string,
/**
 * Accepted for the JavaScript plugin, which shares the file. It has no effect.
 */
hub_url: string,
/**
 * The same.
 */
extra_models: { [key in string]: JsonValue }, };

/**
 * What became of a worktree that is no more.
 */
export type Settlement = "applied" | "discarded" | "unchanged";

export type Shelves = { libraries: Array<Installed>, personas: Array<Entry>, skills: Array<Entry>, };

export type Shown = { job: Job,
/**
 * All of it.
 */
task: string, };

/**
 * What a state was decided from.
 */
export type Signal = "osc7501" | "hook" | "title" | "screen" | "quiet" | "process";

/**
 * A terminal's size in cells.
 */
export type Size = { cols: number, rows: number, };

/**
 * What a pane's program is doing.
 */
export type State = "starting" | "idle" | "working" | "blocked" | "exited";

/**
 * Where a job stands.
 */
export type Status = "running" | "needs_input" | "done" | "failed" | "cancelled" | "timeout" | "interrupted";

export type Terminal = {
/**
 * The process at the top of the pane's tree.
 */
pid: number | null, watchers: number, cols: number, rows: number,
/**
 * `running` or `exited`.
 */
status: string, state: State, signal: Signal,
/**
 * The program's own words: what it asks, or what failed.
 */
detail: string | null,
/**
 * In a dialog, the option that Enter would choose.
 */
highlighted: string | null, exitCode: number | null, };

export type Tested = {
/**
 * `null` where nothing failed, and not everything could be shown to work.
 */
ok: boolean | null, detail: string, job: JobId | null, };

/**
 * DSH's quick model and its strong one.
 */
export type Tier = "flash" | "pro";

/**
 * Whether callers may choose the tier.
 */
export type TierPolicy = "auto" | "flash-only" | "pro-only";

export type Tokens = {
/**
 * Everything that the model read, from its cache too.
 */
input: number, output: number,
/**
 * The part of `output` that was reasoning.
 */
reasoning: number, };

export type Unavailable = { agent: string, reason: string, };

export type Undelivered = { pane: string, state: State | null, reason: string,
/**
 * The task may have been typed all the same.
 */
unconfirmed?: boolean, };

/**
 * The tokens of the jobs that began on a day and ended on a worker.
 */
export type Usage = {
/**
 * As in `2027-01-31`.
 */
day: string, worker: string, input: number, output: number, };

export type Verdict = {
/**
 * `None` where nothing failed, and not everything could be shown to work.
 */
ok: boolean | null, detail: string, };

/**
 * Something that can take work.
 */
export type Worker = {
/**
 * Its name for people.
 */
label: string | null,
/**
 * `false` refuses its jobs and panes.
 */
enabled: boolean,
/**
 * Its protocol. Without one, the entry takes no jobs.
 */
driver: Driver | null,
/**
 * The program and its arguments. No shell reads them.
 */
command: Array<string>,
/**
 * Set over the caller's environment.
 */
env: { [key in string]: string },
/**
 * The endpoint, for a worker that is reached over HTTP or that can be pointed at another provider.
 */
url: string | null,
/**
 * The name of the variable that holds the key for `url`.
 */
api_key_env: string | null,
/**
 * Directories in which the agent keeps its login and history, if crew does not know them. They are writable for
 * this worker.
 */
state_paths: Array<string>,
/**
 * For jobs that name none.
 */
model: string | null,
/**
 * The context of its models, which decides how much history it is handed. 131072 if unset.
 */
context_tokens: number | null,
/**
 * Whether its models take images, where the agent cannot tell.
 */
takes_images: boolean | null,
/**
 * A standing grant: jobs on this worker may ask for this level, whatever `max_access` says.
 */
access: Access | null,
/**
 * The interactive command. Without one, the entry cannot be seated in a pane.
 */
pane: Array<string>,
/**
 * How that command's state is read, or the name of a worker to share that with.
 */
pane_profile: JsonValue, };

export type WorkerReport = { name: string, label: string | null, enabled: boolean, available: boolean,
/**
 * Why it is not available, with the remedy.
 */
reason?: string | null,
/**
 * Its program was found.
 */
installed: boolean, version: string | null, models: Array<Model>,
/**
 * What the worker can do without asking at the `workspace` level.
 */
unasked: string,
/**
 * What holds it to that level on this machine.
 */
enforced_by: Enforcement | null,
/**
 * The backend, when that is crew's sandbox.
 */
sandbox: SandboxKind | null,
/**
 * Why it cannot be held to that level, and so runs only with a standing grant of full access.
 */
needs_grant: string | null, };
