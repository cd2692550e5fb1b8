//! The runners: starting them, finding one that a job can share, and the connection to each.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::rc::Rc;

use crew_api::wire::{self, Reader};
use crew_api::{Build, Error, Home};
use crew_core::pane::Seat;
use crew_platform::Stream;
use crew_runner::protocol::{self, Entry, Greeting, Order, Report};
use sha2::{Digest, Sha256};
use tokio::io::{ReadHalf, WriteHalf};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

const SHARED: &str = "shared";

pub(crate) struct Pool {
    home: Home,
    build: Build,
    runners: RefCell<Vec<Rc<Runner>>>,
    inbound: mpsc::Sender<(Rc<Runner>, Inbound)>,
    /// Told when a pane's runner has come or gone.
    pub(crate) panes_changed: watch::Sender<()>,
}

pub(crate) struct Runner {
    /// `BUILD.SCOPE.HASH`: the build that it runs, the conversation that it serves, and a hash of its launch.
    key: String,
    /// Set for the runner of a pane, whose key is the pane's id.
    seat: Option<Seat>,
    pub(crate) pid: Cell<Option<u32>>,
    /// Holds a few orders for each job at most, and the number of jobs is limited.
    orders: mpsc::UnboundedSender<Order>,
    /// How many of them have not been written to the runner yet.
    unsent: watch::Sender<usize>,
    tickets: RefCell<HashMap<u64, oneshot::Sender<Report>>>,
    pub(crate) used_at: Cell<Instant>,
    closing: Cell<bool>,
    pub(crate) gone: CancellationToken,
}

pub(crate) enum Inbound {
    Entry(Entry),
    /// The runner is gone, for this reason. Nothing follows.
    Lost(String),
}

/// A connection to a runner, after its greeting.
pub(crate) struct Line {
    pid: u32,
    entries: Reader<ReadHalf<Stream>>,
    orders: WriteHalf<Stream>,
}

impl Pool {
    pub(crate) fn new(home: Home, build: Build, inbound: mpsc::Sender<(Rc<Runner>, Inbound)>) -> Self {
        Self { home, build, runners: RefCell::default(), inbound, panes_changed: watch::Sender::default() }
    }

    /// The runners of workers.
    pub(crate) fn all(&self) -> Vec<Rc<Runner>> {
        self.runners.borrow().iter().filter(|runner| runner.seat.is_none()).cloned().collect()
    }

    pub(crate) fn panes(&self) -> Vec<(Seat, Rc<Runner>)> {
        self.runners.borrow().iter().filter_map(|runner| Some((runner.seat.clone()?, runner.clone()))).collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.runners.borrow().is_empty()
    }

    /// Never a pane's runner: what runs below one of those is a host.
    pub(crate) fn by_pid(&self, pid: u32) -> Option<Rc<Runner>> {
        self.runners.borrow().iter().find(|runner| runner.pid.get() == Some(pid) && runner.seat.is_none()).cloned()
    }

    pub(crate) fn remove(&self, runner: &Rc<Runner>) {
        self.runners.borrow_mut().retain(|other| !Rc::ptr_eq(other, runner));
        runner.tickets.take();
        runner.gone.cancel();
        if let Some(pid) = runner.pid.get() {
            // A runner that was killed has left its socket behind.
            let folder = if runner.seat.is_some() { self.home.panes() } else { self.home.runners() };
            _ = fs_err::remove_file(folder.join(pid.to_string()));
        }
        if let Some(seat) = &runner.seat {
            _ = fs_err::remove_dir_all(crew_runner::pane::protocol::folder(&self.home, &seat.id));
            self.panes_changed.send_replace(());
        }
    }

    /// A runner for launches of this identity, started if need be. With `own`, it serves only that conversation on those terms.
    pub(crate) fn runner_for(&self, identity: &str, own: Option<(&str, &str)>) -> Rc<Runner> {
        let (scope, terms) = own.unwrap_or((SHARED, ""));
        let key = format!("{}.{scope}.{}", self.build.modified_ms, fingerprint(&format!("{terms}{identity}")));
        if let Some(runner) = self.runners.borrow().iter().find(|runner| runner.key == key && !runner.closing.get()) {
            return runner.clone();
        }
        for stale in self.runners.borrow().iter().filter(|runner| own.is_some() && runner.scope() == scope) {
            // It holds the conversation's session, and would know nothing of the turns to come.
            stale.close();
        }
        let (home, crew, argument) = (self.home.clone(), self.build.path.clone(), key.clone());
        self.add(key, None, None, async move {
            let pid = crew_api::start_own(&home, &crew, &[protocol::COMMAND, &argument]).await?;
            Line::open_first(&home.runners(), pid).await
        })
    }

    /// Starts a runner for a pane. It counts as seated from now on.
    pub(crate) fn runner_for_pane(&self, seat: Seat) -> Rc<Runner> {
        let (home, crew, id) = (self.home.clone(), self.build.path.clone(), seat.id.clone());
        self.add(id.clone(), Some(seat), None, async move {
            let pid = crew_api::start_own(&home, &crew, &["pane", "run", &id]).await?;
            Line::open_first(&home.panes(), pid).await
        })
    }

    /// Returns at a moment when every order has left this process, which can then exit without dropping a job.
    pub(crate) async fn flush(&self) {
        let behind = || self.runners.borrow().iter().find(|runner| *runner.unsent.borrow() > 0).cloned();
        while let Some(runner) = behind() {
            runner.gone.run_until_cancelled(runner.unsent.subscribe().wait_for(|count| *count == 0)).await;
        }
    }

