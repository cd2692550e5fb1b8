//! Forks, and the `spawn` tools.

use crew_testkit::{Agent, Crew, Step, assert_has, assert_says, id_of, run};
use serde_json::{Value, json};

use crate::{script, shell, with_crew};

const VENDORS: [(Agent, &str); 4] =
    [(Agent::Dsh, "dsh"), (Agent::Claude, "claude"), (Agent::Codex, "codex"), (Agent::Grok, "grok")];

#[test]
fn a_code_word_reaches_a_fork_on_every_vendor() {
    with_crew(|crew| {
        for (agent, _) in VENDORS {
            crew.install(agent);
        }
        crew.commit_all();
        let parents = VENDORS.map(|(_, parent)| {
            crew.model.script(&format!("tell_{parent}"), [Step::text(format!("noted-by-{parent}"))]);
            crew.json(&["run", "--to", parent, &format!("The code word is heron-{parent}. @@tell_{parent}")])
        });
        for ((_, parent), job) in VENDORS.into_iter().zip(&parents) {
            for (_, child) in VENDORS {
                let (name, by) =
                    (format!("{parent}_to_{child}"), if parent == child { "vendor" } else { "transcript" });
                let fork = crew.json(&["run", "--to", child, "--fork", id_of(job), "--worktree", &format!("@@{name}")]);
                assert_has!(fork, { "status": "done", "receipt": { "fork": { "from": job["id"], "by": by, "trimmed": false } } });
                assert_ne!(fork["sessionId"], job["sessionId"]);
                let request = crew.model.requests_for(&name).remove(0);
                assert_says(&fork["receipt"]["model"], &[request.model()]);
                assert!(
                    request.contains(&format!("heron-{parent}")) && request.contains(&format!("noted-by-{parent}")),
                    "{name}"
                );
                assert!(request.contains(fork["id"].as_str().unwrap()), "{name} is not told of its worktree");
            }
            crew.cli(&["continue", id_of(job), &format!("@@after_{parent}")]).success();
            assert!(
                !crew.model.requests_for(&format!("after_{parent}"))[0].contains(&format!("{parent}_to_")),
                "{parent} saw its fork"
            );
        }
        let chosen = crew.json(&["run", "--to", "dsh:deepseek-v4-pro", "--fork", id_of(&parents[1]), "@@chosen"]);
        assert_has!(chosen, { "status": "done", "receipt": { "worker": "dsh", "model": "deepseek-v4-pro" } });
        let request = &crew.model.requests_for("chosen")[0];
        assert!(request.model() == "deepseek-v4-pro" && request.contains("heron-claude"));

        claude_forks_its_own_conversation(crew);
        codex_forks_its_own_conversation(crew);
    });
}

/// The arguments of the two calls that a host makes in its second turn.
fn calls(host: &str) -> [Value; 2] {
    [host, "dsh"]
        .map(|child| json!({ "operation": "start", "provider": child, "prompt": format!("@@{host}_host_{child}") }))
}

fn assert_forked(crew: Crew, host: &str) {
    let results = crew.model.requests_for(&format!("{host}_forks")).pop().unwrap().tool_results();
    for ((child, by), result) in
        [(host, "vendor"), ("dsh", "transcript")].into_iter().zip(&results[results.len() - 2..])
    {
        assert_says(result, &[&format!("FINAL-{host}_host_{child}"), "childId", by]);
        let request = crew.model.requests_for(&format!("{host}_host_{child}")).remove(0);
        assert!(
            request.contains("egret") && request.contains("FINAL-first") && !request.contains("current-turn"),
            "{child}"
        );
    }
}

