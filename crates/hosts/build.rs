//! Lists the files of the DSH plugin, so that each one is embedded without being named anywhere.

use std::path::{Path, PathBuf};
use std::{env, io};

const PLUGIN: &str = "assets/dsh-plugin";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={PLUGIN}");
    let mut names = Vec::new();
    list(Path::new(PLUGIN), "", &mut names)?;
    names.sort();
    let entry = |name| format!(r#"("{name}", include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/{PLUGIN}/{name}"))),"#);
    let entries: String = names.iter().map(entry).collect();
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    fs_err::write(out.join("dsh_plugin.rs"), format!("&[{entries}]"))
}

fn list(folder: &Path, prefix: &str, names: &mut Vec<String>) -> io::Result<()> {
    for entry in fs_err::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with('.')
            || name.contains(".test.")
            || name.ends_with(".d.ts")
            || ["node_modules", "tsconfig.json"].contains(&&*name)
        {
            continue;
        }
        if path.is_dir() {
            list(&path, &format!("{prefix}{name}/"), names)?;
        } else {
            names.push(format!("{prefix}{name}"));
        }
    }
    Ok(())
}
