//! `cargo xtask agents`: installs the pinned agents into the cache that all checkouts share.

use std::{
    env,
    path::{Path, PathBuf},
    thread,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use crew_testkit::{
    Agent,
    pins::{self, Pin},
    platform,
};

use crate::{
    shell::{command, read},
    tools,
};

pub(crate) fn install() -> Result<()> {
    install_only(&Agent::ALL)?;
    install_npm_tools()
}

pub(crate) fn install_npm_tools() -> Result<()> {
    let _lock = tools::lock_cache()?;
    tools::install_node()?;
    for pin in [pins::PLAYWRIGHT, pins::PNPM] {
        let prefix = pins::npm_prefix(pin);
        if !prefix.join(pins::COMPLETE).exists() {
            tools::install_into(&prefix, || npm_install(&prefix, pin))?;
        }
    }
    Ok(())
}

pub(crate) fn install_only(agents: &[Agent]) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the tests need Linux namespaces: use a Linux container or WSL");
    let _lock = tools::lock_cache()?;
    tools::install_system_packages(&crew_testkit::system::REQUIRED)?;
    // DSH brings its own Node.
    if agents != [Agent::Dsh] {
        tools::install_node()?;
    }
    tools::link_python()?;
    download_ecc()?;
    thread::scope(|scope| {
        let missing = agents.iter().copied().filter(|agent| !agent.is_installed());
        let installs: Vec<_> = missing.map(|agent| scope.spawn(move || install_agent(agent))).collect();
        installs.into_iter().try_for_each(|install| install.join().map_err(|_| anyhow!("an install panicked"))?)
    })
}

fn install_agent(agent: Agent) -> Result<()> {
    let Pin { package, version, .. } = agent.pin();
    tools::install_into(&agent.folder(), || {
        fs_err::create_dir_all(agent.folder())?;
        let executable = match agent {
            Agent::Dsh | Agent::OldestDsh => install_wheel(agent)?,
            _ => install_npm_package(agent)?,
        };
        ensure!(executable.is_file(), "the package has no {}", executable.display());
        // A relative link lets the cache be moved, or restored elsewhere by CI.
        Ok(platform::symlink(executable.strip_prefix(agent.folder())?, &agent.executable())?)
    })
    .with_context(|| format!("cannot install {package} {version}"))
}

fn download_ecc() -> Result<()> {
    let (archive, (package, version)) = (pins::ecc_archive(), pins::ECC);
    let folder = archive.parent().context("the archive has a folder")?;
    if archive.exists() && folder.join(pins::COMPLETE).exists() {
        return Ok(());
    }
    tools::install_into(folder, || {
        fs_err::create_dir_all(folder)?;
        let mut pack = tools::npm()?;
        read(pack.args(["pack", &format!("{package}@{version}"), "--ignore-scripts", "--pack-destination"]).arg(folder))
            .map(drop)
    })
}

fn install_wheel(agent: Agent) -> Result<PathBuf> {
    let Pin { package, version, .. } = agent.pin();
    let (requirement, site) = (format!("{package}=={version}"), agent.folder().join("site"));
    read(tools::pip()?.args(["download", &requirement, "--dest"]).arg(agent.wheels()))?;
    let mut install = tools::pip()?;
    read(
        install
            .args(["install", &requirement, "--no-index", "--find-links"])
            .arg(agent.wheels())
            .arg("--target")
            .arg(&site),
    )?;
    Ok(site.join(format!("deepseek_harness_runtime/runtime/deepseek-harness-sdk-runtime-{}", node_platform()?)))
}

/// Install scripts stay off: Grok's would write to the real home folder.
fn npm_install(prefix: &Path, (package, version): (&str, &str)) -> Result<()> {
    let mut install = tools::npm()?;
    install.args(["install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"]).arg(prefix);
    read(install.arg(format!("{package}@{version}"))).map(drop)
}

fn install_npm_package(agent: Agent) -> Result<PathBuf> {
    let Pin { command: name, package, version } = agent.pin();
    npm_install(&agent.folder(), (package, version))?;
    let modules = agent.folder().join("node_modules");
    let native = modules.join(format!("{package}-{}", node_platform()?));
    Ok(match agent {
        Agent::Claude => native.join(name),
        Agent::Codex => native.join(format!("vendor/{}-unknown-linux-musl/bin/codex", env::consts::ARCH)),
        Agent::Grok => decompress(&native.join("bin/grok.br"))?,
        Agent::OpenCode => modules.join(format!("opencode-{}/bin/opencode", node_platform()?)),
        _ => modules.join(".bin").join(name),
    })
}

fn decompress(brotli: &Path) -> Result<PathBuf> {
    let executable = brotli.with_extension("");
    let script = "fs.writeFileSync(process.argv[2], zlib.brotliDecompressSync(fs.readFileSync(process.argv[1])))";
    read(command(pins::node()).args(["--eval", script]).args([brotli, &executable]))?;
    platform::make_executable(&executable)?;
    Ok(executable)
}

fn node_platform() -> Result<&'static str> {
    match env::consts::ARCH {
        "x86_64" => Ok("linux-x64"),
        "aarch64" => Ok("linux-arm64"),
        other => bail!("the agents have no build for {other}"),
    }
}
