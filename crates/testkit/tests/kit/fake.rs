//! The fake agent does what its scripts say.

use std::{io::Read, process::Stdio};

use crew_testkit::{FakeScript, World, fake_agent_path, sealed, wait_until};
use serde_json::{Value, json};

use crate::acp::Acp;

fn start<'a>(world: &'a World, args: &[&str]) -> Acp<'a> {
    Acp::start(world, world.command(fake_agent_path()).args(args).stderr(Stdio::piped()))
}

fn start_with_session(world: &World) -> (Acp<'_>, Value) {
    let mut agent = start(world, &[]);
    let session = agent.new_session();
    (agent, session)
}

#[test]
fn reports_and_acts() {
    sealed(|world| {
        world.set_env("COLOUR", "red");
        let (mut agent, session) = start_with_session(world);
        let echo = format!(" before\r\n{}\tafter é", FakeScript::new().echo_prompt().prompt());
        assert_eq!(agent.turn(&session, &echo), echo);
        let cases = [
            (FakeScript::new().think("hm").report_env("COLOUR").report_env("NONE"), "red<unset>".to_owned()),
            (FakeScript::new().report_cwd(), world.project.display().to_string()),
            (FakeScript::new().report_process(), crew_testkit::fake::identify_process(&agent.child.id().to_string())),
            (FakeScript::new().emit(3, 1000).emit(1, 0), "0\n1\n2\n0\n".to_owned()),
            (
                FakeScript::new().write_file("a/b", "hi").run(["sh", "-c", "cat a/b; exit 4"]),
                "hi[exit status: 4]".into(),
            ),
        ];
        for (script, expected) in cases {
            assert_eq!(agent.turn(&session, &script.prompt()), expected);
        }
        assert_eq!(world.fake_prompts().len(), 6);
        assert_eq!(world.fake_prompts()[0], echo);
    });
}

#[test]
fn history_and_options_survive_a_restart() {
    sealed(|world| {
        let (mut first, session) = start_with_session(world);
        let set = |value| json!({"sessionId": session, "configId": "model", "value": value});
        assert_eq!(first.call("session/set_config_option", &set("huge"))["error"]["code"], -32602);
        let options = first.call("session/set_config_option", &set("large"));
        assert_eq!(options["result"]["configOptions"][0]["currentValue"], "large");
        first.turn(&session, "one");
        first.child.kill().unwrap();

        let reopen = json!({"sessionId": session, "cwd": world.project});
        let mut second = start(world, &["--without", "session/resume"]);
        assert_eq!(second.initialize()["result"]["agentCapabilities"]["sessionCapabilities"], json!({"close": {}}));
        assert_eq!(second.call("session/resume", &reopen)["error"]["code"], -32601);
        second.call("session/load", &reopen);
        assert_eq!(second.take_text(), "one");

        let mut third = start(world, &["--ignore", "initialize"]);
        third.send("initialize", &json!({}));
        assert_eq!(third.call("session/resume", &reopen)["id"], 2);
        let report = FakeScript::new().report_history().report_option("model").prompt();
        assert_eq!(third.turn(&session, &report), r#"["one"]large"#);
    });
}

#[test]
fn sessions_run_side_by_side_and_cancel_alone() {
    sealed(|world| {
        let mut agent = start(world, &[]);
        let [hung, deaf, held] = [(); 3].map(|()| agent.new_session());
        agent.start_turn(&hung, &FakeScript::new().hang().prompt());
        agent.start_turn(&held, &FakeScript::new().wait_for_file("go").stop("max_tokens").prompt());
        agent
            .start_turn(&deaf, &FakeScript::new().ignore_cancel().write_file("deaf", "").wait_for_file("end").prompt());
        wait_until("one turn ignores cancels", || world.project.join("deaf").exists());
        agent.send("session/close", &json!({"sessionId": deaf}));
        for session in [&deaf, &hung] {
            agent.write(json!({"method": "session/cancel", "params": {"sessionId": session}}));
        }
        assert_eq!(agent.receive()["result"]["stopReason"], "cancelled");
        for (file, reason) in [("go", "max_tokens"), ("end", "end_turn")] {
            world.write(file, "");
            assert_eq!(agent.receive()["result"]["stopReason"], reason);
        }
        assert_eq!(agent.call("session/close", &json!({"sessionId": held}))["result"], json!({}));
        agent.start_turn(&held, "closed");
        assert_eq!(agent.receive()["error"]["code"], -32602);
    });
}

#[test]
fn says_what_the_client_answered() {
    sealed(|world| {
        let (mut agent, session) = start_with_session(world);
        agent.start_turn(&session, &FakeScript::new().ask_permission("rm").request("_odd/question").prompt());
        let permission = agent.receive();
        assert_eq!(permission["params"]["toolCall"]["title"], "rm");
        agent.write(
            json!({"id": permission["id"], "result": {"outcome": {"outcome": "selected", "optionId": "reject"}}}),
        );
        let question = agent.receive();
        assert_eq!(question["method"], "_odd/question");
        agent.write(json!({"id": question["id"], "error": {"code": -32601, "message": "no"}}));
        agent.receive();
        assert_eq!(agent.take_text(), "rejecterror -32601");
    });
}

#[test]
fn misbehaves_on_request() {
    sealed(|world| {
        let (mut agent, session) = start_with_session(world);
        agent.start_turn(&session, &FakeScript::new().garbage("{oops").long_line(5000).fail(-7, "broken").prompt());
        assert_eq!(agent.line(), "{oops");
        assert_eq!(agent.line().len(), 5000);
        assert_eq!(agent.receive()["error"], json!({"code": -7, "message": "broken"}));

        agent.start_turn(&session, &FakeScript::new().spawn_escapee().stderr("dying").exit(9).prompt());
        let mut stderr = String::new();
        agent.child.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
        assert_eq!(stderr, "dying\n");
        assert_eq!(agent.child.wait().unwrap().code(), Some(9));
        wait_until("only the escapee is left", || {
            world.processes().iter().map(|left| &left.command).eq([FakeScript::ESCAPEE])
        });
    });
}
