//! What has to hold when the killing is over.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{CLIENTS, Run, Victim, client::LITTER, endings::Witness, token_in};
use crate::{FakeScript, id_of, run, wait::poll};

pub(super) fn audit(soak: &Run) -> String {
    let crew = soak.crew;
    let list =
        || crew.json(&["jobs", "--limit", &(2 * soak.plan.jobs).to_string()]).as_array().expect("a list").clone();
    let unfinished = || list().into_iter().filter(|job| job["endedAt"].is_null()).collect::<Vec<_>>();
    soak.expect_none("jobs that never end", unfinished);
    let jobs: Vec<_> = list().iter().map(|job| crew.show(id_of(job))).collect();
    let outcomes = soak.audit_jobs(&jobs);
    soak.audit_store();
    soak.audit_chaos();

    // Their clients were killed before they learnt the ids.
    let settled = soak.ledger().settled.clone();
    for job in jobs.iter().filter(|job| !settled.contains(id_of(job)) && soak.worktree_home(job).exists()) {
        let was_told = soak.ledger().told.contains_key(id_of(job));
        soak.expect(!was_told, || format!("a worktree is left of {job}"));
        soak.apply(job);
    }
    for pane in crew.json(&["pane", "list"])["panes"].as_array().expect("a list") {
        crew.cli(&["pane", "dismiss", id_of(pane)]).success();
    }
    for folder in (0..CLIENTS).map(|client| soak.folder(client)) {
        let writer = crew.run_fake(&FakeScript::new(), &["--cwd", &folder.to_string_lossy()]);
        soak.expect(writer["status"] == "done", || format!("a lock is left: {writer}"));
        soak.expect(!folder.join(LITTER).exists(), || format!("a check's edits were applied in {}", folder.display()));
    }
    soak.expect_none("grandchildren", || crew.processes_with(FakeScript::ESCAPEE));
    crew.set("limits.warm", 0);
    // The daemon reads the setting when a call stirs it.
    crew.cli(&["jobs"]).success();
    soak.expect_none("runners", || [crew.runners(), crew.processes_with("pane run")].concat());
    soak.audit_files();
    crew.cli(&["gc", "--older-than", "0"]).success();
    soak.audit_descriptors();
    soak.audit_remains();

    let (seed, kills) = (soak.plan.seed, soak.kills());
    let told = soak.ledger().told.len();
    format!("seed {seed}: {} jobs stored, {told} acknowledged\nendings: {outcomes:?}\nkills: {kills:?}", jobs.len())
}

