//! A caller's environment variables on their way to a worker. They are held in memory only.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Tells the daemon which job a worker's call comes from. DSH passes on only names that start with `DSH_`.
pub const CREDENTIAL_VARIABLE: &str = "DSH_CREW_PASS";

/// Carries the caller's umask, which is as much a part of its environment as the variables are.
const FILE_MASK_VARIABLE: &str = "CREW_UMASK";

/// What hosts set for their own session. A worker that saw these would take itself for part of that session.
/// A name that ends in `*` is a prefix.
const SESSION_MARKERS: &[&str] = &[
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_*",
    "CLAUDE_CODE_EFFORT_LEVEL",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_LAUNCHED_BY_*",
    "CLAUDE_CODE_MESSAGING_*",
    "CLAUDE_CODE_SESSION_*",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_EFFORT",
    "CLAUDE_ENV_FILE",
    "CLAUDE_PID",
    "CLAUDE_PLUGIN_*",
    "CLAUDE_PROJECT_DIR",
    "CODEX_SANDBOX*",
    "CODEX_SESSION_ID",
    "CODEX_THREAD_ID",
    "DSH_CREW_*",
    "DSH_PERMISSION_MODE",
    "DSH_PROFILE",
    "DSH_SESSION_ID",
    "DSH_WEB_URL",
    "GROK_SANDBOX",
    "GROK_SESSION_ID",
];

/// What differs from one shell or terminal tab to the next without changing what a program does.
const PER_SHELL: &[&str] = &[
    // cmd.exe keeps each drive's current folder, and the last exit code, in such names.
    "=*",
    "_",
    "ALACRITTY_*",
    "ATUIN_*",
    "COLUMNS",
    "GNOME_TERMINAL_*",
    "GPG_TTY",
    "ITERM_SESSION_ID",
    "KITTY_*",
    "LINES",
    "OLDPWD",
    "PWD",
    "SECURITYSESSIONID",
    "SHLVL",
    "SSH_CLIENT",
    "SSH_CONNECTION",
    "SSH_TTY",
    "STARSHIP_SESSION_KEY",
    "STY",
    "TERM_SESSION_ID",
    "TMUX",
    "TMUX_PANE",
    "WEZTERM_PANE",
    "WINDOW",
    "WINDOWID",
    "WT_SESSION",
    "XDG_SESSION_ID",
    "ZELLIJ_PANE_ID",
];

/// A variable with one of these as a `_`-separated word of its name holds a credential or the way to one.
const CREDENTIAL_WORDS: &[&str] =
    &["KEY", "KEYS", "PASS", "PAT", "PWD", "AUTH", "COOKIE", "DSN", "JWT", "WEBHOOK", "CREDS", "SECRETS"];
