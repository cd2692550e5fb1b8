//! The real `dsh web` in a world, and as much of its HTTP API as a test needs to do without a browser.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::{Agent, Crew, World, run, system, wait_for};

/// DSH is killed when this is dropped.
pub struct DshWeb<'a> {
    world: &'a World,
    process: Child,
    /// `http://127.0.0.1:PORT`. It stays the same through a restart, and so does a browser's login.
    pub address: String,
    /// Logs a browser in, and leads to the first page.
    pub login_url: String,
}

impl<'a> DshWeb<'a> {
    /// Installs the pinned DSH, installs the plugin with `crew install dsh`, and starts DSH.
    #[track_caller]
    pub fn start(crew: &'a Crew) -> Self {
        crew.install(Agent::Dsh);
        crew.cli(&["install", "dsh"]).success();
        Self::start_as_it_is(crew)
    }

    /// As [`Self::start`], and waits until it takes jobs.
    #[track_caller]
    pub fn start_hub(crew: &'a Crew) -> Self {
        let web = Self::start(crew);
        Self::wait_for_hub(crew);
        web
    }

    #[track_caller]
    pub fn wait_for_hub(crew: &Crew) {
        let mut host = crew.mcp(&[]);
        crate::wait_until("DSH Web to take jobs", || {
            host.call("dsh_worker_config", &json!({}))["hub_reachable"] == true
        });
    }

    /// Starts the `dsh` on the PATH with whatever its profile holds.
    #[track_caller]
    pub fn start_as_it_is(world: &'a World) -> Self {
        Self::launch(world, "0", "")
    }

    #[track_caller]
    fn launch(world: &'a World, port: &str, rows: &str) -> Self {
        let overlay = world.write(world.root.join("dsh-web.yml"), [include_str!("dsh_web.yml"), rows].concat());
        let log = fs_err::File::create(log_file(world)).expect("create DSH's log").into_file();
        let mut command = world.command("dsh");
        // Not in the project, so that nothing gets its folder right by accident.
        command.current_dir(&world.home).arg("web").arg("--patch").arg(overlay).args(["--no-open", "--port", port]);
        command.stdin(Stdio::null()).stdout(log.try_clone().expect("share the log")).stderr(log);
        let process = command.spawn().expect("start DSH");
        let mut web = Self { world, process, address: String::new(), login_url: String::new() };
        web.login_url = wait_for("DSH Web's address", || {
            assert!(web.is_running(), "DSH Web exited");
            let log = web.log();
            Some(log.split_once("dsh web: ")?.1.split_once('\n')?.0.to_owned())
        });
        web.login_url.split_once("/?").expect("the URL has a token").0.clone_into(&mut web.address);
        run(web.curl().arg("--cookie-jar").arg(web.cookies()).arg(&web.login_url)).success();
        web
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.process.try_wait().expect("ask after DSH").is_none()
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }

    #[track_caller]
    pub fn restart(&mut self) {
        self.restart_with("");
    }

    /// With these rows added to its patch.
    #[track_caller]
    pub fn restart_with(&mut self, rows: &str) {
        self.kill();
        *self = Self::launch(self.world, self.address.rsplit(':').next().expect("the address has a port"), rows);
    }

    /// What DSH has printed since it last started.
    pub fn log(&self) -> String {
        self.world.read(log_file(self.world))
    }

    fn cookies(&self) -> PathBuf {
        self.world.root.join("dsh-web.cookies")
    }

    /// A quiet `curl` that is not logged in.
    pub fn curl(&self) -> Command {
        let mut curl = self.world.command(system::require("curl"));
        curl.args(["--silent", "--show-error", "--max-time", "60"]);
        curl
    }

    /// As [`Self::curl`], with DSH's login cookie.
    pub fn curl_logged_in(&self) -> Command {
        let mut curl = self.curl();
        curl.arg("--cookie").arg(self.cookies());
        curl
    }

    /// Calls a method that DSH's page calls, such as `session/cancel`, with its one `request` argument.
    #[track_caller]
    pub fn call(&self, method: &str, request: &Value) -> Value {
        let payload = json!({ "args": { "request": request } });
        let body = json!({ "type": "client-request", "rpcId": "test", "method": method, "payload": payload });
        let mut curl = self.curl_logged_in();
        curl.args(["--header", "content-type: application/json", "--data-binary", "@-"]);
        let mut reply =
            crate::run_with_input(curl.arg(format!("{}/api/{method}", self.address)), body.to_string()).json();
        assert!(reply["result"]["ok"] == true, "DSH refused {method}: {reply}");
        reply["result"]["value"].take()
    }

    /// Makes the project one of DSH's workspaces, and gives that one's id.
    #[track_caller]
    pub fn add_project(&self) -> Value {
        self.call("workspace/create", &json!({ "path": self.world.project }))["workspace"]["workspaceId"].take()
    }

    /// A new conversation in the project. Gives its id.
    #[track_caller]
    pub fn create_session(&self) -> String {
        let created = self.call("session/create", &json!({ "workspaceId": self.add_project() }));
        created["sessionId"].as_str().expect("a session has an id").to_owned()
    }

    /// Sends a message as a person would, and does not wait for the turn.
    #[track_caller]
    pub fn prompt(&self, session: &str, text: &str) {
        let (id, content) = (format!("{:x}", fastrand::u64(..)), json!([{ "type": "text", "text": text }]));
        self.call(
            "session/prompt",
            &json!({ "requestId": id, "sessionId": session, "mode": "queue", "content": content }),
        );
    }
}

impl Drop for DshWeb<'_> {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- dsh web\n{}", self.log());
        }
    }
}

fn log_file(world: &World) -> PathBuf {
    world.root.join("dsh-web.log")
}