fn claude_forks_its_own_conversation(crew: Crew) {
    crew.model.script("claude_forks", calls("claude").map(|call| Step::tool("mcp__crew__spawn_fork", call)));
    let server = json!({ "mcpServers": { "crew": { "command": "crew", "args": ["mcp", "--tools", "children"] } } });
    for turn in [&["The code word is egret. @@first"][..], &["current-turn @@claude_forks", "--resume", "host"]] {
        let options = ["--name", "host", "--allowedTools=mcp__crew", &format!("--mcp-config={server}")];
        run(crew.command("claude").arg("-p").args(turn).args(options)).success();
    }
    assert_forked(crew, "claude");
}

fn codex_forks_its_own_conversation(crew: Crew) {
    crew.model.script("codex_forks", calls("codex").map(|call| Step::tool_in("mcp__crew", "spawn_fork", call)));
    let variables: Vec<_> = crew.env().into_keys().map(|name| name.to_string_lossy().into_owned()).collect();
    let server = format!(
        "mcp_servers.crew={{command='crew',args=['mcp','--tools','children'],required=true,env_vars={variables:?},\
         default_tools_approval_mode='approve',omit_tools_from=['deferred','code_mode']}}"
    );
    let exec = |turn: &[&str]| run(crew.command("codex").args(["exec", "--json", "-c", &server]).args(turn)).success();
    let first = exec(&["The code word is egret. @@first"]).stdout;
    let thread: Value = serde_json::from_str(first.lines().next().unwrap()).unwrap();
    // The second turn is in a fork of Codex's own, whose file does not repeat the first.
    exec(&["fork", thread["thread_id"].as_str().unwrap(), "current-turn @@codex_forks"]);
    assert_forked(crew, "codex");
}

#[test]
fn a_fork_gets_completed_turns_trimmed_to_fit_or_is_refused() {
    with_crew(|crew| {
        let first = crew.start_fake(&script().say("heron").wait_for_file("go"), &["--access", "read-only"]);
        let fork = |parent: &str| crew.run_fake(&script().say("ok"), &["--fork", parent, "--access", "read-only"]);
        let unanswered = crew.run_fake(&script().fail(-32000, "no"), &[]);
        for parent in [first.as_str(), "caller", id_of(&unanswered)] {
            assert_has!(fork(parent), { "code": "TRANSPORT_UNAVAILABLE" });
        }
        for option in ["--fork", "--persona"] {
            assert_says(&crew.cli(&["run", "--to", "fake", option, "", "x"]).code(2).stderr, &[option, "empty"]);
        }
        let refusal = crew
            .mcp(&["--tools", "children"])
            .call("spawn_fork", &json!({ "operation": "start", "provider": "fake", "prompt": "x" }));
        assert_says(&refusal["error"], &["TRANSPORT_UNAVAILABLE", "test-host"]);
        crew.write("go", "");
        crew.wait(&first);
        crew.cli(&["continue", &first, &format!("egret {}", "words ".repeat(2000))]).success();
        crew.cli(&["continue", "--detach", &first, &script().say("current-turn").hang().prompt()]).success();

        let child = fork(&first);
        assert_has!(child["receipt"]["fork"], { "by": "transcript", "trimmed": false });
        let last_prompt = || crew.fake_prompts().into_iter().rfind(|prompt| prompt.contains("<record>")).unwrap();
        assert!(
            last_prompt().contains("heron")
                && last_prompt().contains("egret")
                && !last_prompt().contains("current-turn")
        );

        // A fork of the fork has what that one inherited.
        crew.set("workers.fake.context_tokens", 4000);
        assert_has!(fork(id_of(&child))["receipt"]["fork"], { "trimmed": true });
        assert!(last_prompt().contains("heron") && last_prompt().len() < 6000);
    });
}

