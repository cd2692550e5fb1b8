//! What the installed build can do, read from `agy --help`. Its flags differ from version to version.

use crew_core::Failure;

use super::Program;

const MAX_HELP_BYTES: usize = 64 * 1024;

pub(super) struct Help(String);

impl Help {
    pub(super) async fn read(Program { launch, spawner }: &Program) -> Result<Self, Failure> {
        match spawner.keeping_stderr(MAX_HELP_BYTES).output(launch, &["--help"], &launch.environment).await {
            Ok(text) => Ok(Self(text)),
            // Some builds print it to standard error, which the failure quotes.
            Err(failure) if failure.message.contains("--print") => Ok(Self(failure.message)),
            Err(failure) => Err(failure),
        }
    }

    pub(super) fn has_acp(&self) -> bool {
        self.has("acp")
    }

    /// Whether a flag or a subcommand is listed.
    pub(super) fn has(&self, name: &str) -> bool {
        self.line(name).is_some()
    }

    /// The values that a flag's description lists in parentheses.
    pub(super) fn values(&self, flag: &str) -> Vec<&str> {
        let list = self.line(flag).and_then(|line| Some(line.split_once('(')?.1.split_once(')')?.0));
        list.into_iter().flat_map(|list| list.split([',', '|'])).map(str::trim).collect()
    }

    fn line(&self, name: &str) -> Option<&str> {
        self.0.lines().find(|line| {
            let names = line.trim_start().split("  ").next().unwrap_or_default();
            names.split([',', ' ']).any(|word| word == name)
        })
    }
}
