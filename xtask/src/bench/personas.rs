//! What a library costs: a persona in a dispatch, and a long listing.

use crew_testkit::{Crew, FakeScript};

use super::measure::{Figure, median, medians, row, time, time_command};

pub(super) fn run(crew: Crew) {
    crew.offer_ecc();
    crew.cli(&["library", "add", "ecc"]).success();
    let script = FakeScript::new().say("hi");
    let dispatch = |options: &[&str]| {
        let mut job = String::new();
        let millis = time(|| job = crew.start_fake(&script, options));
        assert_eq!(crew.wait(&job)["status"], "done");
        millis
    };
    let [plain, cast] = medians(41, [&mut || dispatch(&[]), &mut || dispatch(&["--persona", "security-reviewer"])]);
    let added = Figure::Millis(cast.value() - plain.value());
    row(
        "Dispatch with a persona, all of ECC installed",
        cast,
        format_args!("without: {plain}"),
        format_args!("{added} more"),
    );

    let ecc = crew.folder().join("library/ecc");
    let copies: Vec<_> = (1..10).map(|number| format!("copy-{number}")).collect();
    for name in &copies {
        crew.cli(&["library", "add", &ecc.to_string_lossy(), "--name", name]).success();
    }
    for (command, count) in [("personas", 640), ("skills", 1970)] {
        let listing = median(11, || time_command(&mut crew.prepare(&[command]), "copy-9:"));
        row(&format!("`crew {command}` with ten times ECC ({count})"), listing, "", "");
    }
    // The other groups measure workers without skills.
    for name in copies.iter().map(String::as_str).chain(["ecc"]) {
        crew.cli(&["library", "remove", name]).success();
    }
}