    /// Takes over a runner that an earlier daemon started.
    pub(crate) fn adopt(&self, key: String, seat: Option<Seat>, line: Line) -> Rc<Runner> {
        self.add(key, seat, Some(line.pid), std::future::ready(Ok(line)))
    }

    /// True for a runner that another build started, which gets no new work.
    pub(crate) fn is_outdated(&self, runner: &Runner) -> bool {
        runner.key.split('.').next() != Some(&self.build.modified_ms.to_string())
    }

    fn add(
        &self,
        key: String,
        seat: Option<Seat>,
        pid: Option<u32>,
        line: impl Future<Output = Result<Line, Error>> + 'static,
    ) -> Rc<Runner> {
        let (orders, queue) = mpsc::unbounded_channel();
        let runner = Rc::new(Runner {
            key,
            seat,
            pid: Cell::new(pid),
            orders,
            unsent: watch::Sender::new(0),
            tickets: RefCell::default(),
            used_at: Cell::new(Instant::now()),
            closing: Cell::new(false),
            gone: CancellationToken::new(),
        });
        self.runners.borrow_mut().push(runner.clone());
        let (inbound, served) = (self.inbound.clone(), runner.clone());
        tokio::task::spawn_local(async move {
            let cause = match line.await {
                Ok(line) => {
                    served.pid.set(Some(line.pid));
                    line.carry(queue, &served, &inbound).await;
                    "The job's runner died".to_owned()
                }
                Err(error) => format!("The job's runner did not start: {error}"),
            };
            served.closing.set(true);
            _ = inbound.send((served, Inbound::Lost(cause))).await;
        });
        runner
    }
}

impl Runner {
    pub(crate) fn send(&self, order: Order) {
        // If the runner is gone, its loss is on its way and ends its jobs.
        if self.orders.send(order).is_ok() {
            self.unsent.send_modify(|count| *count += 1);
        }
    }

    /// Sends an order that has a reply. `None` when the runner goes first.
    pub(crate) async fn request(&self, order: impl FnOnce(u64) -> Order) -> Option<Report> {
        // Random, because a runner repeats its replies to a new daemon.
        let ticket = fastrand::u64(..);
        let (sender, reply) = oneshot::channel();
        self.tickets.borrow_mut().insert(ticket, sender);
        self.send(order(ticket));
        self.gone.run_until_cancelled(reply).await?.ok()
    }

    pub(crate) fn deliver(&self, ticket: u64, reply: Report) {
        self.used_at.set(Instant::now());
        if let Some(waiting) = self.tickets.borrow_mut().remove(&ticket) {
            _ = waiting.send(reply);
        }
    }

    pub(crate) fn close(&self) {
        if !self.closing.replace(true) {
            self.send(Order::Close);
        }
    }

    pub(crate) fn is_closing(&self) -> bool {
        self.closing.get()
    }

    pub(crate) fn owes_replies(&self) -> bool {
        !self.tickets.borrow().is_empty()
    }

    pub(crate) fn is_shared(&self) -> bool {
        self.scope() == SHARED
    }

    fn scope(&self) -> &str {
        self.key.split('.').nth(1).unwrap_or_default()
    }
}

impl Line {
    pub(crate) async fn open(folder: &Path, pid: u32) -> io::Result<(Self, Greeting)> {
        let (reader, orders) = tokio::io::split(crew_platform::connect(&folder.join(pid.to_string())).await?);
        let mut line = Self { pid, entries: Reader::new(reader, wire::MAX_REPLY_BYTES), orders };
        let Ok(greeting) = tokio::time::timeout(std::time::Duration::from_secs(20), line.entries.next()).await else {
            // Its jobs count as interrupted from now on, so if it ever wakes it must not carry on with them.
            wire::send(&mut line.orders, &Order::Close).await?;
            return Err(io::ErrorKind::TimedOut.into());
        };
        Ok((line, greeting?.ok_or(io::ErrorKind::UnexpectedEof)?))
    }

    /// To a runner that has just been started. One that has died since leaves its socket.
    async fn open_first(folder: &Path, pid: u32) -> Result<Self, Error> {
        let opened = Self::open(folder, pid).await;
        Ok(opened.inspect_err(|_| _ = fs_err::remove_file(folder.join(pid.to_string())))?.0)
    }

    /// Carries orders out and entries in, until the runner is gone.
    async fn carry(
        mut self,
        mut queue: mpsc::UnboundedReceiver<Order>,
        runner: &Rc<Runner>,
        inbound: &mpsc::Sender<(Rc<Runner>, Inbound)>,
    ) {
        let write = async {
            while let Some(order) = queue.recv().await
                && wire::send(&mut self.orders, &order).await.is_ok()
            {
                runner.unsent.send_modify(|count| *count -= 1);
            }
            // What the runner wrote before it died is still to be read.
            std::future::pending().await
        };
        let read = async {
            while let Ok(Some(entry)) = self.entries.next().await {
                _ = inbound.send((runner.clone(), Inbound::Entry(entry))).await;
            }
        };
        tokio::select! {
            () = write => {}
            () = read => {}
        }
    }
}

/// Stands for a text that may hold keys.
pub(crate) fn fingerprint(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}
