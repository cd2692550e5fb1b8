//! Where the WorkBuddy app is installed. It exists for macOS and Windows only.

use std::path::PathBuf;

use crew_core::Environment;

const CLI: &str = "app.asar.unpacked/cli/bin/codebuddy";

/// A place where the app may be.
#[derive(Debug, PartialEq)]
pub(super) struct Installation {
    /// The bundled CodeBuddy, a Node script.
    pub(super) script: PathBuf,
    /// What the app's own program may be called. It runs a script as Node would, given `ELECTRON_RUN_AS_NODE`.
    pub(super) programs: Vec<PathBuf>,
}

pub(super) fn installations(app: &str, environment: &Environment) -> Vec<Installation> {
    match std::env::consts::OS {
        "macos" => on_macos(app, environment),
        "windows" => on_windows(app, environment),
        _ => Vec::new(),
    }
}

fn on_macos(app: &str, environment: &Environment) -> Vec<Installation> {
    let folders = [PathBuf::from("/Applications"), crate::launch::home(environment).join("Applications")];
    let installation = |folder: PathBuf| {
        let contents = folder.join(format!("{app}.app/Contents"));
        let programs = [app, "Electron"].map(|name| contents.join("MacOS").join(name)).into();
        Installation { script: contents.join("Resources").join(CLI), programs }
    };
    folders.map(installation).into()
}

fn on_windows(app: &str, environment: &Environment) -> Vec<Installation> {
    let own = environment.get("LOCALAPPDATA").map(|folder| PathBuf::from(folder).join("Programs"));
    let folders = own.into_iter().chain(environment.get("ProgramFiles").map(PathBuf::from));
    let installation = |folder: PathBuf| Installation {
        script: folder.join(app).join("resources").join(CLI),
        programs: vec![folder.join(app).join(format!("{app}.exe"))],
    };
    folders.map(installation).collect()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn the_script_is_looked_for_where_each_system_installs_apps() {
        let variables = [("HOME", "/u"), ("USERPROFILE", "/u"), ("LOCALAPPDATA", "/l"), ("ProgramFiles", "/p")];
        let environment = variables.into_iter().collect();
        let places = on_macos("WorkBuddy AI", &environment).into_iter().chain(on_windows("WorkBuddy", &environment));
        let expected = [
            "/Applications/WorkBuddy AI.app/Contents/Resources",
            "/u/Applications/WorkBuddy AI.app/Contents/Resources",
            "/l/Programs/WorkBuddy/resources",
            "/p/WorkBuddy/resources",
        ];
        assert_eq!(places.map(|place| place.script).collect::<Vec<_>>(), expected.map(|at| Path::new(at).join(CLI)));
    }
}
