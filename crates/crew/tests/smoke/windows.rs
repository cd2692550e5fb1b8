//! Batch files, network folders, and names without case.

use crew_testkit::{FakeScript, assert_has, assert_says, get_program_path, run};
use serde_json::{Value, json};

use crate::place::{Place, program};

/// As npm writes them.
const HEAD: &str = "@ECHO off\nGOTO start\n:find_dp0\nSET dp0=%~dp0\nEXIT /b\n:start\nSETLOCAL\nCALL :find_dp0\n";
const FOR_A_PROGRAM: &str = r#""%dp0%\node.exe"   %*"#;
const FOR_A_SCRIPT: &str = r#"
IF EXIST "%dp0%\node.exe" (
  SET "_prog=%dp0%\node.exe"
) ELSE (
  SET "_prog=node"
  SET PATHEXT=%PATHEXT:;.JS;=;%
)

endLocal & goto #_undefined_# 2>NUL || title %COMSPEC% & "%_prog%"  "%dp0%\cli.js" %*"#;

#[test]
fn a_shim_of_npm_passes_on_what_cmd_could_not() {
    let place = Place::new();
    fs_err::copy(program("fake-tool"), place.home.join("node.exe")).unwrap();
    let (shim, script) = (place.home.join("agent.cmd"), place.home.join("cli.js"));
    fs_err::write(&script, "").unwrap();
    let words = ["two\nlines", "\"a\" & %PATH% \\", &"long".repeat(3000)];
    for (body, first) in [(FOR_A_PROGRAM, None), (FOR_A_SCRIPT, script.to_str())] {
        fs_err::write(&shim, format!("{HEAD}{body}\n").replace('\n', "\r\n")).unwrap();
        let kept = crew_platform::kept(&get_program_path("crew"), &shim);
        let echoed = run(place.command(kept.get_program()).args(kept.get_args()).args(words)).success().json();
        assert_eq!(echoed, first.into_iter().chain(words).collect::<Value>());
    }
}

#[test]
fn a_variable_is_replaced_whatever_its_case() {
    let place = Place::new();
    place.set("workers.fake.env", &json!({ "MIXED": "the worker's" }));
    let arguments = ["--json", "run", "--to", "fake", &FakeScript::new().report_env("mixed").prompt()];
    let job = run(place.command(get_program_path("crew")).env("Mixed", "the caller's").args(arguments)).json();
    assert_has!(job, { "result": "the worker's" });
}

/// By way of this machine's own share of the drive.
fn shared_project(place: &Place) -> String {
    let (drive, path) = place.project.to_str().unwrap().split_once(':').unwrap();
    format!(r"\\localhost\{drive}${path}")
}

#[test]
fn a_folder_on_a_drive_or_on_a_share_is_absolute() {
    let place = Place::new();
    let (on_drive, shared) = (place.project.to_str().unwrap(), shared_project(&place));
    place.set("allowed_roots", &json!([on_drive, shared]));
    for (name, folder) in [("a", on_drive), ("b", &on_drive.replace('\\', "/")), ("c", &shared)] {
        let job = place.run(&FakeScript::new().write_file(name, "text\n"), &["--cwd", folder]);
        assert_has!(job, { "status": "done", "receipt": { "changes": [{ "path": name }] } });
        assert!(place.project.join(name).exists());
    }
    for relative in [r"C:work", r"\work"] {
        let refused = place.cli(&["config", "set", "allowed_roots", &json!([relative]).to_string()]);
        assert_says(&refused.code(2).stderr, &["absolute"]);
    }
}

/// It would run the command in the Windows folder instead.
#[test]
fn cmd_is_not_started_in_a_share() {
    let place = Place::new();
    let kept = crew_platform::kept(&get_program_path("crew"), "cmd.exe");
    let mut shell = place.command(kept.get_program());
    shell.args(kept.get_args()).args(crew_platform::SHELL_SWITCHES).arg("echo ran").current_dir(shared_project(&place));
    let refused = run(&mut shell);
    assert!(!refused.status.success() && !refused.stdout.contains("ran"), "{refused}");
    assert_says(&refused.stderr, &["cmd.exe cannot work in", "local drive"]);
}
