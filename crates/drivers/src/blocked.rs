//! Telling that a sandbox stopped a step. No agent reports that, so it goes by the output of a step that failed.

/// How programs word a write that the sandbox stopped.
const BLOCKED: [&str; 7] = [
    "Device or resource busy",
    ": Permission denied",
    "EACCES",
    "EROFS",
    "denied by sandbox",
    "Operation not permitted",
    "Read-only file system",
];

pub(crate) fn by_sandbox(output: &str) -> bool {
    BLOCKED.iter().any(|words| output.contains(words))
}
