//! DSH jobs inside DSH Web, beside the same jobs on crew's own warm DSH.

use crew_testkit::{Crew, DshWeb, id_of};

use super::measure::{compare, medians, time_command};

const MODES: [&str; 2] = ["hub", "standalone"];

pub(super) fn run(crew: Crew) {
    let mut web = DshWeb::start_hub(&crew);
    let firsts = MODES.map(|mode| {
        crew.set("mode", mode);
        let first = crew.json(&["run", "@@quick"]);
        assert_eq!(first["mode"], mode);
        first
    });
    // More jobs than DSH Web keeps loaded, so that unloading them is measured too.
    by_turns(crew, "New DSH job in DSH Web", 41, [&["run", "@@quick"]; 2]);
    let [hub, standalone] = firsts.each_ref().map(|first| ["continue", id_of(first), "@@quick"]);
    by_turns(crew, "Next turn in DSH Web", 11, [&hub, &standalone]);
    web.restart_with("- { id: workspace-changes, disabled: true }\n");
    DshWeb::wait_for_hub(&crew);
    by_turns(crew, "New DSH job in DSH Web, with DSH's own record of changes off", 41, [&["run", "@@quick"]; 2]);
    crew.set("mode", "auto");
}

fn by_turns(crew: Crew, work: &str, runs: usize, commands: [&[&str]; 2]) {
    let sample = |side: usize| {
        crew.set("mode", MODES[side]);
        time_command(&mut crew.prepare(commands[side]), "FINAL-quick")
    };
    let [hub, standalone] = medians(runs, [&mut || sample(0), &mut || sample(1)]);
    compare(work, hub, "warm standalone", standalone);
}
