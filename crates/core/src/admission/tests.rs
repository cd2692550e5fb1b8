//! Admission, case by case and over random histories.

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::{Effort, Isolation, JobId, RefusalCode, StopCause, Tier};

struct Machine {
    settings: Settings,
    jobs: Vec<Record>,
}

#[derive(Clone, Copy, Debug)]
enum From {
    Person,
    Host,
    Job(usize),
}

impl Machine {
    fn new(settings: &str) -> Self {
        Self { settings: Settings::parse(settings).unwrap(), jobs: Vec::new() }
    }

    fn dispatch(&mut self, from: From, cwd: &str, request: Dispatch) -> Result<Plan, Refusal> {
        let caller = match from {
            From::Person => Caller::Person,
            From::Host => Caller::Host { project: Path::new("/home/p"), ceiling: Access::Full },
            From::Job(index) => Caller::Worker { job: &self.jobs[index], ceiling: self.jobs[index].plan.access },
        };
        let live: Vec<_> = self.jobs.iter().filter(|job| !job.status().has_ended()).collect();
        let tree_jobs = caller.job().map_or(0, |own| self.jobs.iter().filter(|job| job.tree() == own.tree()).count());
        let continued = self.jobs.iter().find(|job| request.continues.as_deref() == Some(job.id.as_str()));
        let facts = Facts {
            forked: None,
            persona: None,
            caller,
            source: "test",
            session: None,
            settings: &self.settings,
            crew_folder: Path::new("/home/crew"),
            cwd: continued.map_or(Path::new(cwd), |job| &job.plan.cwd),
            continued,
            live: &live,
            tree_jobs: tree_jobs as u64,
            // Every job spends a hundred.
            tree_tokens: 100 * tree_jobs as u64,
        };
        let plan = admit(&Dispatch { task: "work".to_owned(), ..request }, &facts)?;
        let count = self.jobs.len() as u64;
        let id = JobId::from_random((count % 32) | (count / 32) << 8);
        let job = Record::new(id, "work", plan.clone(), continued, Timestamp::UNIX_EPOCH);
        self.jobs.push(job);
        Ok(plan)
    }

    fn code(&mut self, from: From, cwd: &str, request: Dispatch) -> Option<RefusalCode> {
        self.dispatch(from, cwd, request).err().map(|refusal| refusal.code)
    }
}

fn plain() -> Dispatch {
    Dispatch::default()
}

fn at(access: Access) -> Dispatch {
    Dispatch { access: Some(access), ..plain() }
}