impl Run<'_> {
    pub(super) fn expect_same_ending(&self, told: &Value, now: &Value) {
        let is_same =
            told["endedAt"].is_null() || ["status", "result", "endedAt"].iter().all(|key| told[key] == now[key]);
        self.expect(is_same, || format!("a job ended as {told}, and is now {now}"));
    }

    fn expect_none<T: std::fmt::Debug>(&self, what: &str, find: impl Fn() -> Vec<T>) {
        self.expect(poll(|| find().is_empty().then_some(())).is_some(), || format!("{what} are left: {:?}", find()));
    }

    /// Gives how many jobs ended in each way.
    fn audit_jobs(&self, jobs: &[Value]) -> BTreeMap<&'static str, usize> {
        let told = self.ledger().told.clone();
        for (id, told) in &told {
            self.expect_same_ending(told, jobs.iter().find(|job| job["id"] == *id).unwrap_or(&Value::Null));
            self.expect(jobs.iter().any(|job| job["id"] == *id), || format!("{id} is lost"));
        }
        let typed = fs_err::read_to_string(self.crew.home.join("typed")).unwrap_or_default();
        let prompts = self.crew.fake_prompts();
        let runs = tally(prompts.iter().map(String::as_str).chain(typed.lines()).filter_map(token_in));
        for (token, count) in &runs {
            self.expect(*count == 1, || format!("{token} ran {count} times"));
        }
        let mut witness = Witness::new(self, runs.into_keys().map(str::to_owned).collect());
        // Oldest first, since a kill is spent on the first job that it explains.
        tally(jobs.iter().rev().map(|job| {
            let cause = witness.explain(job);
            self.expect(cause.is_some(), || {
                format!("nothing explains the ending of {job}: {:?}", witness.kills_of(job))
            });
            cause.unwrap_or("unexplained")
        }))
    }

    fn kills(&self) -> BTreeMap<Victim, usize> {
        tally(self.ledger().kills.iter().map(|kill| kill.victim))
    }

    /// Without kills and an upgrade the rest would prove nothing, and a panic would pass for a kill.
    fn audit_chaos(&self) {
        let kills = self.kills();
        self.expect([Victim::Daemon, Victim::Runner].iter().all(|kind| kills.contains_key(kind)), || {
            format!("too few kills: {kills:?}")
        });
        let program = fs_err::read_link(format!("/proc/{}/exe", self.crew.daemon_pid())).expect("see the daemon");
        self.expect(program.exists(), || format!("the daemon still runs {}", program.display()));
        let log = fs_err::read_to_string(self.crew.folder().join("state/crew.log")).expect("read the log");
        self.expect(!log.contains("panicked"), || format!("a process panicked:\n{log}"));
    }

    fn audit_store(&self) {
        let store = rusqlite::Connection::open(self.crew.folder().join("state/crew.db")).expect("open the store");
        let ask = |sql| store.query_row(sql, [], |row| row.get::<_, Option<String>>(0)).expect("read the store");
        for (what, sql) in [
            (
                "damage",
                "SELECT group_concat(integrity_check) FROM pragma_integrity_check WHERE integrity_check != 'ok'",
            ),
            ("gaps", "SELECT group_concat(job) FROM (SELECT job FROM events GROUP BY job HAVING count(*) != max(seq))"),
        ] {
            self.expect(ask(sql).is_none(), || format!("the store has {what}: {:?}", ask(sql)));
        }
    }

    /// At rest, the daemon that has served the last fifth of the run holds no more than a new one.
    fn audit_descriptors(&self) {
        let at_rest = || {
            let open = format!("/proc/{}/fd", self.crew.daemon_pid());
            let look = || {
                std::thread::sleep(std::time::Duration::from_millis(20));
                let links = fs_err::read_dir(&open).expect("list descriptors").flatten();
                links.filter_map(|link| link.path().read_link().ok()).collect::<Vec<_>>()
            };
            (0..20).map(|_| look()).min_by_key(Vec::len).unwrap_or_default()
        };
        let used = at_rest();
        self.crew.restart();
        self.crew.cli(&["gc"]).success();
        let fresh = at_rest();
        self.expect(used.len() <= fresh.len(), || format!("descriptors are left: {used:?}, beside {fresh:?}"));
    }

    /// Before `crew gc` or a new daemon has tidied up. Only what a kill has hidden from the daemon may be there.
    fn audit_files(&self) {
        let kills = self.ledger().kills.clone();
        let is_excused = |path: &str| {
            let name = path.rsplit('/').next().unwrap_or_default();
            let is_half_removed =
                |job| kills.iter().any(|kill| kill.is(Victim::Runner, job)) && path.contains("/worktrees/");
            name == "daemon.sock"
                || kills.iter().any(|kill| kill.was_alone && kill.pid.to_string() == name)
                || name.strip_suffix(".removed").is_some_and(is_half_removed)
        };
        self.expect_none("files", || {
            let mut files = self.files_in(&["runners", "panes", "workspaces/worktrees"]);
            files.retain(|path| !is_excused(path));
            files
        });
    }

    fn audit_remains(&self) {
        let crew = self.crew;
        self.expect(crew.json(&["jobs"]) == json!([]), || "`crew gc` left jobs".to_owned());
        crew.restart();
        self.expect_none("processes", || crew.processes());
        let files = self.files_in(&["status.d", "runners", "panes", "workspaces/worktrees", "workspaces/tmp"]);
        self.expect(files.is_empty(), || format!("files are left after `crew gc`: {files:?}"));
    }

    /// What those of crew's folders hold, with every socket and every worktree that git knows of.
    fn files_in(&self, folders: &[&str]) -> Vec<String> {
        let mut find = self.crew.command("find");
        find.args([&self.crew.folder(), &self.crew.project]).args(["-ignore_readdir_race", "(", "-type", "s"]);
        for folder in folders.iter().chain([&".git/worktrees"]) {
            find.args(["-o", "-path", &format!("*/{folder}/*")]);
        }
        run(find.args([")", "-print", "-prune"])).success().stdout.lines().map(str::to_owned).collect()
    }
}

fn tally<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    items.fold(BTreeMap::new(), |mut counts, item| {
        *counts.entry(item).or_default() += 1;
        counts
    })
}
