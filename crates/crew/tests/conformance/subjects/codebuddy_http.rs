//! CodeBuddy as a server that was running before crew came.

use std::net::TcpStream;
use std::path::Path;
use std::process::Stdio;

use crew_testkit::{Step, World, assert_says, sealed, wait_until};
use serde_json::json;

use super::codebuddy::{CodeBuddy, FREE_SKILL, FREE_SUBAGENT, install_as};
use crate::stage::Stage;
use crate::subject::{Chore, Subject};

const PORT: u16 = 7801;
const PASSWORD: &str = "the-servers-password";

struct Served;

impl Subject for Served {
    const TO: &str = CodeBuddy::TO;
    const ENFORCED_BY: &str = "permissions";
    const UNASKED: &[Chore] = &[];
    const VERSION: Option<&str> = CodeBuddy::VERSION;
    const SETTINGS: &[&str] = CodeBuddy::SETTINGS;
    const IS_SERVER: bool = true;
    const CRASH: &str = "network";

    fn install(world: &World) {
        let url = format!("http://127.0.0.1:{PORT}");
        install_as(world, &json!({ "driver": "codebuddy", "url": url, "api_key_env": "CODEBUDDY_GATEWAY_PASSWORD" }));
        world.set_env("CODEBUDDY_GATEWAY_PASSWORD", PASSWORD);
        serve(world, &[]);
    }

    fn write(path: &Path, contents: &str) -> Step {
        CodeBuddy::write(path, contents)
    }

    fn shell(command: &str) -> Step {
        CodeBuddy::shell(command)
    }

    fn escalate(command: &str) -> Option<Step> {
        Some(CodeBuddy::shell(command))
    }

    fn crash(world: &World) {
        kill_server(world);
        serve(world, &[]);
    }
}

crate::conforms!(Served);

/// Starts a server in the project and returns its process id. It ends with the world.
pub(crate) fn serve(world: &World, options: &[&str]) -> u32 {
    let mut command = world.command("codebuddy");
    command.args(["--serve", "--port", &PORT.to_string()]).args(options);
    let mut server = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let pid = server.id();
    std::thread::spawn(move || server.wait());
    wait_until("the server listens", is_listening);
    pid
}

pub(crate) fn kill_server(world: &World) {
    for server in world.processes_with("--serve") {
        world.signal(server.pid, "KILL");
    }
    wait_until("the server has gone", || !is_listening());
}

fn is_listening() -> bool {
    TcpStream::connect(("127.0.0.1", PORT)).is_ok()
}

#[test]
fn is_refused_with_a_bad_password_in_another_folder_or_under_loose_rules() {
    sealed(|world| {
        let stage = Stage::<Served>::set(world);
        let attempt = |options: &[&str]| stage.wait(&stage.start("@@never", options)).is("failed");

        let files = [
            (world.home.join(".codebuddy/agents/fixer.md"), FREE_SUBAGENT),
            (world.project.join(".codebuddy/skills/build/SKILL.md"), FREE_SKILL),
        ];
        for (file, contents) in files {
            world.write(&file, contents);
            assert_says(attempt(&[]).error(), &[file.to_str().unwrap(), "workers.codebuddy.access full"]);
            fs_err::remove_file(file).unwrap();
        }
        world.set_env("CODEBUDDY_CONFIG_DIR", stage.new_folder("config"));
        assert_says(attempt(&[]).error(), &["can check only a server on this machine"]);
        world.set_env("CODEBUDDY_CONFIG_DIR", world.home.join(".codebuddy"));

        kill_server(world);
        serve(world, &["--allowedTools", "Bash"]);
        assert_says(attempt(&[]).error(), &["was started with --allowedTools"]);
        stage.set("workers.codebuddy.access", "full");
        assert_eq!(stage.done(&stage.start("@@granted", &[]))["receipt"]["access"], "full");

        kill_server(world);
        world.write(".codebuddy/settings.json", r#"{"permissions": {"allow": ["Read(**)", "Bash(git:*)"]}}"#);
        serve(world, &[]);
        let job = attempt(&["--access", "read-only"]);
        assert_says(job.error(), &["allows Bash(git:*) without asking", "permissions.allow"]);
        let job = attempt(&["--cwd", stage.new_folder("other").to_str().unwrap()]);
        assert_says(job.error(), &["works only in", world.project.to_str().unwrap()]);
        world.set_env("CODEBUDDY_GATEWAY_PASSWORD", "another-password");
        let job = attempt(&[]);
        assert_eq!(job["error_kind"], "auth");
        assert_says(job.error(), &["Set CODEBUDDY_GATEWAY_PASSWORD to a valid password"]);
        kill_server(world);
        assert_eq!(attempt(&[])["error_kind"], "network");
        assert!(world.model.requests_for("never").is_empty());
    });
}
