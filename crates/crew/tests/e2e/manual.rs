//! The manual's recipes, run as they are written.

use crew_testkit::{Agent, Step, assert_has, run};
use regex::Regex;

use crate::dsh::{bash, with_dsh};

#[test]
fn every_recipe_runs() {
    with_dsh(|crew| {
        crew.install(Agent::Codex);
        crew.add_script("make", "true");
        crew.write("README", "");
        crew.commit_all();
        crew.model.script("add", [bash("echo new > test-$(pwd | tr / -)"), Step::text("Added.")]);

        // The scripted model needs a mark in each task.
        let page = include_str!("../../../../docs/recipes.md").replace("\"Add the", "\"@@add the");
        let page = Regex::new(r#""(Fix|Make|Review) "#).unwrap().replace_all(&page, "\"@@answer $1 ");
        let blocks = page.split("```sh\n").skip(1).map(|block| block.split_once("```").unwrap().0);
        for block in blocks {
            run(crew.command("sh").args(["-ec", block])).success();
        }
        assert_eq!(run(crew.command("git").args(["status", "--porcelain"])).stdout.matches("?? test-").count(), 3);
        let job: serde_json::Value = serde_json::from_str(&crew.read(crew.home.join("job.json"))).unwrap();
        assert_has!(job, { "status": "done", "receipt": { "verify": { "passed": true } } });
    });
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let folders =
        ["", "docs", "docs/reference", "docs/workers"].map(|folder| fs_err::read_dir(root.join(folder)).unwrap());
    let pages = folders.into_iter().flatten().map(|entry| entry.unwrap().path());
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let anchor = |line: &str| {
        let words = line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    for page in pages.filter(|page| page.extension().is_some_and(|ending| ending == "md")) {
        for found in link.captures_iter(&fs_err::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has = |heading: regex::Match| {
                let text = fs_err::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == heading.as_str())
            };
            assert!(target.exists() && found.get(2).is_none_or(has), "{}: {}", page.display(), &found[0]);
        }
    }
}

#[test]
fn a_fanned_out_job_that_fails_its_check_is_not_applied() {
    with_dsh(|crew| {
        crew.add_script("make", "! test -e lexer");
        crew.write("README", "");
        crew.commit_all();
        for part in ["parser", "lexer", "printer"] {
            crew.model.script(part, [bash(&format!("touch {part}")), Step::text("Added.")]);
        }
        let page = include_str!("../../../../docs/recipes.md").replace("the $part", "the @@$part");
        let block = page.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0;
        run(crew.command("sh").args(["-c", block])).success();
        assert_eq!(run(crew.command("git").args(["status", "--porcelain"])).stdout, "?? parser\n?? printer\n");
    });
}

#[test]
fn the_patch_for_dsh_web_is_the_one_that_the_tests_start_it_with() {
    let (_, section) = include_str!("../../../../docs/dsh.md").split_once("`fix.yml`").unwrap();
    let (patch, _) = section.split_once("```yaml\n").unwrap().1.split_once("```").unwrap();
    assert!(patch.starts_with("- id:") && include_str!("../../../testkit/src/dsh_web.yml").contains(patch), "{patch}");
}
