//! Starting a program that may be a batch file, or `cmd.exe` itself.
//!
//! npm installs each command as a batch file. Through `cmd.exe` it could take no line break and no more than 8,191
//! characters, and would look for `node` in the workspace first. So the program behind it is started directly.

use std::ffi::OsString;
use std::io;
use std::os::windows::process::CommandExt;
use std::path::{Component, Path, Prefix};
use std::process::Command;

use crate::npm_shim::Shim;

pub(super) fn command(program: &Path, arguments: &[OsString]) -> io::Result<Command> {
    let extension = program.extension().unwrap_or_default();
    let is_batch = extension.eq_ignore_ascii_case("cmd") || extension.eq_ignore_ascii_case("bat");
    let direct = if is_batch { behind_shim(program) } else { None };
    let through_shell = is_batch && direct.is_none();
    // The standard library quotes a batch file's arguments, and refuses those that it cannot.
    let mut command = direct.unwrap_or_else(|| Command::new(program));
    match arguments {
        [switches @ .., line] if switches == crate::SHELL_SWITCHES => {
            refuse_network_folder()?;
            // `/s` takes off the outer quotes, and knows no other escape.
            command.args(switches).raw_arg(format!("\"{}\"", line.display()));
        }
        _ => {
            if through_shell {
                refuse_network_folder()?;
            }
            command.args(arguments);
        }
    }
    Ok(command)
}

/// What a batch file of npm's would run.
fn behind_shim(shim: &Path) -> Option<Command> {
    let (text, folder) = (fs_err::read_to_string(shim).ok()?, shim.parent()?);
    let Shim { target, needs_node } = Shim::read(&text)?;
    let target = Some(folder.join(target)).filter(|target| target.is_file())?;
    if !needs_node {
        return Some(Command::new(target));
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = [folder.to_owned()].into_iter().chain(std::env::split_paths(&path));
    let mut node =
        Command::new(folders.map(|folder| folder.join("node.exe")).find(|node| node.is_absolute() && node.is_file())?);
    node.arg(target);
    Some(node)
}

/// There `cmd.exe` would carry on in the Windows folder.
fn refuse_network_folder() -> io::Result<()> {
    let folder = std::env::current_dir()?;
    match folder.components().next() {
        Some(Component::Prefix(prefix)) if !matches!(prefix.kind(), Prefix::Disk(_)) => Err(io::Error::other(format!(
            "cmd.exe cannot work in {}. Use a folder on a local drive, with a path under 260 characters",
            folder.display()
        ))),
        _ => Ok(()),
    }
}