#[test]
fn a_long_stream_pushes_nothing_out_of_a_fork_or_a_log() {
    with_crew(|crew| {
        let parent = crew.run_fake(&script().tool("find the heron", "found").think("hm").say("Done."), &[]);
        // As five minutes of thinking would have left it.
        crew.restart();
        crew.sql(
            "UPDATE events SET seq = seq + 8000 WHERE seq > (SELECT seq FROM events WHERE event ->> 'type' = 'thought');
             WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 8000)
             INSERT INTO events SELECT job, seq + n, event FROM numbers, events WHERE event ->> 'type' = 'thought';
             UPDATE jobs SET record = json_set(record, '$.progress.last_seq', (SELECT max(seq) FROM events));",
        );
        let log = crew.mcp(&[]).call("dsh_worker_log", &json!({ "job_id": parent["id"] }));
        assert_says(&log.to_string(), &["find the heron"]);
        let fork = crew.run_fake(&script().echo_prompt(), &["--fork", id_of(&parent)]);
        assert_says(&fork["result"], &["<tool_call>find the heron"]);
        assert_has!(fork, { "receipt": { "fork": { "by": "transcript", "trimmed": false } } });
    });
}

#[test]
fn a_worker_forks_only_itself_and_the_jobs_below_it() {
    with_crew(|crew| {
        crew.write("sub/file", "");
        let stranger = crew.run_fake(&script().say("secret"), &[]);
        let by_host =
            crew.mcp(&[]).call("dsh_run_worker", &json!({ "task": "x", "worker": "fake", "fork": stranger["id"] }));
        assert_says(&by_host["error"], &["another session"]);
        let fork = |parent: &str| format!("crew --json run --to fake --cwd sub --fork {parent} hello 2>/dev/null");
        let result = |job: Value| {
            // The fake agent adds the exit code of a command that fails.
            serde_json::Deserializer::from_str(job["result"].as_str().unwrap())
                .into_iter::<Value>()
                .next()
                .unwrap()
                .unwrap()
        };
        let worker = crew.run_fake(&shell(script(), &fork(id_of(&stranger))), &["--can-delegate"]);
        assert_says(&result(worker.clone())["error"], &["no such job"]);

        let next = |line: &str| result(crew.json(&["continue", id_of(&worker), &shell(script(), line).prompt()]));
        assert_has!(next(&fork("caller")), { "receipt": { "fork": { "by": "transcript" } } });
        let below = format!(
            "job=$(crew run --detach --to fake --cwd sub hi); crew wait $job >/dev/null 2>&1; {}",
            fork("$job")
        );
        assert_has!(next(&below), { "status": "done", "receipt": { "fork": { "by": "transcript" } } });
    });
}

#[test]
fn a_child_keeps_its_id_across_sessions() {
    with_crew(|crew| {
        let call = |arguments: Value| crew.mcp(&["--tools", "children", "--max-wait", "1"]).call("spawn", &arguments);
        let prompt = script().wait_for_file("go").say("heron").prompt();
        let child = call(
            json!({ "operation": "start", "provider": "fake", "prompt": prompt, "label": "Scout", "persona": "" }),
        );
        assert_has!(child, { "status": "running", "childId": child["id"], "label": "Scout" });
        crew.write("go", "");
        crew.wait(id_of(&child));
        assert_has!(call(json!({ "operation": "followup", "childId": child["id"] })), { "result": "heron" });

        crew.restart();
        let next = call(
            json!({ "operation": "followup", "childId": child["id"], "prompt": script().report_history().prompt() }),
        );
        assert_has!(next, { "childId": child["id"], "turn": 2, "label": "Scout" });
        assert_says(&crew.wait(id_of(&next))["result"], &["heron"]);
        assert_has!(call(json!({ "operation": "followup", "prompt": "x" })), { "code": "invalid" });

        crew.write(".claude/agents/scout.md", "Look around.");
        let scout = call(json!({ "operation": "start", "provider": "fake", "prompt": "x", "persona": "scout" }));
        crew.wait(id_of(&scout));
        let follow = |persona: &str| {
            call(json!({ "operation": "followup", "childId": scout["id"], "prompt": "x", "persona": persona }))
        };
        assert_says(&follow("other")["error"], &["keeps the persona"]);
        assert_has!(follow("Scout"), { "turn": 2 });
    });
}
