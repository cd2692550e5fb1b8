//! Generates the reference pages from the command line's grammar, the tools' schemas and the settings, and checks
//! that the committed pages say the same.

use clap::{Arg, Command, CommandFactory};
use crew_api::tools::TOOLS;
use crew_core::{Settings, Worker};
use crew_testkit::check_generated;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

use crate::cli::Cli;

#[test]
fn the_reference_pages_are_current() {
    for (name, page) in [("commands", commands()), ("tools", tools()), ("settings", settings())] {
        let path = format!("{}/../../docs/reference/{name}.md", env!("CARGO_MANIFEST_DIR"));
        check_generated(&path, "<!-- {} -->", &page);
    }
}

fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let line = |cells: [String; N]| {
        format!("| {} |\n", cells.map(|cell| cell.replace('\n', " ").replace('|', "\\|")).join(" | "))
    };
    let body: String = rows.into_iter().map(line).collect();
    if body.is_empty() {
        return body;
    }
    format!("\n{}|{}\n{body}", line(heading.map(str::to_owned)), "---|".repeat(N))
}

fn commands() -> String {
    let mut crew = Cli::command().disable_help_subcommand(true);
    crew.build();
    let codes = crew.get_after_help().unwrap();
    let sections: String = crew.get_subcommands().map(command).collect();
    format!("# Commands\n\nEvery command takes `--json`. {codes}\n{sections}")
}

fn command(own: &Command) -> String {
    if own.is_hide_set() {
        return String::new();
    }
    let below = own.get_subcommands().map(command).collect();
    if own.is_subcommand_required_set() {
        return below;
    }
    let is_listed = |argument: &&Arg| {
        argument.get_help().is_some()
            && !argument.is_hide_set()
            && !["help", "json"].contains(&argument.get_id().as_str())
    };
    let row = |argument: &Arg| {
        let words: Vec<_> =
            argument.get_possible_values().iter().map(|word| format!("`{}`", word.get_name())).collect();
        let takes_words = argument.get_action().takes_values() && !words.is_empty();
        let words = takes_words.then(|| format!("One of {}", words.join(", ")));
        let default = argument.get_default_values().first().filter(|_| argument.get_action().takes_values());
        let default = default.map(|value| format!("Default: `{}`", value.display()));
        let meaning: Vec<_> =
            [argument.get_help().map(ToString::to_string), words, default].into_iter().flatten().collect();
        [format!("`{argument}`"), meaning.join(". ")]
    };
    let usage = own.clone().render_usage().to_string().replace("Usage: ", "").replace(" [OPTIONS]", "");
    let arguments = table(["Argument", "Meaning"], own.get_arguments().filter(is_listed).map(row));
    format!("\n## `{usage}`\n\n{}.\n{arguments}{below}", own.get_about().unwrap())
}

fn tools() -> String {
    let mut tools: Vec<_> = TOOLS.iter().collect();
    tools.sort_by_key(|tool| tool.set);
    let sections = tools.into_iter().map(|tool| {
        let schema = Value::from((tool.schema)());
        let row = |(name, field): (&String, &Value)| {
            let is_required = schema["required"].as_array().is_some_and(|names| names.contains(&name.as_str().into()));
            [format!("`{name}`{}", if is_required { " (required)" } else { "" }), kind(field), meaning(field)]
        };
        let parameters = table(["Parameter", "Type", "Meaning"], fields(&schema).iter().map(row));
        format!("\n## `{}`\n\nIn the set `{}`. {}\n{parameters}", tool.name, tool.set, tool.description)
    });
    let lead =
        "# Tools\n\nAs hosts are told of them. [Using the tools](../tools.md) covers results, waiting and sessions.\n";
    sections.fold(lead.to_owned(), |page, section| page + &section)
}

fn settings() -> String {
    let lead = "[Settings and keys](../settings.md) says where they are kept, and how to change them.";
    format!("# Settings\n\n{lead}\n{}\n## Each worker\n{}", keys::<Settings>(""), keys::<Worker>("workers.NAME."))
}

fn keys<T: JsonSchema>(prefix: &str) -> String {
    let generator = SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator();
    table(["Key", "Type", "Default", "Meaning"], key_rows(prefix, &generator.into_root_schema_for::<T>().to_value()))
}

fn key_rows(prefix: &str, schema: &Value) -> Vec<[String; 4]> {
    let rows = fields(schema).iter().flat_map(|(name, field)| {
        if field.get("properties").is_some() {
            return key_rows(&format!("{prefix}{name}."), field);
        }
        assert!(field.get("description").is_some(), "`{prefix}{name}` needs a doc comment");
        vec![[format!("`{prefix}{name}`"), kind(field), format!("`{}`", field["default"]), meaning(field)]]
    });
    rows.collect()
}

fn fields(schema: &Value) -> &Map<String, Value> {
    schema["properties"].as_object().unwrap()
}

fn meaning(field: &Value) -> String {
    field["description"].as_str().unwrap_or_default().trim_end_matches('.').to_owned()
}

fn kind(field: &Value) -> String {
    let words = |list: &Value| -> Vec<String> {
        let list = list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice);
        list.iter().filter_map(Value::as_str).filter(|word| *word != "null").map(str::to_owned).collect()
    };
    match (&field["enum"], field["anyOf"].as_array()) {
        (Value::Array(_), _) => format!("`{}`", words(&field["enum"]).join("`, `")),
        (_, Some(choices)) => choices.iter().map(kind).filter(|kind| !kind.is_empty()).collect::<Vec<_>>().join(" or "),
        _ => words(&field["type"]).join(" or "),
    }
}