/// The same, as the end of a word: `PGPASSWORD`, `GIT_ASKPASS`.
const CREDENTIAL_SUFFIXES: &[&str] = &[
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "APIKEY",
    "ASKPASS",
    "CREDENTIAL",
    "CREDENTIALS",
    "AUTHORIZATION",
];
const CREDENTIAL_NAMES: &[&str] = &[
    "BW_SESSION",
    "DBUS_SESSION_BUS_ADDRESS",
    "GPG_AGENT_INFO",
    "KRB5CCNAME",
    "KUBECONFIG",
    "OP_SESSION_*",
    "SSHPASS",
    "VSCODE_GIT_IPC_HANDLE",
    "VSCODE_IPC_HOOK_CLI",
    "XAUTHORITY",
];

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    /// A shorter value would match ordinary text, and is no real key.
    pub const MIN_KEY_BYTES: usize = 8;

    /// Whether the text could name a variable in any shell, as a key that was pasted in its place could not.
    pub fn is_name(text: &str) -> bool {
        text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    }

    /// Whether a variable holds a credential or leads to one, by its name or its value.
    pub fn is_credential(name: &str, value: &str) -> bool {
        let name = name.to_ascii_uppercase();
        let is_credential_word = |word: &str| {
            CREDENTIAL_WORDS.contains(&word) || CREDENTIAL_SUFFIXES.iter().any(|suffix| word.ends_with(suffix))
        };
        // `GIT_CONFIG_KEY_0` is the name of a git setting, and git fails without it.
        let is_exempt = name == "PWD" || name.starts_with("GIT_CONFIG_KEY_");
        let authority = value.split_once("://").and_then(|(_, rest)| rest.split('/').next());
        let has_url_password =
            authority.and_then(|authority| authority.rsplit_once('@')).is_some_and(|(user, _)| user.contains(':'));
        !is_exempt && (name.split('_').any(is_credential_word) || is_listed(&name, CREDENTIAL_NAMES))
            || has_url_password
            || value.contains("PRIVATE KEY-----")
    }

    /// A variable's value, unless it is unset or empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(self.spelling(name)).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The name as it is written here. On Windows `Path` and `PATH` are one variable.
    fn spelling<'a>(&'a self, name: &'a str) -> &'a str {
        let known = cfg!(windows).then(|| self.0.keys().find(|key| key.eq_ignore_ascii_case(name)));
        known.flatten().map_or(name, String::as_str)
    }

    pub fn set(&mut self, name: impl Into<String>, value: impl Into<String>) {
        self.0.insert(self.spelling(&name.into()).to_owned(), value.into());
    }

    pub fn set_default(&mut self, name: &str, value: impl Into<String>) {
        if self.get(name).is_none() {
            self.set(name, value);
        }
    }

    pub fn remove(&mut self, name: &str) {
        let name = self.spelling(name).to_owned();
        self.0.remove(&name);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn with_file_mask(mut self, mask: Option<u16>) -> Self {
        self.0.extend(mask.map(|mask| (FILE_MASK_VARIABLE.to_owned(), format!("{mask:03o}"))));
        self
    }

    pub fn file_mask(&self) -> Option<u16> {
        u16::from_str_radix(self.get(FILE_MASK_VARIABLE)?, 8).ok()
    }

    pub fn without_session_markers(mut self) -> Self {
        self.0.retain(|name, _| !is_listed(name, SESSION_MARKERS));
        // Codex puts a folder of its own helpers in front, under a new name in each session.
        let separator = if cfg!(windows) { ";" } else { ":" };
        for (_, path) in self.0.iter_mut().filter(|(name, _)| name.eq_ignore_ascii_case("PATH")) {
            let kept = path.split(separator).filter(|folder| !folder.contains("codex-arg0"));
            *path = kept.collect::<Vec<_>>().join(separator);
        }
        self
    }

    /// Two jobs may share a runtime when these agree.
    pub fn lasting(&self) -> impl Iterator<Item = (&str, &str)> {
        self.iter().filter(|(name, _)| !is_listed(name, PER_SHELL))
    }

    /// The values that must not be stored. A short one, a plain word such as `postgres` or a key file's path is no
    /// real secret, and hiding it would garble ordinary text.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let is_secret = |(name, value): &(&str, &str)| {
            let name = name.to_ascii_uppercase();
            let is_word = value.len() < 20 && value.chars().all(char::is_alphabetic);
            ["KEY", "TOKEN", "SECRET", "PASSWORD", "PASS"].iter().any(|mark| name.ends_with(mark))
                && value.len() >= Self::MIN_KEY_BYTES
                && !is_word
                && !value.starts_with(['/', '~'])
                && !std::path::Path::new(value).is_absolute()
        };
        self.iter().filter(is_secret).map(|(_, value)| value)
    }
}

fn is_listed(name: &str, list: &[&str]) -> bool {
    list.iter().any(|entry| entry.strip_suffix('*').map_or(name == *entry, |prefix| name.starts_with(prefix)))
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

/// Shows names only, so that a stray `{:?}` cannot put a key in a log.
impl std::fmt::Debug for Environment {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_set().entries(self.0.keys()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_could_be_a_key_is_a_secret() {
        let pairs = [
            ("PGPASSWORD", "hunter2hunter2"),
            ("DB_PASSWORD", "postgres"),
            ("SSH_KEY", "/home/a/.ssh/id"),
            ("A", "sk-123456"),
        ];
        assert_eq!(pairs.into_iter().collect::<Environment>().secrets().collect::<Vec<_>>(), ["hunter2hunter2"]);
    }

    #[test]
    fn credentials_are_recognized_by_name_or_value() {
        for name in [
            "AWS_SECRET_ACCESS_KEY",
            "AWS_ACCESS_KEY_ID",
            "gh_token",
            "PGPASSWORD",
            "SSH_AUTH_SOCK",
            "MYSQL_PWD",
            "OP_SESSION_team",
        ] {
            assert!(Environment::is_credential(name, "value"), "{name}");
        }
        for name in ["PATH", "PWD", "OLDPWD", "GIT_AUTHOR_NAME", "MAX_THINKING_TOKENS", "KEYBOARD", "GIT_CONFIG_KEY_0"]
        {
            assert!(!Environment::is_credential(name, "value"), "{name}");
        }
        assert!(Environment::is_credential("DATABASE_URL", "postgres://app:hunter2@db/x"));
        assert!(!Environment::is_credential("DATABASE_URL", "postgres://app@db:5432/x@y"));
        assert!(Environment::is_credential("IDENTITY", "-----BEGIN OPENSSH PRIVATE KEY-----"));
    }

    #[test]
    fn a_host_session_is_left_behind_and_its_settings_are_kept() {
        let names = ["CLAUDECODE", "CLAUDE_CODE_MESSAGING_TOKEN", "CLAUDE_CONFIG_DIR", "DSH_HOME", "PWD"];
        let environment = names.into_iter().map(|name| (name, "1")).collect::<Environment>().without_session_markers();
        assert_eq!(format!("{environment:?}"), r#"{"CLAUDE_CONFIG_DIR", "DSH_HOME", "PWD"}"#);
        assert_eq!(environment.lasting().count(), 2);
    }
}
