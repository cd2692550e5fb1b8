//! `crew config`. It works on the file alone, so it can mend settings that stop everything else.

use clap::{Args, Subcommand};
use crew_api::{Error, Home};
use crew_core::{settings, text};
use serde_json::{Value, json};

use crate::terminal::{self, Exit, Output};

#[derive(Debug, Args)]
pub(crate) struct Config {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Print one setting, such as `limits.running`
    Get { key: String },
    /// Change settings. A value is JSON, or else plain text
    Set {
        #[arg(required = true, value_names = ["KEY", "VALUE"], num_args = 2.., allow_negative_numbers = true)]
        pairs: Vec<String>,
    },
    /// Put a setting back to its default
    Unset { key: String },
    /// Print the settings file's path
    Path,
}

impl Config {
    pub(crate) fn execute(self, output: Output) -> Result<Exit, Error> {
        let home = Home::find()?;
        let changes = match &self.action {
            None => return terminal::write_json(&home.settings()?.shown(), true).map(|()| Exit::DONE),
            Some(Action::Path) => {
                let path = home.settings_file().display().to_string();
                return output.report(&json!({ "path": path }), || path.clone()).map(|()| Exit::DONE);
            }
            Some(Action::Get { key }) => {
                let value = look_up(home.settings()?.shown(), key)?;
                let plain = || value.as_str().map_or_else(|| value.to_string(), text::printable);
                return output.report(&value, plain).map(|()| Exit::DONE);
            }
            Some(Action::Unset { key }) => vec![(key.as_str(), None)],
            Some(Action::Set { pairs }) => match pairs.as_chunks() {
                (pairs, []) => pairs.iter().map(|[key, value]| (key.as_str(), Some(value.as_str()))).collect(),
                _ => return Err(Error::invalid("Give a value for each key.")),
            },
        };

        home.edit_settings(|text| settings::edit(text, &changes))?;
        let shown = home.settings()?.shown();
        let line = |(key, _): &(&str, _)| format!("{key} = {}", look_up(shown.clone(), key).unwrap_or_default());
        output.report(&shown, || changes.iter().map(line).collect::<Vec<_>>().join("\n"))?;
        Ok(Exit::DONE)
    }
}

fn look_up(settings: Value, key: &str) -> Result<Value, Error> {
    key.trim().split('.').try_fold(settings, |mut value, name| {
        let hint =
            text::suggestion(name, value.as_object().into_iter().flat_map(|object| object.keys().map(String::as_str)));
        value.get_mut(name).map(Value::take).ok_or_else(|| Error::invalid(format!("there is no setting `{key}`{hint}")))
    })
}