#[test]
fn the_tier_comes_from_the_policy_then_the_model_then_the_request() {
    let target = |settings, request| Machine::new(settings).dispatch(From::Host, "/home/p", request).unwrap().target;
    let pro = || Dispatch { tier: Some(Tier::Pro), ..plain() };
    let to = |worker: &str| Dispatch { worker: Some(worker.to_owned()), ..pro() };

    let default = target("", plain());
    assert_eq!((default.tier, default.effort), (Some(Tier::Flash), Some(Effort::Max)));
    assert_eq!(target("", pro()).tier, Some(Tier::Pro));
    assert_eq!(target("", to("dsh:deepseek-v4-flash")).tier, Some(Tier::Flash));
    assert_eq!(target(r#"{"pro_model":"mine"}"#, to("dsh:deepseek-v4-pro")).model.as_deref(), Some("deepseek-v4-pro"));
    assert_eq!(target("", to("dsh:kimi")).to_string(), "dsh:kimi");
    assert_eq!(target(r#"{"tier_policy":"flash-only"}"#, to("dsh:kimi")).to_string(), "dsh:flash");
    assert_eq!(target(r#"{"pro_model":"mine"}"#, pro()).model.as_deref(), Some("mine"));
}

#[test]
fn escalation_never_goes_against_the_policy() {
    let ladder = |settings| {
        let plan = Machine::new(settings).dispatch(From::Person, "/p", plain()).unwrap();
        plan.escalation.iter().map(ToString::to_string).collect::<Vec<_>>()
    };
    assert_eq!(ladder(r#"{"escalate_on_failure":true}"#), ["dsh:pro"]);
    assert_eq!(ladder(""), [""; 0]);
    assert_eq!(ladder(r#"{"escalate_on_failure":true,"tier_policy":"flash-only"}"#), [""; 0]);
    assert_eq!(ladder(r#"{"escalate_on_failure":true,"tier_policy":"pro-only"}"#), [""; 0]);
}

#[test]
fn a_tool_writes_only_where_its_caller_could() {
    let mut machine = Machine::new(r#"{"allowed_roots":["/srv","/home"]}"#);
    assert_eq!(machine.code(From::Host, "/etc", plain()), Some(RefusalCode::Access));
    assert_eq!(machine.code(From::Host, "/home", plain()), Some(RefusalCode::Access));
    assert_eq!(machine.code(From::Host, "/home/crew/state", plain()), Some(RefusalCode::Access));
    assert_eq!(machine.code(From::Person, "/x", at(Access::Full)), Some(RefusalCode::Access));
    assert_eq!(machine.code(From::Host, "/etc", at(Access::ReadOnly)), None);
    assert_eq!(machine.code(From::Host, "/srv/site", plain()), None);
    assert_eq!(machine.code(From::Job(0), "/etc/x", at(Access::Workspace)), Some(RefusalCode::Access));
    assert_eq!(machine.code(From::Job(1), "/srv/other", plain()), Some(RefusalCode::Access));
}

#[test]
fn a_lock_covers_the_folders_inside_and_around_and_is_lent_to_one_child() {
    let mut machine = Machine::new("");
    machine.dispatch(From::Person, "/p/a", plain()).unwrap();
    for folder in ["/p", "/p/a", "/p/a/b"] {
        let refusal = machine.dispatch(From::Person, folder, plain()).unwrap_err();
        assert_eq!(refusal.holder.unwrap().job_id, machine.jobs[0].id);
    }
    assert_eq!(machine.code(From::Job(0), "/p/a/one", plain()), None);
    assert_eq!(machine.code(From::Job(0), "/p/a/two", plain()), Some(RefusalCode::CwdLock));
    assert_eq!(machine.code(From::Person, "/p/ab", plain()), None);
    assert_eq!(machine.code(From::Person, "/p/a", at(Access::ReadOnly)), None);
    assert_eq!(machine.code(From::Person, "/p/a", Dispatch { allow_concurrent_cwd: true, ..plain() }), None);
    assert_eq!(machine.code(From::Person, "/p/a", Dispatch { isolation: Some(Isolation::Worktree), ..plain() }), None);
}

#[test]
fn a_chain_stops_at_a_loop_at_its_depth_and_at_a_cancel() {
    let mut machine = Machine::new("");
    machine.dispatch(From::Person, "/p", plain()).unwrap();
    assert_eq!(machine.code(From::Job(0), "/p", plain()), Some(RefusalCode::OriginLoop));
    assert_eq!(machine.code(From::Job(0), "/p/a", plain()), None);
    assert_eq!(machine.code(From::Job(1), "/p/a/b", plain()), None);
    assert_eq!(machine.code(From::Job(2), "/p/a/b/c", plain()), Some(RefusalCode::OriginDepthExceeded));
    machine.jobs[0].progress.stopping = Some(StopCause::Cancelled);
    assert_eq!(machine.code(From::Job(0), "/q", at(Access::ReadOnly)), Some(RefusalCode::Access));
}

fn any_request() -> impl Strategy<Value = (usize, &'static str, Dispatch)> {
    let folders = ["/home", "/home/p", "/home/p/a", "/home/p/a/x", "/home/p/a/x/y", "/home/p/b", "/home/crew", "/srv"];
    let access = proptest::option::of(proptest::sample::select(Access::ALL));
    let worker = proptest::sample::select(&["dsh", "other", "granted"][..]);
    let flags = (proptest::bool::weighted(0.2), proptest::bool::weighted(0.2));
    (0..12usize, proptest::sample::select(folders.to_vec()), access, worker, flags).prop_map(
        |(from, folder, access, worker, (allow_concurrent_cwd, isolated))| {
            let isolation = isolated.then_some(Isolation::Worktree);
            (
                from,
                folder,
                Dispatch { access, worker: Some(worker.to_owned()), allow_concurrent_cwd, isolation, ..plain() },
            )
        },
    )
}

/// What happens beside a request, to the job at some place.
#[derive(Clone, Copy, Debug)]
enum Beside {
    Nothing,
    Ends(usize),
    IsCancelled(usize),
    IsContinued(usize),
}

fn any_beside() -> impl Strategy<Value = Beside> {
    prop_oneof![
        4 => Just(Beside::Nothing),
        2 => any::<usize>().prop_map(Beside::Ends),
        1 => any::<usize>().prop_map(Beside::IsCancelled),
        2 => any::<usize>().prop_map(Beside::IsContinued),
    ]
}

/// What must hold of the job that was just admitted.
fn check_newest(jobs: &[Record], from: From) {
    let (job, earlier) = jobs.split_last().unwrap();
    let (plan, writes) = (&job.plan, job.plan.access > Access::ReadOnly);
    assert!(plan.access < Access::Full || plan.target.worker == "granted");
    assert!(plan.chain.len() <= 3 && plan.chain.len() == plan.ancestors.len() + 1);
    let (own, above) = plan.chain.split_last().unwrap();
    assert!(plan.isolation.is_some() || above.iter().all(|hop| (&hop.backend, &hop.cwd) != (&own.backend, &own.cwd)));
    match from {
        From::Person => {}
        From::Host => assert!(!writes || plan.cwd.starts_with("/home/p")),
        From::Job(parent) => {
            let parent = &jobs[parent];
            assert!(job.is_below(parent) && plan.access <= parent.plan.access);
            assert!(parent.progress.stopping.is_none() && !parent.status().has_ended());
            assert!(!writes || (plan.cwd.starts_with(&parent.plan.cwd) && plan.cwd != Path::new("/home")));
            assert!(jobs.iter().filter(|other| other.tree() == job.tree()).count() <= 5);
        }
    }
    let live: Vec<_> = earlier.iter().filter(|other| !other.status().has_ended()).collect();
    assert!(live.len() < 20 && live.iter().all(|other| other.conversation() != job.conversation()));
    for holder in live.iter().filter(|other| other.plan.holds_lock && plan.holds_lock) {
        let overlap = job.folder().starts_with(holder.folder()) || holder.folder().starts_with(job.folder());
        assert!(!overlap || job.is_below(holder));
    }
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_history_of_requests_breaks_a_guard(
        steps in proptest::collection::vec((any_request(), any_beside()), 1..80),
        limit in proptest::sample::select(&[r#""jobs_per_tree": 5"#, r#""tokens_per_tree": 500"#][..]),
    ) {
        let workers = r#"{"other": {"driver": "acp"}, "granted": {"driver": "acp", "access": "full"}}"#;
        let mut machine = Machine::new(&format!(r#"{{"limits": {{{limit}, "running": 20}}, "workers": {workers}}}"#));
        for ((from, folder, mut request), beside) in steps {
            let count = machine.jobs.len();
            match beside {
                _ if count == 0 => {}
                Beside::Nothing => {}
                Beside::Ends(place) => machine.jobs[place % count].progress.ending = Some(crate::Ending::interrupted("")),
                Beside::IsCancelled(place) => machine.jobs[place % count].progress.stopping = Some(StopCause::Cancelled),
                Beside::IsContinued(place) => request.continues = Some(machine.jobs[place % count].id.to_string()),
            }
            let from = match from {
                0 => From::Person,
                index if index == 1 || count == 0 => From::Host,
                index => From::Job(count - 1 - (index - 2) % count),
            };
            if machine.dispatch(from, folder, request).is_ok() {
                check_newest(&machine.jobs, from);
            }
        }
    }
}

#[test]
fn a_session_does_not_go_on_until_its_fork_has_copied_it() {
    let mut machine = Machine::new("");
    for _ in 0..2 {
        machine.dispatch(From::Person, "/p", at(Access::ReadOnly)).unwrap();
    }
    let mut parent = machine.jobs[0].clone();
    parent.progress.session = Some("s".to_owned());
    parent.progress.ending = Some(crate::Ending::new(Status::Done, "end_turn", None));
    let next = Dispatch { continues: Some(parent.id.to_string()), ..plain() };
    machine.jobs[0] = parent;
    let (driver, session) = (crate::Driver::Claude, "s".to_owned());
    machine.jobs[1].progress.original =
        Some(crate::fork::Original { driver, session, folder: "/p".into(), through: None });
    assert!(machine.dispatch(From::Person, "/p", next.clone()).unwrap_err().error.contains("in a moment"));
    machine.jobs[1].progress.reached_worker = true;
    assert_eq!(machine.code(From::Person, "/p", next), None);
}
