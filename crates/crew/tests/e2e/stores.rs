//! The stores that earlier versions wrote, in `tests/stores`. `cargo xtask fixture` adds the present schema's.

use std::path::{Path, PathBuf};

use crew_testkit::{assert_has, assert_says, check_has, compact_store, id_of};
use serde_json::{Value, json};

use crate::with_crew;

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stores")
}

#[test]
fn the_newest_schema_has_a_fixture() {
    with_crew(|crew| {
        crew.cli(&["jobs"]).success();
        crew.restart();
        let schema = compact_store(&crew.folder().join("state/crew.db"));
        assert!(folder().join(format!("schema-{schema}.db")).exists(), "run `cargo xtask fixture` for schema {schema}");
    });
}

#[test]
fn every_earlier_store_opens_whole_and_its_conversations_go_on() {
    with_crew(|crew| {
        let files = fs_err::read_dir(folder()).unwrap().map(|file| file.unwrap().path());
        let stores: Vec<_> = files.filter(|file| file.extension().unwrap() == "db").collect();
        assert!(stores.contains(&folder().join("schema-2.db")));
        for store in stores {
            crew.write(crew.folder().join("state/crew.db"), fs_err::read(&store).unwrap());
            let said: Value = crew.read(store.with_extension("json")).parse().unwrap();
            let jobs = said["jobs"].as_array().unwrap();
            assert_eq!(crew.json(&["jobs", "--limit", "100"]).as_array().unwrap().len(), jobs.len() + 1);
            for expected in jobs {
                let id = id_of(&expected["job"]);
                check_has(&json!({ "job": crew.show(id), "events": crew.events(id) }), expected);
            }
            assert_has!(crew.show(said["unfinished"].as_str().unwrap()), { "status": "interrupted" });

            let fork = jobs.iter().find(|expected| expected["job"]["result"] == "forked").unwrap();
            let next = crew.json(&["continue", id_of(&fork["job"]), "go on"]);
            assert_says(&next["result"], &["海象", "second turn", "go on"]);
            assert_has!(crew.json(&["gc", "--older-than", "0"]), { "jobs": jobs.len() + 2 });
            crew.restart();
            fs_err::remove_dir_all(crew.folder().join("state")).unwrap();
        }
    });
}
