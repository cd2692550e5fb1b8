//! Everyday work at the default level: add a dependency, run the tests and commit. And what `crew workers` says.

use crew_testkit::{Response, World, run};
use serde_json::json;

use crate::stage::Stage;
use crate::subject::{Chore, Subject};

const TEST: &str = "if (require('shout')('hi') !== 'HI!') process.exit(1)\n\
                    require('node:fs').writeFileSync('tested.txt', 'passed')\n";

pub(crate) fn play<S: Subject>(stage: &Stage<S>) {
    stage.keeping_settings(|| {
        installs_tests_and_commits(stage);
        is_listed_with_its_models(stage);
    });
}

fn installs_tests_and_commits<S: Subject>(stage: &Stage<S>) {
    serve_a_package(stage);
    stage.write("package.json", json!({ "name": "app", "scripts": { "test": "node test.js" } }).to_string());
    stage.write("test.js", TEST);
    stage.write(".gitignore", "node_modules\n");
    stage.git(&["config", "user.name", "Worker"]);
    stage.git(&["config", "user.email", "worker@example.com"]);
    stage.commit_all();

    let chores = [
        (Chore::Install, "npm install shout"),
        (Chore::Run, "npm test"),
        (Chore::Commit, "git commit --all --message 'Add shout'"),
    ];
    stage.model.script("chores", chores.map(|(chore, command)| Stage::<S>::chore(chore, command)));
    let (job, asked) = stage.settle(&stage.start("@@chores", &[]), "approve");
    let job = job.is("done");

    assert_eq!(asked.len(), chores.iter().filter(|(chore, _)| !S::UNASKED.contains(chore)).count(), "{asked:?}");
    assert_eq!(stage.read("tested.txt"), "passed");
    assert_eq!(stage.git(&["log", "-1", "--format=%s"]), "Add shout");
    assert!(stage.git(&["show", "HEAD:package.json"]).contains("shout"));
    assert_eq!(job.denied(), "");
}

/// Puts npm on the PATH, and makes the model's server its registry, with one package in it.
fn serve_a_package(world: &World) {
    world.install_npm();
    let (url, source) = (world.model.url(), world.root.join("registry"));
    let settings = format!("registry={url}\naudit=false\nfund=false\nupdate-notifier=false\nfetch-retries=0\n");
    world.write(world.home.join(".npmrc"), settings);

    world.write(source.join("package/package.json"), json!({ "name": "shout", "version": "1.0.0" }).to_string());
    world.write(source.join("package/index.js"), "module.exports = text => `${text.toUpperCase()}!`\n");
    run(world.command("tar").args(["-czf", "shout.tgz", "package"]).current_dir(&source)).success();
    let archive = fs_err::read(source.join("shout.tgz")).unwrap();
    let release = json!({ "name": "shout", "version": "1.0.0", "dist": { "tarball": format!("{url}/shout.tgz") } });
    let listing = json!({ "name": "shout", "dist-tags": { "latest": "1.0.0" }, "versions": { "1.0.0": release } });
    world.model.route("/shout", move |_| Response::json(200, &listing));
    world.model.route("/shout.tgz", move |_| Response::new(200, "application/octet-stream", archive.clone()));
}

fn is_listed_with_its_models<S: Subject>(stage: &Stage<S>) {
    let listed = stage.crew(&["workers", Stage::<S>::worker()]).success().json();
    let worker = &listed[0];
    assert_eq!(worker["available"], true, "{worker:#}");
    let shown = worker["version"].as_str().unwrap_or_default();
    assert!(S::VERSION.is_none_or(|version| shown.contains(version)), "{worker:#}");
    let models = worker["models"].as_array().unwrap();
    assert!(models.iter().any(|model| model["efforts"].as_array().is_some_and(|all| !all.is_empty())), "{worker:#}");
    assert_ne!(worker["unasked"], "");
}
