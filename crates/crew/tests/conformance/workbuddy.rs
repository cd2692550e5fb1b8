//! WorkBuddy's three routes. The host and the CLI are the real CodeBuddy; the scheduler is a fake.

use crew_testkit::fake_workbuddy::FakeWorkBuddy;
use crew_testkit::{Agent, Step, World, assert_has, assert_says, sealed, wait_until};
use serde_json::json;

use crate::stage::{Caller, Job};
use crate::subjects::codebuddy_http::{kill_server, serve};

/// An app that offers only automations, with the grant that they need.
fn bridged(world: &World) -> (Caller<'_>, FakeWorkBuddy) {
    let (crew, app) = (Caller::new(world, "workbuddy"), FakeWorkBuddy::install(world));
    crew.set("workers.workbuddy.access", "full");
    (crew, app)
}

/// Makes the real CodeBuddy the app's CLI, on the app's data.
fn add_cli(crew: &Caller, app: &FakeWorkBuddy) {
    crew.install(Agent::CodeBuddy);
    crew.write(app.root.join("models.json"), crew.read(crew.home.join(".codebuddy/models.json")));
    crew.set("workers.workbuddy.command", json!(["codebuddy"]));
}

fn has_started(crew: &Caller, job: &Job) {
    crew.wait_until(job.id(), |job| job["step"].as_u64() > Some(0));
}

#[test]
fn an_automation_answers_remembers_and_leaves_nothing_behind() {
    sealed(|world| {
        let (crew, app) = bridged(world);
        let task = "--help it's \"quoted\"; --\r\n你好 tangerine";
        let job = crew.start(task, &["--effort", "high"]);
        let run = app.start();
        assert_eq!((run.prompt.as_str(), run.model.as_str(), run.thinks), (task, "hy3", true));
        assert_eq!(run.cwd, world.project.to_str().unwrap());
        app.finish(&run, Ok("答案"));
        let job = crew.done(&job);
        let receipt = json!({ "model": "hy3-0901", "session": format!("talk-{}", run.id), "access": "full" });
        assert_has!(*job, { "result": "答案", "receipt": receipt });
        assert!(app.is_as_it_was());

        let next = crew.follow(&job, "Which word?", &[]);
        let run = app.start();
        assert_says(&run.prompt, &["tangerine", "答案", "Which word?"]);
        has_started(&crew, &next);
        crew.crew(&["message", next.id(), "In capitals"]).success();
        app.finish(&run, Ok("A fruit"));
        let run = app.start();
        assert_says(&run.prompt, &["tangerine", "A fruit", "Your task now:\n\nIn capitals"]);
        app.finish(&run, Ok("TANGERINE"));
        assert_eq!(crew.done(&next)["result"], "TANGERINE");

        crew.set("workers.workbuddy.model", "GLM-5.3");
        let job = crew.start("/clear", &[]);
        let run = app.start();
        assert!(run.model == "glm-5.3" && run.prompt.ends_with("\n/clear"), "{run:?}");
        app.finish(&run, Err("Your quota is used up"));
        let job = crew.wait(&job).is("failed");
        assert!(job["error_kind"] == "quota" && job.error().contains("Your quota is used up"), "{job}");

        assert!(app.is_as_it_was());
        assert_eq!(fs_err::read_dir(&world.project).unwrap().count(), 0);
        let models = ["auto", "glm-5.3", "glm-5.3-0901", "hy3-0901"].map(|id| json!({ "id": id }));
        assert_has!(crew.json(&["workers", "workbuddy"]), [{ "available": true, "models": models }]);
    });
}

#[test]
fn automations_that_run_side_by_side_get_their_own_answers() {
    sealed(|world| {
        let (crew, app) = bridged(world);
        let jobs = ["one", "two"].map(|task| (task, crew.start(task, &["--allow-concurrent-cwd"])));
        let runs = [app.start(), app.start()];
        for run in runs.iter().rev() {
            app.finish(run, Ok(&format!("for {}", run.prompt)));
        }
        for (task, job) in &jobs {
            assert_eq!(crew.done(job)["result"], format!("for {task}"));
        }
        assert!(app.is_as_it_was());
    });
}

#[test]
fn an_automation_is_cancelled_only_before_it_starts() {
    sealed(|world| {
        let (crew, app) = bridged(world);
        let job = crew.start("early", &[]);
        app.due();
        crew.crew(&["cancel", job.id()]).success();
        crew.wait(&job).is("cancelled");
        assert!(app.is_as_it_was());

        let job = crew.start("late", &[]);
        let run = app.start();
        has_started(&crew, &job);
        let still = crew.json(&["cancel", job.id()]);
        assert_eq!(still["status"], "running", "{still:#}");
        assert_says(&still["note"], &["cannot stop it"]);
        assert_eq!(crew.crew(&["run", "--to", "fake", "hello"]).code(3).json()["code"], "cwd-lock");
        app.finish(&run, Ok("Finished all the same"));
        assert_eq!(crew.wait(&job).is("cancelled")["result"], "Finished all the same");
        assert!(app.is_as_it_was());
    });
}

