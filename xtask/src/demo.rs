//! `cargo xtask demo`: a real job for someone who has no key.

use std::process::ExitCode;

use anyhow::Result;
use crew_testkit::{Agent, Crew, Step, get_program_path, is_sealed, seal_program};
use serde_json::json;

use crate::agents;

pub(crate) fn run() -> Result<ExitCode> {
    if !is_sealed() {
        agents::install_only(&[Agent::Dsh])?;
    }
    Ok(seal_program(|world| {
        let crew = Crew::new(world, get_program_path("crew"));
        crew.install(Agent::Dsh);
        crew.write("add.sh", "echo $(($1 - $2))\n");
        crew.write("test.sh", "test \"$(sh add.sh 2 3)\" = 5 || { echo 'add 2 3 should be 5'; exit 1; }\n");
        crew.commit_all();
        let bash = |command: &str| Step::tool("bash", json!({ "command": command, "description": "A scripted step" }));
        let answer = Step::text("add.sh subtracted its arguments. It adds them now, and the test passes.");
        let steps =
            [bash("sh test.sh"), bash("cat add.sh"), bash("sed -i 's/ - / + /' add.sh"), bash("sh test.sh"), answer];
        crew.model.script("demo", steps.map(|step| step.delay(std::time::Duration::from_millis(400))));

        eprintln!(
            "\nThe model in this demo is scripted: it plays five fixed steps, and no key or network is used.\n\
             Everything else is real: crew, DeepSeek Harness, its sandbox, the edit and the check.\n"
        );
        let show = |args: &[&str]| {
            let quoted: Vec<_> =
                args.iter().map(|arg| if arg.contains(' ') { format!("'{arg}'") } else { (*arg).to_owned() }).collect();
            eprintln!("\n$ crew {}", quoted.join(" "));
            crew.prepare(args)
                .envs(std::env::var_os("TERM").map(|term| ("TERM", term)))
                .status()
                .is_ok_and(|status| status.success())
        };
        let worked = show(&["run", "--verify", "sh test.sh", "fix the failing test @@demo"])
            && show(&["diff", crew_testkit::id_of(&crew.json(&["jobs"])[0])]);
        if worked { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }))
}
