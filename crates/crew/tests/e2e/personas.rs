//! Libraries, personas and skills: the rules against the fake agent, and their arrival in the real agents.

use crew_testkit::{Agent, Crew, Request, Step, assert_has, assert_says, id_of};
use serde_json::{Value, json};

use crate::{script, with_crew};

fn define(crew: Crew, name: &str, fields: &str, body: &str) {
    crew.write(
        format!(".claude/agents/{name}.md"),
        format!("---\ndescription: Use when: asked\n{fields}\n---\n{body}\n"),
    );
}

fn count(listed: &Value) -> usize {
    listed.as_array().unwrap().len()
}

/// Whether the text is among the request's instructions, which is not where the user speaks.
fn instructs(request: &Request, text: &str) -> bool {
    request.contains(text) && !request.user_texts().concat().contains(text)
}

#[test]
fn all_of_ecc_loads_and_reaches_the_real_agents() {
    with_crew(|crew| {
        crew.offer_ecc();
        crew.set("limits.warm", 1);
        // The first use fetches it.
        let job = crew.run_fake(&script().say("ok"), &["--persona", "ecc:architect"]);
        assert_has!(job, { "status": "done", "persona": "ecc:architect", "receipt": { "access": "read-only" } });
        assert_has!(crew.json(&["library", "list"]), [{ "name": "ecc", "personas": 64, "skills": 197, "problems": [] }]);
        assert_eq!((count(&crew.json(&["personas"])), count(&crew.json(&["skills"]))), (64, 197));
        assert_eq!(crew.json(&["personas", "security", "review"])[0]["id"], "ecc:security-reviewer");
        let typo = crew.cli(&["run", "--to", "fake", "--persona", "ecc:securty-reviewer", "x"]).code(2);
        assert_says(&typo.stderr, &["Did you mean `ecc:security-reviewer`"]);

        let mut host = crew.mcp(&[]);
        assert_eq!(
            host.call("crew_library", &json!({ "query": "tdd workflow" }))["skills"][0]["name"],
            "ecc:tdd-workflow"
        );
        let first = host.call("crew_library", &json!({ "skill": "ecc:windows-desktop-e2e" }));
        let rest =
            host.call("crew_library", &json!({ "skill": "windows-desktop-e2e", "offset": first["next_offset"] }));
        let whole = crew.read(crew.folder().join("library/ecc/skills/windows-desktop-e2e/SKILL.md"));
        let read = [&first, &rest].map(|page| page["text"].as_str().unwrap()).concat();
        assert!(first.to_string().len() < 16_000 && read.len() > 20_000 && whole.contains(&read));
        let outside = host.call("crew_library", &json!({ "skill": "tdd-workflow", "file": "../../library.json" }));
        assert_eq!(outside["code"], "invalid");

        real_agents_keep_a_persona_and_find_skills(crew);
    });
}

