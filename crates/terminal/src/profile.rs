//! How to start a program in a pane, as data.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use regex::Captures;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Launch, Pattern, Rules, Size};

/// What an interactive command needs to be followed. Its hook comes with the launch, so no file of the user's changes.
///
/// Arguments, variables and files may hold `{folder}`, where the files are; `{hook_command}`, the hook as a shell
/// command in a JSON string; and `{hook_arguments}`, the hook as a JSON array. Both are valid TOML and YAML too.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// Added after the command's own.
    pub arguments: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Files to write before the start, by name.
    pub files: BTreeMap<String, String>,
    pub rules: Rules,
}

impl Profile {
    /// Writes the files into `folder`, which must be private and last as long as the pane, and fills in the
    /// placeholders. `hook` is a command that gives its further argument, or else its input, to
    /// [`Pane::hook`](crate::Pane::hook), and prints nothing.
    pub fn prepare(
        &self,
        mut command: Vec<String>,
        hook: &[String],
        folder: &Path,
        cwd: PathBuf,
        mut env: BTreeMap<OsString, OsString>,
    ) -> Result<Launch, Error> {
        let placeholder = Pattern::built_in(r"\{(folder|hook_command|hook_arguments)\}").0;
        let quoted: Vec<_> = hook.iter().map(|word| format!("'{}'", word.replace('\'', r"'\''"))).collect();
        let value = |found: &Captures| match &found[1] {
            "folder" => folder.display().to_string(),
            "hook_command" => Value::from(quoted.join(" ")).to_string(),
            _ => Value::from(hook).to_string(),
        };
        let fill = |text: &str| placeholder.replace_all(text, value).into_owned();

        for (name, text) in &self.files {
            if Path::new(name).file_name().is_none_or(|plain| plain != name.as_str()) {
                let problem = format!("the pane's file `{name}` must be a plain name, without a folder");
                return Err(io::Error::new(io::ErrorKind::InvalidInput, problem).into());
            }
            fs_err::create_dir_all(folder)?;
            fs_err::write(folder.join(name), fill(text))?;
        }
        env.extend(self.env.iter().map(|(name, text)| (name.into(), fill(text).into())));
        command.extend(self.arguments.iter().map(|word| fill(word)));
        Ok(Launch { command, cwd, env, size: Size::default(), rules: self.rules.clone() })
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use serde_json::json;

    use super::*;

    pub(crate) fn built_in(name: &str) -> Profile {
        let workers = crew_core::Settings::parse("").unwrap().workers;
        serde_json::from_value(workers.find(name).unwrap().1.pane_profile.clone()).unwrap()
    }

    #[test]
    fn the_hook_stays_one_command_whatever_its_path() {
        let folder = tempfile::tempdir().unwrap();
        let hook = [r#"/a b/it's "{folder}"\crew"#.to_owned(), "hook".to_owned()];
        let prepare = |name: &str| {
            built_in(name).prepare(vec![name.into()], &hook, folder.path(), ".".into(), [].into()).unwrap()
        };

        let settings = fs_err::read(&prepare("claude").command[2]).unwrap();
        let settings: Value = serde_json::from_slice(&settings).unwrap();
        assert_eq!(settings["hooks"]["Stop"][0]["hooks"][0]["command"], r#"'/a b/it'\''s "{folder}"\crew' 'hook'"#);
        assert_eq!(prepare("codex").command[3], format!("notify={}", json!(hook)));
    }

    #[test]
    fn files_stay_in_their_folder() {
        let folder = tempfile::tempdir().unwrap();
        let profile: Profile = serde_json::from_value(json!({"files": {"../x": ""}})).unwrap();
        let error = profile.prepare(vec![], &[], &folder.path().join("pane"), ".".into(), [].into()).err().unwrap();
        assert!(error.to_string().contains("plain name"), "{error}");
    }

    #[test]
    fn profiles_survive_json_and_reject_mistakes() {
        for profile in ["claude", "codex", "grok"].map(built_in) {
            assert_eq!(serde_json::from_value::<Profile>(json!(profile)).unwrap(), profile);
        }
        for rules in [json!({"quiet": 1}), json!({"working": "("}), json!({"interrupt": ["Stop"]})] {
            assert!(serde_json::from_value::<Rules>(rules).is_err());
        }
    }
}
