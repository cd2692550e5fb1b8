//! `cargo xtask dist --check`: each way to install crew, taken by an ordinary user with a fresh home and no network.

mod routes;
mod source;
mod user;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread;

use anyhow::{Context, Result, ensure};
use crew_testkit::{Agent, Mcp, Step, World, assert_has, assert_says, seal_program, system};
use serde_json::{Value, json};

use self::routes::Edition;
pub(super) use self::routes::Route;
use self::user::User;
use super::packages::Release;
use super::put;
use crate::{agents, shell, tools};

/// The upgrade is the same binary with this at its end, in packages of a later version.
const MARK: &[u8] = b"the upgrade";
const NEXT_VERSION: &str = "999.0.0";

fn work_folder() -> Result<PathBuf> {
    Ok(shell::get_target_directory()?.join("dist-check"))
}

/// Gets all that needs the network.
pub(super) fn prepare(release: &Release, routes: &[Route]) -> Result<()> {
    agents::install_only(&[Agent::Dsh])?;
    agents::install_npm_tools()?;
    tools::install_uv()?;
    let binary = work_folder()?.join("crew");
    put(&binary, [&fs_err::read(release.binary)?, MARK].concat())?;
    Release { version: NEXT_VERSION, binary: &binary, compress: false, ..*release }
        .pack(&work_folder()?.join("next"))?;
    if routes.contains(&Route::Cargo) { source::fetch(&work_folder()?) } else { Ok(()) }
}

pub(super) fn run(routes: &[Route], packages: &Path, debug: bool) -> ExitCode {
    seal_program(|world| {
        shell::exit_code(work_folder().and_then(|work| {
            user::furnish(world, packages, &work)?;
            routes::serve_npm(world)?;
            let write = json!({ "command": "id -u > made-by", "description": "A scripted step" });
            world.model.script("job", [Step::tool("bash", write), Step::text("It is done.")]);
            thread::scope(|scope| {
                let checks: Vec<_> =
                    routes.iter().map(|route| scope.spawn(move || check(world, *route, debug))).collect();
                checks.into_iter().try_for_each(|check| check.join().ok().context("a route failed")?)
            })
        }))
    })
}

fn check(world: &World, route: Route, debug: bool) -> Result<()> {
    let user = User::new(world, route.name())?;
    route.refuses_a_temporary_copy(&user)?;
    route.install(&user, Edition::Current, debug)?;
    user.run("crew", &["install", "claude"]);
    if route == Route::Plugin {
        delegates_from_dsh(&user)?;
    } else {
        ran_job(&user, &user.run("crew", &["--json", "run", "@@job"]).json())?;
        serves_dashboard(&user);
        ensure!(
            fs_err::read(user.home.join(".local/bin/crew"))?.starts_with(b"\x7fELF"),
            "the PATH holds no native binary"
        );
        survives_upgrade(&user, route, debug)?;
    }
    user.run("crew", &["daemon", "stop"]);
    eprintln!("{}: ok", route.name());
    Ok(())
}

fn ran_job(user: &User, job: &Value) -> Result<()> {
    assert_has!(job, { "status": "done", "worker": "dsh", "result": "It is done." });
    let made = user.project.join("made-by");
    ensure!(fs_err::read_to_string(&made)?.trim() == user::ID, "the job ran as another user");
    Ok(fs_err::remove_file(made)?)
}

fn serves_dashboard(user: &User) {
    let server = user.run("crew", &["--json", "web", "--no-open"]).json();
    let curl = system::find("curl").unwrap_or_default();
    let fetch = |path: &str, options: &[&str]| {
        let url =
            format!("http://{}{path}", server["address"].as_str().unwrap_or_default().trim_start_matches("http://"));
        user.run(
            &curl,
            &[&["--silent", "--fail", "--header", "content-type: application/json", &url], options].concat(),
        )
    };
    assert_says(&fetch("/", &[]).stdout, &["app.js"]);
    assert_says(&fetch("/assets/components.js", &[]).stdout, &["crew-jobs"]);
    let login = fetch("/api/login", &["--data", &json!({ "code": server["code"] }).to_string()]).json();
    let token = login["token"].as_str().unwrap_or_default();
    let jobs = fetch("/api/call", &["--oauth2-bearer", token, "--data", r#"{"call": "search", "limit": 5}"#]).json();
    assert_has!(jobs, [{ "status": "done" }]);
    user.run("crew", &["web", "--stop"]);
}

fn survives_upgrade(user: &User, route: Route, debug: bool) -> Result<()> {
    let settings: Value = serde_json::from_slice(&fs_err::read(user.home.join(".claude/skills/dsh-crew/.mcp.json"))?)?;
    let registered = settings["mcpServers"]["dsh-crew"]["command"].as_str().context("crew is not registered")?;
    let before = fs_err::metadata(registered)?.modified()?;
    route.install(user, Edition::Next, debug)?;
    let binary = fs_err::read(registered)?;
    ensure!(binary.starts_with(b"\x7fELF"), "the host would start no native binary");
    let is_new =
        if route == Route::Cargo { fs_err::metadata(registered)?.modified()? > before } else { binary.ends_with(MARK) };
    ensure!(is_new, "the host would start the old binary");

    let mut host = Mcp::start(user.command(registered).arg("mcp"));
    host.initialize("test-host", &json!({}));
    ran_job(user, &host.call("dsh_run_worker", &json!({ "task": "@@job" })))?;
    assert_has!(user.run("crew", &["--json", "install", "--dry-run", "claude"]).json(), { "hosts": [{ "files": [] }] });
    Ok(())
}

/// Nothing but the package has told this DSH of crew.
fn delegates_from_dsh(user: &User) -> Result<()> {
    let delegate = Step::tool("agent_dispatch", json!({ "target": "dsh", "task": "@@job" }));
    user.world.model.script("host", [delegate, Step::repeat_tool_result()]);
    assert_says(&user.run("dsh", &["--profile", "headless", "@@host"]).stdout, &["It is done."]);
    let jobs = user.run("crew", &["--json", "jobs"]).json();
    ran_job(user, &user.run("crew", &["--json", "show", crew_testkit::id_of(&jobs[0])]).json())
}
