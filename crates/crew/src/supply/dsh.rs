//! Installing the pinned DSH into crew's folder, with the user's own uv or pip so that their mirror applies.

use std::process::Stdio;

use crew_api::{Client, Error, blocking};
use crew_core::Refusal;
use crew_drivers::managed_dsh::{self, PACKAGE, VERSION};

use crate::terminal;

/// Each installer with what makes it install the package alone. `--target` follows.
const INSTALLERS: &[(&str, &[&str])] = &[
    ("uv", &["pip", "install"]),
    ("pip3", &["install"]),
    ("pip", &["install"]),
    ("python3", &["-m", "pip", "install"]),
    ("python", &["-m", "pip", "install"]),
];

pub(crate) async fn install(Client { home, environment, .. }: &Client) -> Result<(), Error> {
    let found = INSTALLERS
        .iter()
        .find_map(|(name, arguments)| Some((*name, crew_drivers::find_program(name, environment)?, *arguments)));
    let Some((name, installer, arguments)) = found else {
        let message = "DeepSeek Harness is not installed, and there is no uv or pip to install it with. Install one of the three.";
        return Err(Refusal::unavailable(message).into());
    };
    home.create_state()?;
    let folder = home.drivers();
    let lock = folder.join("install.lock");
    let _lock = blocking(move || crew_platform::lock_file(&lock)).await??;
    if managed_dsh::program(&folder).is_some() {
        return Ok(());
    }

    terminal::status("Installing", format_args!("DeepSeek Harness {VERSION} with {name} (about 100 MB, once)"));
    // Unpacked beside its place and moved there whole, so that an install which is cut short leaves nothing to find.
    let staging = tempfile::tempdir_in(&folder)?;
    let mut command = tokio::process::Command::new(installer);
    command.args(arguments).args(["--no-deps", "--only-binary", ":all:", "--target"]).arg(staging.path());
    // Not in the project, whose own files could name another index or shadow pip itself.
    command.arg(format!("{PACKAGE}=={VERSION}")).current_dir(&folder).envs(environment.iter()).env("PIP_USER", "no");
    let status = command.stdin(Stdio::null()).stdout(std::io::stderr()).kill_on_drop(true).status().await?;
    if !status.success() {
        let message = format!(
            "{name} could not install {PACKAGE} ({status}). Mend what it reports above, and run `crew doctor --fix`."
        );
        return Err(Refusal::unavailable(message).into());
    }
    let location = managed_dsh::location(&folder);
    _ = fs_err::remove_dir_all(&location);
    Ok(fs_err::rename(staging.path(), location)?)
}
