//! The pinned agents, and where `cargo xtask agents` keeps them.

use std::{env, path::PathBuf};

/// Moves the cache folder, which all checkouts share.
pub const CACHE_VARIABLE: &str = "CREW_TEST_CACHE";
pub const NODE_MAJOR: &str = "26";
/// The file that marks a folder of the cache as completely installed.
pub const COMPLETE: &str = ".complete";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    Dsh,
    /// The oldest release of DSH that crew supports.
    OldestDsh,
    Claude,
    Codex,
    Grok,
    CodeBuddy,
    /// An ACP agent that acts without asking.
    OpenCode,
    /// An ACP client: the peer in benchmarks.
    Acpx,
}

#[derive(Clone, Copy, Debug)]
pub struct Pin {
    pub command: &'static str,
    /// On PyPI for DSH, on npm for the others.
    pub package: &'static str,
    pub version: &'static str,
}

impl Agent {
    pub const ALL: [Self; 8] = [
        Self::Dsh,
        Self::OldestDsh,
        Self::Claude,
        Self::Codex,
        Self::Grok,
        Self::CodeBuddy,
        Self::OpenCode,
        Self::Acpx,
    ];

    pub const fn pin(self) -> Pin {
        let (command, package, version) = match self {
            Self::Dsh => ("dsh", "deepseek-harness-runtime-bin", "0.2.1rc2"),
            Self::OldestDsh => ("dsh", "deepseek-harness-runtime-bin", "0.1.2rc1"),
            Self::Claude => ("claude", "@anthropic-ai/claude-code", "2.1.361"),
            Self::Codex => ("codex", "@openai/codex", "0.183.0"),
            Self::Grok => ("grok", "@xai-official/grok", "1.0.41"),
            Self::CodeBuddy => ("codebuddy", "@tencent-ai/codebuddy-code", "2.192.0"),
            Self::OpenCode => ("opencode", "opencode-ai", "1.19.6"),
            Self::Acpx => ("acpx", "acpx", "0.28.0"),
        };
        Pin { command, package, version }
    }

    pub fn folder(self) -> PathBuf {
        let Pin { command, version, .. } = self.pin();
        cache().join(format!("{command}-{version}"))
    }

    /// A link to the agent's executable: the native one where its package has one.
    pub fn executable(self) -> PathBuf {
        self.folder().join(self.pin().command)
    }

    /// The wheel that DSH was installed from.
    pub fn wheels(self) -> PathBuf {
        self.folder().join("wheels")
    }

    pub fn is_installed(self) -> bool {
        self.folder().join(COMPLETE).exists() && self.executable().exists()
    }
}

pub fn cache() -> PathBuf {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let folder = variable(CACHE_VARIABLE).unwrap_or_else(|| {
        let user_cache = variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        user_cache.expect("no home folder: set CREW_TEST_CACHE").join("crew-tests")
    });
    std::path::absolute(folder).expect("resolve the cache folder")
}

/// The pinned release of Everything Claude Code, on npm.
pub const ECC: (&str, &str) = ("ecc-universal", "2.0.0");

/// The archive of [`ECC`], alone in a folder of the cache.
pub fn ecc_archive() -> PathBuf {
    let (package, version) = ECC;
    cache().join(format!("ecc-{version}/{package}-{version}.tgz"))
}

/// npm packages that are no agents: the browser's driver, and the package manager behind `dsh plugin`.
pub const PLAYWRIGHT: (&str, &str) = ("playwright", "1.66.1");
pub const PNPM: (&str, &str) = ("pnpm", "12.32.0");

/// The prefix that one of those is installed under.
pub fn npm_prefix((package, version): (&str, &str)) -> PathBuf {
    cache().join(format!("{package}-{version}"))
}

pub fn node_folder() -> PathBuf {
    cache().join(format!("node-{NODE_MAJOR}"))
}

pub fn node() -> PathBuf {
    node_folder().join("bin/node")
}

/// A link to a Python that has pip.
pub fn python() -> PathBuf {
    cache().join("python")
}

/// Where worlds live while their tests run, and stay when those fail.
pub fn worlds() -> PathBuf {
    cache().join("worlds")
}
