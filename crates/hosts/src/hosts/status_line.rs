//! A host's status line: crew's alone, beside the user's own, or inside claude-hud.
//!
//! The user's command can always be read back out of the wired one, so unwiring needs no record.

use std::path::Path;

use serde_json::Value;

use crate::context::Launch;
use crate::platform;
use crate::setup::Section;
use crate::tree::{self, Table, WrongType};

const REFRESH_SECONDS_ALONE: u64 = 1;
/// The user's command may be slow.
const REFRESH_SECONDS_SHARED: u64 = 3;

const HUD_OPT_IN: &str = "export CLAUDE_HUD_ALLOW_EXTRA_CMD=1; ";
const HUD_OPTION: &str = " --extra-cmd ";
/// Ends a `bash -c '…'` script so that it hands the following arguments on. The last word is its `$0`.
const PASS_ARGUMENTS: &str = r#" "$@"' claude-hud"#;

pub(super) struct StatusLine {
    pub(super) launch: Launch,
    /// Where its table is in the host's settings.
    pub(super) path: &'static [&'static str],
    pub(super) refresh_key: &'static str,
    /// Whether the host's schema requires `type` and `command` in the table.
    pub(super) needs_command: bool,
}

impl Section for StatusLine {
    fn add(&self, settings: &mut Table, notes: &mut Vec<String>) -> Result<(), WrongType> {
        let line = tree::table(settings, self.path)?;
        // The user chose the host's built-in line, or none.
        if line.get("type").is_some_and(|kind| kind != "command") {
            return Ok(());
        }
        let present = line.get("command").and_then(Value::as_str).unwrap_or_default().to_owned();
        let theirs = match self.unwired(&present) {
            Some(theirs) => theirs,
            // The user has worked crew into a command of their own.
            None if self.mentions_crew(&present) => return Ok(()),
            None => without_earlier_plugin(&present),
        };
        let (command, note) = self.wired(&theirs);
        if command != present {
            notes.extend(note.map(str::to_owned));
        }
        line.insert("type".into(), "command".into());
        line.insert("command".into(), command.into());
        // Without it the line stands still while the host waits for a worker.
        let seconds = if theirs.trim().is_empty() { REFRESH_SECONDS_ALONE } else { REFRESH_SECONDS_SHARED };
        line.entry(self.refresh_key).or_insert(seconds.into());
        Ok(())
    }

    fn remove(&self, settings: &mut Table) {
        let Some(line) = tree::existing_table(settings, self.path) else { return };
        match line.get("command").and_then(Value::as_str).and_then(|command| self.unwired(command)) {
            Some(theirs) if theirs.is_empty() => {
                line.shift_remove("command");
                tree::remove_if(line, &["type"], |kind| kind == "command");
                tree::remove_if(line, &[self.refresh_key], |seconds| seconds == REFRESH_SECONDS_ALONE);
                tree::remove_if(settings, self.path, |line| line.as_object().is_some_and(Table::is_empty));
            }
            Some(theirs) => {
                line.insert("command".into(), theirs.into());
                tree::remove_if(line, &[self.refresh_key], |seconds| seconds == REFRESH_SECONDS_SHARED);
            }
            None => {}
        }
    }

    /// Keys that the user added stay, in a table that the host still accepts.
    fn settle(&self, settings: &mut Table, present: &Table) {
        if self.needs_command
            && self.command(present).and_then(|command| self.unwired(command)).is_some_and(|theirs| theirs.is_empty())
            && let Some(line) = tree::existing_table(settings, self.path)
        {
            line.entry("type").or_insert("command".into());
            line.entry("command").or_insert("".into());
        }
    }

    fn leftover(&self, settings: &Table) -> Option<&'static str> {
        self.mentions_crew(self.command(settings)?).then_some(
            "Your status line still runs `crew statusline`, in a command that you edited. Take it out by hand.",
        )
    }
}