fn real_agents_keep_a_persona_and_find_skills(crew: Crew) {
    const ROLE: &str = "You are PLOVER, and {{this}} is no template.";
    define(crew, "plover", "tools: Read, Bash, Task", ROLE);
    crew.write(".claude/skills/house-style/SKILL.md", "---\nname: house-style\ndescription: Ours\n---\nUse tabs.\n");
    crew.commit_all();
    let load = |name: &str| Step::tool("skill", json!({ "name": name }));
    crew.model.script("dsh", [load("tdd-workflow"), load("house-style")]);
    crew.model.script("claude", [Step::tool("Skill", json!({ "skill": "crew:skill-library" }))]);
    // Each one's tools for the shell, editing, the web and subagents. Codex keeps its own.
    let workers = [
        (Agent::Dsh, "dsh", &["bash", "write", "web_fetch", "subagent"][..]),
        (Agent::Claude, "claude", &["Bash", "Write", "WebFetch", "Agent"]),
        (Agent::Codex, "codex", &[]),
        (Agent::Grok, "grok", &["run_terminal_command", "write", "web_search", "spawn_subagent"]),
    ];
    for (agent, ..) in workers {
        crew.install(agent);
    }
    let jobs = workers.map(|(_, worker, _)| {
        let job = crew.json(&["run", "--to", worker, "--persona", "plover", &format!("@@{worker}")]);
        assert_has!(job, { "status": "done", "note": null, "receipt": { "access": "workspace", "changes": [] } });
        job
    });
    let loaded = |worker: &str| crew.model.requests_for(worker).pop().unwrap();
    assert_says(
        &loaded("dsh").tool_results().concat(),
        &["Test-Driven Development", "library/ecc/skills/tdd-workflow", "Use tabs."],
    );
    assert!(loaded("claude").contains("catalog.tsv"));

    // The conversation has its own copy.
    define(crew, "plover", "", "Someone else.");
    crew.restart();
    for ((_, worker, tools), job) in workers.into_iter().zip(jobs) {
        let next = crew.json(&["continue", id_of(&job), &format!("@@{worker}_again")]);
        assert_has!(next, { "status": "done", "persona": "project:plover", "sessionId": job["sessionId"] });
        let offered = |request: &Request| -> Vec<&str> {
            tools.iter().copied().filter(|tool| request.tool_names().contains(tool)).collect()
        };
        for script in [worker, &format!("{worker}_again")] {
            let request = crew.model.requests_for(script).remove(0);
            assert!(instructs(&request, ROLE), "{script} has no persona");
            assert!(request.contains("skill-library"), "{script} has no skills");
            assert!(!request.contains("Go testing patterns including"), "{script} is flooded with descriptions");
            // Only Claude Code keeps its subagents, for those of DSH and Grok would have every tool.
            let kept = if worker == "claude" { &["Bash", "Agent"] } else { &tools[..tools.len().min(1)] };
            assert_eq!(offered(&request), kept, "{script}");
        }
        let reader = crew.json(&["run", "--to", worker, "--persona", "ecc:architect", &format!("@@{worker}_reader")]);
        assert_has!(reader, { "status": "done", "receipt": { "access": "read-only" } });
        let request = crew.model.requests_for(&format!("{worker}_reader")).remove(0);
        assert!(instructs(&request, "senior software architect") && offered(&request).is_empty(), "{worker}");
    }
}

#[test]
fn the_other_workers_get_a_persona_by_the_means_that_they_have() {
    with_crew(|crew| {
        define(crew, "plover", "tools: Read, Bash\nmodel: opus", "You are PLOVER.");
        crew.write(
            ".agents/skills/house-style/SKILL.md",
            "---\nname: house-style\ndescription: Ours\n---\nUse tabs.\n",
        );
        crew.install(Agent::OldestDsh);
        crew.install(Agent::CodeBuddy);
        crew.set("workers.codebuddy", json!({ "driver": "codebuddy", "command": ["codebuddy"], "access": "full" }));
        crew.set("workers.chat", json!({ "driver": "chat", "url": format!("{}/v1", crew.model.url()), "model": "m1" }));
        let write = Step::tool("Write", json!({ "file_path": "/srv/project/written", "content": "x" }));
        crew.model.script("codebuddy", [Step::tool("Skill", json!({ "skill": "skill-library" })), write]);
        let [dsh, ..] = ["dsh", "codebuddy", "chat"].map(|worker| {
            // A skill can run commands unasked in CodeBuddy, so it gets skills only with full access.
            let access = if worker == "codebuddy" { "full" } else { "workspace" };
            let job =
                crew.json(&["run", "--to", worker, "--access", access, "--persona", "plover", &format!("@@{worker}")]);
            assert_has!(job, { "status": "done" });
            assert!(crew.model.requests_for(worker)[0].contains("You are PLOVER."), "{worker}");
            job
        });
        assert_eq!(dsh["tier"], "pro");
        assert!(instructs(&crew.model.requests_for("chat")[0], "You are PLOVER."));
        let request = crew.model.requests_for("codebuddy").pop().unwrap();
        assert!(request.contains("catalog.tsv") && !crew.project.join("written").exists());

        assert_has!(crew.json(&["run", "--fork", id_of(&dsh), "--persona", "plover", "@@fork"]), { "status": "done" });
        assert!(crew.model.requests_for("fork")[0].contains("FINAL-dsh"));
    });
}

