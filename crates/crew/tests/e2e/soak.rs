//! A short run of `cargo xtask soak`.

use crew_testkit::{sealed, soak::Soak};

#[test]
fn nothing_is_lost_run_twice_or_left_behind_whatever_is_killed() {
    sealed(|world| {
        let soak = Soak { seed: 1, jobs: 100, panes: 4, builds: [env!("CARGO_BIN_EXE_crew"); 2].map(Into::into) };
        soak.run(world).unwrap_or_else(|faults| panic!("{faults}"));
    });
}
