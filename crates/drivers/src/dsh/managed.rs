//! The copy of DSH that crew installs for someone who has none.

use std::path::{Path, PathBuf};

use crew_core::Refusal;

use crate::Launch;

/// The official runtime, as pip names it.
pub const PACKAGE: &str = "deepseek-harness-runtime-bin";
pub const VERSION: &str = "0.2.1rc2";

/// Where the package is unpacked, given the drivers' folder.
pub fn location(folder: &Path) -> PathBuf {
    folder.join(format!("dsh-{VERSION}"))
}

/// The executable itself, which needs no Python. Beside it lies a ripgrep with a longer name.
pub fn program(folder: &Path) -> Option<PathBuf> {
    let files = location(folder).join("deepseek_harness_runtime/runtime").read_dir().ok()?.flatten();
    let programs = files.filter(|file| file.file_name().to_string_lossy().starts_with("deepseek-harness-sdk-runtime-"));
    programs.min_by_key(|file| file.file_name().len()).map(|file| file.path())
}

/// The user's own `dsh` if there is one, or else crew's copy.
pub(super) fn find(launch: &Launch) -> Result<PathBuf, Refusal> {
    match launch.find_on_path() {
        Err(refusal) if refusal.missing.as_deref() == Some("dsh") => program(&launch.folder).ok_or_else(|| Refusal {
            error: "DeepSeek Harness is not installed. Run `crew doctor --fix` to install it.".to_owned(),
            ..refusal
        }),
        found => found,
    }
}
