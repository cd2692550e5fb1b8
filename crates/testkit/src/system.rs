//! The machine's own programs that a world may use.
//!
//! A world's `PATH` is one folder of links, so that an agent installed on the machine can never be picked up.

use std::{env, path::PathBuf};

/// Programs that the tests cannot do without, each with its Debian package.
pub const REQUIRED: [(&str, &str); 11] = [
    ("bwrap", "bubblewrap"),
    ("chromium", "chromium"),
    ("curl", "curl"),
    ("git", "git"),
    ("ip", "iproute2"),
    ("mount", "mount"),
    ("setpriv", "util-linux"),
    ("setsid", "util-linux"),
    ("socat", "socat"),
    ("tmux", "tmux"),
    ("unshare", "util-linux"),
];

/// Linked into every world when the machine has them.
pub(crate) const EVERYDAY: &str = "awk base64 basename bash bwrap cat chmod cmp cp cut date dd diff dirname du echo env \
    expr false find flock getconf git grep gzip head hostname id kill ln locale ls mkdir mkfifo mktemp mv nohup od \
    printenv printf ps pwd readlink realpath rm rmdir sed seq setsid sh sha256sum sleep socat sort stat stty sync tail \
    tar tee test timeout tmux touch tput tr true tty uname uniq wc which whoami xargs yes";

/// Looks in the system's folders first: version managers put shims on `PATH` that need the real home folder.
pub fn find(program: &str) -> Option<PathBuf> {
    let system = ["/usr/bin", "/bin", "/usr/sbin", "/sbin", "/usr/local/bin"].map(PathBuf::from);
    let path = env::var_os("PATH").unwrap_or_default();
    system.into_iter().chain(env::split_paths(&path)).map(|folder| folder.join(program)).find(|file| file.is_file())
}

pub(crate) fn require(program: &str) -> PathBuf {
    find(program).unwrap_or_else(|| panic!("`{program}` is not installed: run `cargo xtask agents`"))
}
