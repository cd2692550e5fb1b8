//! The task that moves bytes between the PTY and the pane, and sees the program out.

use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::platform::{Child, Reader};
use crate::shared::Shared;

/// Output handled before other tasks get their turn.
const BATCH: usize = 32 << 10;
/// How long the last output is awaited when the program has exited but something else keeps its terminal open.
const LAST_OUTPUT: Duration = Duration::from_millis(500);

/// Runs until the program has exited. A change of `grace`, or the end of its sender, closes the terminal; a program
/// that outlasts the grace is killed.
pub(crate) async fn run(shared: Arc<Shared>, reader: Reader, mut child: Child, mut grace: watch::Receiver<Duration>) {
    let mut reading = Box::pin(read(&shared, reader));
    let mut open = true;
    let exit = loop {
        tokio::select! {
            () = &mut reading, if open => open = false,
            () = write(&shared) => {}
            exit = child.wait() => break Some(exit),
            _ = grace.changed() => break None,
        }
    };
    if exit.is_some() && open {
        _ = timeout(LAST_OUTPUT, &mut reading).await;
    }
    drop(reading);
    shared.update(|core| core.writer = None);
    let grace = *grace.borrow();
    let exit = match exit {
        Some(exit) => exit,
        None if let Ok(exit) = timeout(grace, child.wait()).await => exit,
        None => {
            child.kill();
            child.wait().await
        }
    };
    shared.update(|core| core.exit = Some(exit));
}

/// Reads until the terminal has no other user, which Linux reports as an error.
async fn read(shared: &Shared, mut reader: Reader) {
    let mut buffer = vec![0; BATCH];
    let mut open = true;
    while open {
        let mut batch = ReadBuf::new(&mut buffer);
        poll_fn(|context| {
            while open && batch.remaining() > 0 {
                let before = batch.remaining();
                match Pin::new(&mut reader).poll_read(context, &mut batch) {
                    Poll::Ready(result) => open = result.is_ok() && batch.remaining() < before,
                    Poll::Pending if batch.filled().is_empty() => return Poll::Pending,
                    Poll::Pending => break,
                }
            }
            Poll::Ready(())
        })
        .await;
        shared.update(|core| core.output(batch.filled()));
        tokio::task::yield_now().await;
    }
}

/// Writes some of the backlog, once there is any.
async fn write(shared: &Shared) {
    while shared.lock().backlog.is_empty() {
        shared.input_queued.notified().await;
    }
    let written = poll_fn(|context| {
        let core = &mut *shared.lock();
        let Some(writer) = &mut core.writer else { return Poll::Ready(false) };
        Pin::new(&mut writer.input).poll_write(context, core.backlog.as_slices().0).map(|result| {
            let count = result.unwrap_or(0);
            core.backlog.drain(..count);
            count > 0 || core.backlog.is_empty()
        })
    });
    if written.await {
        shared.changed.notify_waiters();
    } else {
        // The terminal takes no input any more. The backlog stays, so that a sender learns of it.
        pending::<()>().await;
    }
}
