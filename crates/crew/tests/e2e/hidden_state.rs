//! The client in a sandbox that hides crew's directory, apart from `library/` and `state/public/`.

use std::os::unix::fs::PermissionsExt;

use crew_testkit::{Crew, Mcp, assert_has, assert_says, run, wait_for};
use serde_json::json;

use crate::{script, with_crew};

#[derive(Clone, Copy, Debug)]
enum HiddenFiles {
    Absent,
    PermissionDenied,
}

/// Adds the program `sandboxed`, which runs its arguments with a read-only substitute for crew's directory.
fn add_sandbox_program(crew: Crew, hidden_files: HiddenFiles) {
    let substitute = crew.root.join(format!("{hidden_files:?}"));
    fs_err::create_dir_all(substitute.join("state/public")).unwrap();
    if matches!(hidden_files, HiddenFiles::PermissionDenied) {
        for name in ["config.json", ".env", "state/daemon.sock", "state/hubs", "state/runners", "state/workspaces"] {
            let path = substitute.join(name);
            if name.contains('.') { fs_err::write(&path, "") } else { fs_err::create_dir(&path) }.unwrap();
            fs_err::set_permissions(path, PermissionsExt::from_mode(0o000)).unwrap();
        }
    }
    let (substitute, directory) = (substitute.display(), crew.folder().display().to_string());
    let mounts =
        format!("--ro-bind {substitute} {directory} --ro-bind {directory}/state/public {directory}/state/public");
    let namespaces = "--unshare-pid --proc /proc --cap-drop ALL";
    crew.add_script("sandboxed", &format!("exec bwrap --dev-bind / / {mounts} {namespaces} \"$@\""));
}

#[test]
fn a_sandboxed_worker_runs_the_job_commands() {
    with_crew(|crew| {
        crew.set("max_access", "full");
        crew.write("sub/keep", "");
        crew.commit_all();
        for hidden_files in [HiddenFiles::Absent, HiddenFiles::PermissionDenied] {
            add_sandbox_program(crew, hidden_files);
            let file_name = format!("{hidden_files:?}.txt");
            crew.write("../task", script().write_file(&file_name, "by the child\n").say("written").prompt());
            let commands = "set -e; job=$(crew run --detach --to fake --worktree --cwd sub - < ../task); \
                for command in wait show logs diff apply; do crew $command $job; done; crew continue $job again; \
                crew jobs; crew workers; crew skills; crew cancel $job; echo finished";
            let task = script().run(["sandboxed", "sh", "-c", commands]);
            let parent = crew.run_fake(&task, &["--access", "full"]);
            assert_says(&parent["result"], &["written", "+by the child", "has been applied", "finished"]);
            assert_eq!(crew.read(format!("sub/{file_name}")), "by the child\n");
        }
    });
}

#[test]
fn a_sandboxed_tool_server_works_and_waits_for_the_runner_to_restart_the_daemon() {
    with_crew(|crew| {
        crew.set("max_access", "full");
        crew.write("sub/keep", "");
        crew.write(".claude/skills/greet/SKILL.md", "---\nname: greet\ndescription: Greets\n---\nSay hello.");
        let parent = crew.start_fake(&script().hang(), &["--access", "full", "--can-delegate"]);
        let session = wait_for("the worker's session", || crew.fake_calls("session/new").pop());
        let variables = session.params["mcpServers"][0]["env"].as_array().unwrap();
        let credential = &variables.iter().find(|variable| variable["name"] == "DSH_CREW_PASS").unwrap()["value"];

        for hidden_files in [HiddenFiles::Absent, HiddenFiles::PermissionDenied] {
            add_sandbox_program(crew, hidden_files);
            let mut command = crew.command("sandboxed");
            command
                .args(["crew", "mcp", "--tools", "workers,library"])
                .env("DSH_CREW_PASS", credential.as_str().unwrap());
            let mut server = Mcp::start(&mut command);
            server.initialize("worker", &json!({}));
            assert_says(&server.request("tools/list", &json!({})).to_string(), &["dsh_run_worker", "crew_library"]);
            assert_says(&server.call("crew_library", &json!({ "skill": "greet" }))["text"], &["Say hello."]);
            assert_says(
                &server.call("crew_library", &json!({ "skill": "ecc:any" }))["error"],
                &["crew library add ecc"],
            );

            crew.signal(crew.daemon_pid(), "KILL");
            let arguments = json!({ "worker": "fake", "cwd": "sub", "task": script().say("hi").prompt() });
            assert_has!(server.call("dsh_run_worker", &arguments), { "result": "hi" });
            assert_has!(crew.json(&["jobs"])[0], { "parent": parent });
        }
    });
}

#[test]
fn the_public_socket_ends_with_the_daemon_and_a_sandboxed_client_starts_none() {
    with_crew(|crew| {
        let socket = crew.folder().join("state/public/daemon.sock");
        crew.cli(&["jobs"]).success();
        assert_eq!(socket.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        crew.restart();
        assert!(!socket.exists());

        add_sandbox_program(crew, HiddenFiles::Absent);
        let listed = run(crew.command("sandboxed").args(["crew", "jobs"])).code(3);
        assert_says(&listed.stderr, &["a sandboxed process cannot start the daemon"]);
    });
}

#[test]
fn a_worker_gets_no_patch_of_a_directory_that_holds_credential_files() {
    with_crew(|crew| {
        crew.set("max_access", "full");
        add_sandbox_program(crew, HiddenFiles::Absent);
        let commands = "crew diff $(crew jobs | grep -o 'job-[a-z0-9]*' | head -1)";
        let options = ["--access", "full", "--cwd", crew.home.to_str().unwrap()];
        let job = crew.run_fake(&script().run(["sandboxed", "sh", "-c", commands]), &options);
        assert_says(&job["result"], &["contains credential files", "exit status: 3"]);
    });
}
