//! What hosts start again and again, and what stays running.

use std::time::Duration;

use crew_testkit::{Crew, FakeScript, run_with_input, wait_until};
use serde_json::json;

use super::measure::{Figure, compare, median, medians, proc_number, resident, row, time, time_command};

pub(super) fn run(crew: Crew) {
    crew.install_node();
    let list_tools = || {
        let mut server = crew.mcp(&["--tools", "all"]);
        let tools = server.request("tools/list", &json!({}))["result"]["tools"].to_string();
        (server, tools)
    };
    let ours = median(41, || {
        let mut running = None;
        time(|| running = Some(list_tools()))
    });
    let node = median(21, || time_command(crew.command("node").args(["-e", ""]), ""));
    compare("MCP server, start to tool list", ours, "bare `node`", node);
    let (mut server, tools) = list_tools();
    server.call("dsh_run_worker", &json!({ "worker": "fake", "task": FakeScript::new().say("hi").prompt() }));
    let own = Figure::Megabytes(proc_number(server.pid(), "status", "RssAnon") / 1024.0);
    let memory = format!("{}, of which {own} is its own", resident(server.pid()));
    row("MCP server memory after a job (RSS)", memory, "", "");
    row("Tool list", format_args!("{} bytes", tools.len()), "", "");
    drop(server);

    let running = crew.start_fake(&FakeScript::new().hang(), &[]);
    let input = json!({ "model": { "display_name": "Opus" }, "workspace": { "current_dir": "/a/b" } }).to_string();
    let line = |program: &str| run_with_input(crew.command(program).arg("statusline"), &input).success().stdout;
    wait_until("the job to show", || line("crew").contains("1▶"));
    let start = |program| time(|| drop(line(program)));
    let [ours, floor] = medians(101, [&mut || start("crew"), &mut || start("/bin/true")]);
    compare("Status line", ours, "`true`", floor);
    crew.cli(&["cancel", &running]).success();

    let daemon = crew.daemon_pid();
    let wake_ups = || proc_number(daemon, "status", "voluntary_ctxt_switches");
    std::thread::sleep(Duration::from_secs(2));
    let before = wake_ups();
    std::thread::sleep(Duration::from_secs(5));
    row("Idle daemon", format_args!("{}, {} wake-ups in 5 s", resident(daemon), wake_ups() - before), "", "");
}