#[test]
fn a_persona_narrows_the_job_and_holds_through_a_handover() {
    with_crew(|crew| {
        define(crew, "reader", "tools: [Read]", "You are PLOVER.");
        let mut other = crew.json(&["config", "get", "workers.fake"]);
        other["env"] = json!({ "OTHER": "1" });
        crew.set("workers.other", other);
        crew.set("failover.fake", r#"["other"]"#);
        let job = crew.run_fake(&script().say("ok"), &["--persona", "Reader", "--access", "workspace"]);
        assert_has!(job, { "status": "done", "receipt": { "access": "read-only" } });
        assert_says(&crew.fake_prompts()[0], &["You are PLOVER."]);

        define(crew, "reader", "", "Someone else.");
        let failing = script().fail(-32603, "quota exceeded").prompt();
        let next = crew.json(&["continue", id_of(&job), "--access", "workspace", &failing]);
        assert_has!(next, { "worker": "other", "persona": "project:reader", "receipt": { "access": "read-only" } });
        let told = crew.fake_prompts().into_iter().filter(|prompt| prompt.contains("You are PLOVER."));
        assert_eq!(told.count(), 2);
    });
}

#[test]
fn what_crew_installs_for_hosts_is_not_offered_to_workers() {
    with_crew(|crew| {
        for (agent, host) in [(Agent::Claude, "claude"), (Agent::Codex, "codex"), (Agent::Grok, "grok")] {
            crew.install(agent);
            crew.cli(&["install", host]).success();
        }
        assert_eq!([crew.json(&["personas"]), crew.json(&["skills"])], [json!([]), json!([])]);
    });
}

#[test]
fn a_library_comes_from_git_and_runs_nothing_of_it() {
    with_crew(|crew| {
        crew.write("agents/helper.md", "---\nname: helper\ndescription: \"Red \\e[31m\"\n---\nHelp.\n");
        crew.write("agents/broken.md", "---\nname: broken\n");
        crew.add_script("hook", "touch /srv/hook-ran");
        crew.write("hooks/README", "");
        fs_err::copy(crew.bin.join("hook"), crew.project.join("hooks/post-checkout")).unwrap();
        crew.commit_all();
        crew.git(&["tag", "v2.0.0"]);
        crew.git(&["config", "--global", "core.hooksPath", "hooks"]);

        let added = crew.cli(&["library", "add", "file:///srv/project", "--name", "Team"]).success();
        assert_says(&added.stderr, &["team/agents/broken.md:1: the front matter"]);
        assert!(!crew.root.join("hook-ran").exists());
        let listed = crew.cli(&["personas"]).success().stdout;
        assert!(listed.contains("team:helper") && !listed.contains('\x1b'), "{listed}");
        assert_says(&crew.cli(&["library", "add", "file:///srv/none"]).code(3).stderr, &["git could not clone"]);
        crew.cli(&["library", "remove", "team"]).success();
        assert_eq!(crew.json(&["personas"]), json!([]));

        // Without npm, ECC comes from its repository, for which this one stands in.
        crew.git(&["config", "--global", "url.file:///srv/project.insteadOf", "https://github.com/affaan-m/ECC.git"]);
        assert_has!(crew.json(&["library", "add", "ecc"]), { "name": "ecc", "personas": 1 });
        crew.remove_program("git");
        assert_says(&crew.cli(&["library", "add", "ecc"]).code(3).stderr, &["npm or git"]);
    });
}