#[test]
fn rows_go_after_a_crash_and_when_the_app_is_closed() {
    sealed(|world| {
        let (crew, app) = bridged(world);
        let job = crew.start("hello", &[]);
        let run = app.start();
        has_started(&crew, &job);
        world.signal(crew.runners()[0].pid, "KILL");
        crew.wait(&job).is("interrupted");
        wait_until("the rows are gone", || app.is_as_it_was());
        app.finish(&run, Ok("Too late"));
        crew.restart();

        world.set_env("CREW_WORKBUDDY_START_SECONDS", "1");
        let job = crew.wait(&crew.start("hello", &[])).is("failed");
        assert_says(job.error(), &["did not start the automation", "Open the app"]);
        wait_until("the late rows are gone too", || app.is_as_it_was());

        world.remove_env("CREW_WORKBUDDY_START_SECONDS");
        let job = crew.start("hello", &[]);
        app.execute(&format!("UPDATE automations SET deleted_at = 1 WHERE id = '{}'", app.due().id));
        assert_says(crew.wait(&job).is("failed").error(), &["deleted in WorkBuddy"]);
        assert!(app.is_as_it_was());
    });
}

#[test]
fn nothing_is_written_without_a_grant_or_to_a_changed_schema() {
    sealed(|world| {
        let crew = Caller::new(world, "workbuddy");
        let refusal = |options: &[&str]| crew.json(&[&["run", "--to", "workbuddy", "hello"], options].concat());
        assert_says(&refusal(&[])["error"], &["needs the WorkBuddy app"]);

        let app = FakeWorkBuddy::install(world);
        assert_has!(refusal(&[]), { "code": "access" });
        assert_says(&refusal(&[])["error"], &["workers.workbuddy.access full"]);
        crew.set("workers.workbuddy.access", "full");
        assert_has!(refusal(&["--access", "read-only"]), { "code": "access" });
        let custom = crew.json(&["run", "--to", "workbuddy:custom-local:mock", "hello"]);
        assert_says(&custom["error"], &["workbuddy-custom"]);

        app.execute(
            "ALTER TABLE automations ADD COLUMN reasoning_effort TEXT;
             ALTER TABLE automations RENAME COLUMN next_run_at TO due_at;
             ALTER TABLE automations RENAME COLUMN name TO title;",
        );
        let changes = ["has changed", "no column `next_run_at`", "requires a new column `title`"];
        assert_says(&refusal(&[])["error"], &changes);
        let listed = crew.json(&["workers", "workbuddy"]);
        assert_eq!(listed[0]["available"], false);
        assert_says(&listed[0]["reason"], &changes);
        assert!(app.is_as_it_was() && !listed.to_string().contains("reasoning_effort"));
    });
}

#[test]
fn the_cli_serves_when_it_is_logged_in_and_lists_the_model() {
    sealed(|world| {
        let (crew, app) = bridged(world);
        add_cli(&crew, &app);
        crew.set("workers.workbuddy.model", "mock");
        let job = crew.done(&crew.start("@@first", &[]));
        assert_has!(job["receipt"], { "access": "workspace", "enforced_by": "sandbox" });

        world.model.script("fails", [Step::error(400, "The model is confused")]);
        assert_says(crew.wait(&crew.follow(&job, "@@fails", &[])).is("failed").error(), &["The model is confused"]);
        assert!(app.is_as_it_was(), "a task that has started is not run again");

        let goes_by_automation = |model: &str| {
            crew.set("workers.workbuddy.model", model);
            let job = crew.start("@@bridged", &[]);
            app.finish(&app.start(), Ok("From the app"));
            assert_eq!(crew.done(&job)["result"], "From the app");
        };
        goes_by_automation("only-in-the-app");
        world.remove_env("CODEBUDDY_API_KEY");
        fs_err::remove_file(app.root.join("models.json")).unwrap();
        goes_by_automation("hy3");
        assert!(world.model.requests_for("bridged").is_empty());
    });
}

#[test]
fn a_conversation_stays_with_its_host_and_outlives_it() {
    sealed(|world| {
        let (crew, app) = bridged(world);
        add_cli(&crew, &app);
        crew.set("workers.workbuddy.model", "mock");
        world.set_env("CODEBUDDY_CONFIG_DIR", &app.root);
        let file = app.root.join(format!("sessions/{}.json", serve(world, &["--auth", "none"])));
        wait_until("the host has announced itself", || fs_err::read_to_string(&file).is_ok_and(|t| t.contains("url")));

        // These lead to the model's server, which would record a visit. Each is unfit in one way.
        let (url, project, own) = (world.model.url(), &world.project, std::process::id());
        let decoys = [
            json!({ "pid": own, "url": url, "cwd": project, "startedAt": u64::MAX, "lastHeartbeat": u64::MAX }),
            json!({ "pid": 4_000_000, "url": url, "cwd": project, "startedAt": 1 }),
            json!({ "pid": own, "url": url, "cwd": world.home, "startedAt": 1 }),
            json!({ "pid": own, "url": "http://elsewhere.test", "cwd": project, "startedAt": 1 }),
            json!({ "pid": own, "cwd": project, "startedAt": 1 }),
        ];
        world.set_env("http_proxy", url);
        for (index, decoy) in decoys.iter().enumerate() {
            world.write(app.root.join(format!("sessions/decoy-{index}.json")), decoy.to_string());
        }
        let job = crew.done(&crew.start("The word is tangerine. @@first", &[]));
        crew.restart();
        let next = crew.done(&crew.follow(&job, "@@second", &[]));
        assert_eq!(next["receipt"]["session"], job["receipt"]["session"]);
        assert!(world.processes_with("--acp").is_empty(), "the CLI was started");
        assert!(world.model.requests().iter().all(|request| !request.path.contains("/api/v1/")));

        world.remove_env("http_proxy");
        kill_server(world);
        assert_eq!(crew.done(&crew.follow(&next, "@@third", &[]))["result"], "FINAL-third");
        assert!(["second", "third"].iter().all(|turn| world.model.requests_for(turn)[0].contains("tangerine")));
        assert!(app.is_as_it_was());
    });
}
