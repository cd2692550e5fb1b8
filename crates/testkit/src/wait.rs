//! Waiting for a condition, under a deadline that is generous enough for a loaded machine.

use std::{
    thread,
    time::{Duration, Instant},
};

const PATIENCE: Duration = Duration::from_mins(1);

/// Polls until `condition` holds. Panics with `description` after a minute.
#[track_caller]
pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    wait_for(description, || condition().then_some(()));
}

/// Polls until `probe` gives a value. Panics with `description` after a minute.
#[track_caller]
pub fn wait_for<T>(description: &str, probe: impl FnMut() -> Option<T>) -> T {
    let Some(value) = poll(probe) else { panic!("gave up after {PATIENCE:?} of waiting for: {description}") };
    value
}

pub(crate) fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    loop {
        let waited = started.elapsed();
        let value = probe();
        if value.is_some() || waited > PATIENCE {
            return value;
        }
        thread::sleep((waited / 10).clamp(Duration::from_millis(1), Duration::from_millis(50)));
    }
}
