//! Many jobs at once, and a large repository.

use crew_testkit::{Crew, FakeScript};
use serde_json::json;

use super::measure::{compare, fill_repository, medians, percentile, row, time, time_command};

const JOBS: usize = 200;
const SECONDS: u32 = 10;

pub(super) fn receipt(crew: Crew) {
    let large = crew.root.join("large");
    fill_repository(crew, &large, 50_000);
    let mut status = || time_command(crew.command("git").arg("status").current_dir(&large), "On branch");
    let edit = FakeScript::new().run(["sh", "-c", "echo // >> src/7/700.rs"]).prompt();
    let mut job =
        || time_command(crew.prepare(&["run", "--json", "--to", "fake", &edit]).current_dir(&large), "src/7/700.rs");
    let [status, job] = medians(15, [&mut status, &mut job]);
    compare("A whole job with its receipt, in 50,000 files", job, "`git status`", status);
}

pub(super) fn flood(crew: Crew) {
    crew.set("limits.running", JOBS);
    let events = 100 * SECONDS;
    let task = FakeScript::new().wait_for_file("../go").emit(events, 100);
    let jobs: Vec<_> = (0..JOBS).map(|_| crew.start_fake(&task, &["--access", "read-only"])).collect();
    let mut host = crew.mcp(&[]);
    crew.write("../go", "");
    let mut millis = Vec::new();
    let mut is_running = true;
    while is_running {
        std::thread::sleep(std::time::Duration::from_millis(10));
        millis.push(time(|| {
            is_running = host.call("dsh_worker_result", &json!({ "job_id": jobs[0] }))["status"] == "running"
        }));
    }
    let expected = (0..events).map(|number| number.to_string() + "\n").collect::<String>();
    let whole = jobs
        .iter()
        .filter(|job| crew.wait(job)["status"] == "done" && crew.cli(&["logs", job]).stdout.contains(&expected));
    let (calls, [usual, slow]) = (millis.len(), [50, 99].map(|percent| percentile(millis.clone(), percent)));
    let outcome = format!("{usual}; {slow} at p99 of {calls} calls; {} of {JOBS} logs whole", whole.count());
    row("Status call while 200 jobs send 100 events/s each", outcome, "", "");
}
