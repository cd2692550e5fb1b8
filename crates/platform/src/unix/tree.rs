//! Who is above whom.

#[cfg(not(target_os = "linux"))]
use super::adoption::parent_of;
#[cfg(target_os = "linux")]
use super::process::parent_of;

/// The process and everything above it, nearest first. `None` when the line cannot be followed to its end.
pub fn lineage(pid: u32) -> Option<Vec<u32>> {
    // A process in the middle may exit while the line is read; its children then have a new parent.
    (0..3).find_map(|_| {
        let mut line = vec![pid];
        loop {
            match parent_of(*line.last()?)? {
                parent if parent == 0 || line.contains(&parent) => return Some(line),
                parent => line.push(parent),
            }
        }
    })
}
