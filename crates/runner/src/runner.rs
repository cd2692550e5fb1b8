//! A runner's state: its runtime, the attempts that it holds, and what it does with each order.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use crew_api::{Build, Home};
use crew_core::redaction::Redactor;
use crew_core::{Environment, JobId, Refusal, StopCause};
use crew_drivers::{Launch, Runtime, Spawner};
use tokio::sync::{Mutex, mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::attempt::{self, Orders};
use crate::journal::{Journal, Milestone};
use crate::pane::{self, Seated};
use crate::protocol::{Claim, Input, Order, Report};
use crate::sanitize::sanitize_failure;

pub(crate) struct Runner {
    pub(crate) home: Home,
    pub(crate) build: Build,
    pub(crate) journal: Rc<Journal>,
    pub(crate) spawner: Spawner,
    pub(crate) sandbox_backend: Arc<std::sync::OnceLock<crew_sandbox::Backend>>,
    /// With the token that is cancelled when it is torn down.
    runtime: RefCell<Option<(Rc<dyn Runtime>, CancellationToken)>>,
    /// An attempt stays here until its ending is stored, because a next attempt needs its environment.
    held: RefCell<HashMap<JobId, Held>>,
    /// Held while a worktree is being applied, which the runner must see through.
    pub(crate) settling: Arc<Mutex<()>>,
    pub(crate) pane: OnceCell<Rc<Seated>>,
    /// Ends the runner without an order.
    pub(crate) finished: CancellationToken,
}

struct Held {
    claim: Claim,
    stop: watch::Sender<Option<StopCause>>,
    inputs: mpsc::Sender<(u64, Input)>,
    has_guests: Rc<Cell<bool>>,
}

impl Runner {
    pub(crate) fn new(home: Home, build: Build) -> Rc<Self> {
        let spawner = Spawner::new(build.path.clone());
        Rc::new(Self {
            home,
            build,
            journal: Rc::default(),
            spawner,
            sandbox_backend: Arc::default(),
            runtime: RefCell::default(),
            held: RefCell::default(),
            settling: Arc::default(),
            pane: OnceCell::new(),
            finished: CancellationToken::new(),
        })
    }

    pub(crate) fn claims(&self) -> Vec<Claim> {
        self.held.borrow().values().map(|held| held.claim.clone()).collect()
    }

    pub(crate) fn is_idle(&self) -> bool {
        let has_work = !self.held.borrow().is_empty() || self.pane.get().is_some();
        !has_work && self.settling.try_lock().is_ok() && self.journal.is_empty()
    }

    pub(crate) fn runtime(&self, launch: &Launch) -> (Rc<dyn Runtime>, CancellationToken) {
        let open = || (crew_drivers::open(launch.clone(), self.spawner.clone()), CancellationToken::new());
        self.runtime.borrow_mut().get_or_insert_with(open).clone()
    }

    /// Ends every process of the runtime. Whatever else was running in it is interrupted.
    pub(crate) async fn tear_down(&self) {
        if let Some((_, torn_down)) = self.runtime.take() {
            torn_down.cancel();
        }
        if let Some(pane) = self.pane.get() {
            pane.close().await;
        }
        self.spawner.end_all().await;
    }

    pub(crate) fn obey(self: &Rc<Self>, order: Order) {
        match order {
            Order::Start(assignment) => {
                take_file_mask(&assignment.claim.environment);
                let orders = self.hold(assignment.claim.clone());
                orders.has_guests.set(assignment.has_guests);
                tokio::task::spawn_local(attempt::run(self.clone(), *assignment, orders));
            }
            Order::Seat { ticket, seating } => {
                self.journal.add(Report::Seated { ticket, outcome: self.seat(*seating) })
            }
            Order::Errand(errand) => {
                if let Some(pane) = self.pane.get() {
                    let stop = self.hold(errand.claim.clone()).stop;
                    tokio::task::spawn_local(pane::run_errand(pane.clone(), self.journal.clone(), *errand, stop));
                }
            }
            Order::Stop { job, cause } => {
                if let Some(held) = self.held.borrow().get(&job) {
                    held.stop.send_modify(|stop| *stop = stop.or(Some(cause)));
                }
            }
            Order::Input { ticket, job, input } => {
                if self.held.borrow().get(&job).is_none_or(|held| held.inputs.try_send((ticket, input)).is_err()) {
                    self.journal.add(Report::Taken { ticket, taken: false });
                }
            }
            Order::Describe { ticket, launch } => {
                let runner = self.clone();
                tokio::task::spawn_local(async move {
                    let catalog =
                        runner.runtime(&launch).0.describe().await.map(|catalog| launch.add_enforcement(catalog));
                    let redactor = Redactor::from_environment(&launch.environment);
                    let catalog = catalog.map_err(|failure| sanitize_failure(&redactor, failure));
                    runner.journal.add(Report::Described { ticket, catalog });
                });
            }
            Order::Image { ticket, chore, file_mask } => {
                file_mask.into_iter().for_each(crew_platform::set_file_mask);
                let runner = self.clone();
                tokio::task::spawn_local(async move {
                    let outcome = chore.carry_out(&runner).await;
                    runner.journal.add(Report::Image { ticket, outcome });
                });
            }
            Order::HasGuests { job } => {
                self.held.borrow().get(&job).into_iter().for_each(|held| held.has_guests.set(true))
            }
            Order::Settle { ticket, worktree, settlement, environment, whole_repository } => {
                take_file_mask(&environment);
                let name = worktree.clone();
                let (home, journal, busy) =
                    (self.home.clone(), self.journal.clone(), self.settling.clone().try_lock_owned());
                tokio::task::spawn_local(async move {
                    let settle =
                        move || crate::worktrees::settle(&home, &environment, &name, settlement, whole_repository);
                    let outcome = tokio::task::spawn_blocking(settle).await;
                    let outcome =
                        outcome.unwrap_or_else(|error| Err(Box::new(Refusal::unavailable(error.to_string()))));
                    journal.add(Report::Settled { ticket, worktree, settlement, outcome });
                    drop(busy);
                });
            }
            Order::Stored { through, running } => {
                self.forget_through(through);
                self.spawner.pace_for(running);
            }
            Order::Close => {}
        }
    }

    fn forget_through(&self, number: u64) {
        let mut held = self.held.borrow_mut();
        for (job, milestone) in self.journal.forget_through(number) {
            match (milestone, held.get_mut(&job).and_then(|held| held.claim.record.as_mut())) {
                (Milestone::Ended, _) => _ = held.remove(&job),
                (Milestone::Placed(event), Some(record)) => record.apply(&event),
                (Milestone::Placed(_), None) => {}
            }
        }
    }

    fn hold(&self, claim: Claim) -> Orders {
        let (stop, stopped) = watch::channel(None);
        let (inputs, received) = mpsc::channel(32);
        let has_guests = Rc::<Cell<bool>>::default();
        self.held.borrow_mut().insert(claim.job.clone(), Held { claim, stop, inputs, has_guests: has_guests.clone() });
        Orders { stop: stopped, inputs: received, has_guests }
    }
}

/// For the whole process, since the jobs that share a runner have the same environment.
pub(crate) fn take_file_mask(environment: &Environment) {
    environment.file_mask().into_iter().for_each(crew_platform::set_file_mask);
}