impl StatusLine {
    fn command<'a>(&self, settings: &'a Table) -> Option<&'a str> {
        tree::get(settings, self.path)?["command"].as_str()
    }

    /// Crew's path now and at earlier installs, as a command has it.
    fn programs(&self) -> impl Iterator<Item = String> {
        self.launch.recorded_programs.iter().chain([&self.launch.program]).map(|path| platform::shell_path(path))
    }

    /// Whether `crew statusline` is anywhere in the command, however deeply quoted.
    fn mentions_crew(&self, command: &str) -> bool {
        let is_crew = |word| is_named_crew(word) || self.programs().any(|path| bare_words(&path).last() == Some(&word));
        bare_words(command).windows(2).any(|pair| pair[1] == "statusline" && is_crew(pair[0]))
    }

    fn wired(&self, theirs: &str) -> (String, Option<&'static str>) {
        let Launch { program, crew_home, .. } = &self.launch;
        let variable = crew_home.as_ref().map_or_default(|home| format!("CREW_HOME={} ", quote(home)));
        let crew = format!("{variable}{} statusline", quote(&platform::shell_path(program)));
        if theirs.trim().is_empty() {
            (crew, None)
        } else if let Some(hud) = hud_taking_arguments(theirs) {
            let command = format!("{HUD_OPT_IN}{hud}{HUD_OPTION}{}", quote(&format!("{crew} --hud")));
            (command, Some("claude-hud is your status line. Crew's segment is added as its extra command."))
        } else {
            let command = format!("{crew} --beside {}", quote(theirs));
            (command, Some("Your status line is kept, with crew's segment in front of it."))
        }
    }

    /// The user's part of a command that crew wired, which may be empty; `None` for any other command.
    fn unwired(&self, command: &str) -> Option<String> {
        if let Some((hud, extra)) = command.strip_prefix(HUD_OPT_IN).and_then(|rest| rest.split_once(HUD_OPTION)) {
            let [extra] = &shell_words::split(extra).ok()?[..] else { return None };
            let hud = hud.strip_suffix(PASS_ARGUMENTS).map_or_else(|| hud.to_owned(), |script| format!("{script}'"));
            return (self.crew_options(extra)? == ["--hud"]).then_some(hud);
        }
        match &self.crew_options(command)?[..] {
            [] => Some(String::new()),
            [option, theirs] if option == "--beside" => Some(theirs.clone()),
            _ => None,
        }
    }

    /// The words after `crew statusline`, wherever that crew is installed.
    fn crew_options(&self, command: &str) -> Option<Vec<String>> {
        let mut words = shell_words::split(command).ok()?.into_iter().skip_while(|word| word.starts_with("CREW_HOME="));
        let program = words.next()?;
        let is_crew = is_named_crew(&program) || self.programs().any(|path| path == program);
        (is_crew && words.next()? == "statusline").then(|| words.collect())
    }
}

fn is_named_crew(program: &str) -> bool {
    Path::new(program).file_stem().is_some_and(|stem| stem == "crew")
}

/// What stands between a command's spaces, quotes and operators.
fn bare_words(command: &str) -> Vec<&str> {
    command.split(|c: char| c.is_whitespace() || r#"'"\`()|;&<>"#.contains(c)).filter(|word| !word.is_empty()).collect()
}

/// The outline of a command that crew wired around the user's, which may hold a secret.
pub(crate) fn masked_status_line(command: &str) -> Option<&'static str> {
    if command.starts_with(HUD_OPT_IN) && command.contains(" statusline --hud") {
        Some("… --extra-cmd '… statusline --hud'")
    } else {
        command.contains(" statusline --beside ").then_some("… statusline --beside '…'")
    }
}

/// One word for a POSIX shell. Single quotes throughout, which keeps the user's command readable.
fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// The command, changed so that appended arguments reach claude-hud; `None` unless it is certain that they do.
///
/// claude-hud's setup writes `RUNTIME SCRIPT`, or `bash -c '…; exec RUNTIME SCRIPT'`. It takes one extra command only.
fn hud_taking_arguments(command: &str) -> Option<String> {
    if !platform::SYSTEM_SHELL_IS_POSIX || !command.contains("claude-hud") || command.contains("--extra-cmd") {
        return None;
    }
    let script = command.rsplit(' ').next()?.trim_end_matches(['\'', '"']);
    let is_hud = (script.contains("claude-hud") || script.contains("plugin_dir"))
        && ["index.js", "index.ts", "statusline.mjs"].iter().any(|name| script.ends_with(name));
    // The last word is elsewhere if the command ends in a comment.
    let words = shell_words::split(command).ok().filter(|_| is_hud && !command.contains(" #"))?;
    match &words[..] {
        [.., option, _] if option == "-c" || option == "-lc" => {
            Some(format!("{}{PASS_ARGUMENTS}", command.strip_suffix('\'')?))
        }
        _ if words.iter().any(|word| word == "-c") => None,
        _ => Some(command.to_owned()),
    }
}

/// The command without the JavaScript plugin's status line or claude-hud segment.
fn without_earlier_plugin(command: &str) -> String {
    if command.starts_with("bash ") && command.replace('\\', "/").ends_with("dsh-crew/statusline/statusline.sh") {
        return String::new();
    }
    let parts = command.split_once(r#" --extra-cmd "bash "#);
    let parts = parts.and_then(|(head, rest)| Some((head, rest.split_once(r#"worker-segment.sh""#)?.1)));
    parts.map_or_else(|| command.to_owned(), |(head, tail)| format!("{head}{tail}"))
}
