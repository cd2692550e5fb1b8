//! Watches a running command: its output, its deadline and its cancellation.

use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use crew_core::redaction::{RedactedTail, Redactor};

use super::Ending;
use crate::platform::{Pipes, ProcessTree};

/// How much of the end of a command's output is kept.
pub const TAIL_BYTES: usize = 8 << 10;

/// How long to wait for the end of the output, which a process that could not be ended may hold open.
const DRAIN: Duration = Duration::from_secs(2);

/// Ends the commands that it is given to, from any thread. Clones share one state, and it stays cancelled.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<(Mutex<bool>, Condvar)>);

impl Cancel {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn cancel(&self) {
        *lock(&self.0.0) = true;
        self.wake();
    }

    pub fn is_cancelled(&self) -> bool {
        *lock(&self.0.0)
    }

    fn wake(&self) {
        let _held = lock(&self.0.0);
        self.0.1.notify_all();
    }

    fn wait(&self, timeout: Duration, is_done: impl Fn() -> bool) {
        drop(self.0.1.wait_timeout_while(lock(&self.0.0), timeout, |cancelled| !*cancelled && !is_done()));
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone)]
struct Tail(Arc<Mutex<RedactedTail>>);

impl Write for Tail {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(&self.0).push_chunk(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn supervise(
    tree: ProcessTree,
    Pipes { mut output, wait_for_exit }: Pipes,
    timeout: Duration,
    cancel: &Cancel,
    redactor: Redactor,
) -> (Ending, Option<i32>, String) {
    let tail = Tail(Arc::new(Mutex::new(RedactedTail::new(redactor, TAIL_BYTES))));
    let (sender, drained) = mpsc::channel();
    let mut writer = tail.clone();
    thread::spawn(move || sender.send(io::copy(&mut output, &mut writer)));

    let exit = Arc::new(OnceLock::new());
    let (exit_slot, waker) = (Arc::clone(&exit), cancel.clone());
    thread::spawn(move || {
        exit_slot.get_or_init(wait_for_exit);
        waker.wake();
    });
    cancel.wait(timeout, || exit.get().is_some());
    let (ending, exit_code) = match exit.get() {
        Some(code) => (Ending::Finished, *code),
        None if cancel.is_cancelled() => (Ending::Cancelled, None),
        None => (Ending::TimedOut, None),
    };
    drop(tree);
    let _ = drained.recv_timeout(DRAIN);
    let text = std::mem::take(&mut *lock(&tail.0)).into_text();
    (ending, exit_code, text)
}
