//! Waiting for a caller who may come in.

use std::io;
use std::time::Duration;

use crate::{Listener, Stream};

/// A fault such as too many open files lasts a while, and would be met again at once.
const PAUSE: Duration = Duration::from_millis(100);

impl Listener {
    /// The next connection for which `judge` gives something, with what it gave. It is shown the id of the caller's
    /// process, where that can be seen from here. A fault is passed to `report`, and waited out.
    pub async fn admit<T>(&self, judge: impl Fn(Option<u32>) -> Option<T>, report: impl Fn(io::Error)) -> (Stream, T) {
        loop {
            match self.accept().await {
                Ok((stream, pid)) => {
                    if let Some(verdict) = judge(pid) {
                        return (stream, verdict);
                    }
                }
                Err(error) => {
                    report(error);
                    tokio::time::sleep(PAUSE).await;
                }
            }
        }
    }
}
