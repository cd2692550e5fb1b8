//! Making and removing worktrees.

use std::time::Duration;

use crew_workspace::Error;

use crate::fixture::{Fixture, VARIED_CHANGE, VARIED_TREE, contents, describe};

#[test]
fn a_worktree_starts_from_the_callers_present_state() {
    let fixture = Fixture::repository(&format!("{VARIED_TREE}; echo '*.log' >.gitignore"));
    fixture.sh("git checkout -qb unpushed; echo c >c; commit; echo dirty >>text; echo s >staged; git add staged; rm gone; echo u >u");
    let (files, status) = (contents(&fixture.project), fixture.sh("git status --short; git rev-parse HEAD"));
    fixture.sh("echo ignored >x.log");

    let worktree = fixture.workspaces().create_worktree("job", &fixture.project.join("folder/deep")).unwrap();
    assert_eq!(worktree.folder(), worktree.root().join("folder/deep"));
    assert_eq!(contents(worktree.root()), files);
    assert_eq!(fixture.sh_in(worktree.root(), "git status --short; git rev-parse HEAD"), status);
    assert!(worktree.leftovers().unwrap().is_empty());

    worktree.remove().unwrap();
    worktree.remove().unwrap();
    assert!(matches!(fixture.workspaces().worktree("job"), Err(Error::NoWorktree(_))));
    assert!(!worktree.root().exists() && !fixture.project.join(".git/worktrees").exists());
    assert_eq!(fixture.sh("git status --short; git rev-parse HEAD"), status);
}

#[test]
fn listed_ignored_files_are_copied_but_no_link_that_leads_outside() {
    let fixture = Fixture::repository("printf '.env*\nlocal/\nother\n' >.gitignore");
    fixture.sh(r"printf '\357\273\277.env*\r\n# note\r\nlocal/ \r\n!local/big\r\n../home/*\r\n' >.worktreeinclude
        mkdir local app; echo key >.env; echo key >app/.env; echo a >local/a; echo b >local/big; echo o >other
        ln -s a local/inside; ln -s ../../home local/up; ln -s $PWD/other local/absolute; ln -s up/.gitconfig local/chain");
    let worktree = fixture.work("job", "echo changed >.env");
    let names: Vec<_> = contents(worktree.root()).into_keys().map(|path| path.display().to_string()).collect();
    assert_eq!(names, [".env", ".gitignore", ".worktreeinclude", "app/.env", "local/a", "local/inside"]);
    assert_eq!(worktree.skipped_links(), ["local/absolute", "local/chain", "local/up"]);
    assert_eq!(worktree.leftovers().unwrap().ignored, [".env"]);
}

#[test]
fn a_failure_leaves_nothing_behind() {
    let fixture = Fixture::folder();
    let create = |name, folder| fixture.workspaces().create_worktree(name, &fixture.project.join(folder)).unwrap_err();
    assert!(matches!(create("job", ""), Error::NotARepository(_)));
    fixture.sh(r"git init -q; echo build >.gitignore; mkdir build; printf '\377\376.\0e\0' >.worktreeinclude; commit");
    assert!(matches!(create("job", "missing"), Error::FolderGone(_)));
    assert!(matches!(create("../job", ""), Error::BadName(_)));
    assert!(matches!(create("job", "build"), Error::IgnoredFolder(_)));
    assert!(matches!(create("job", ""), Error::NotText(_)));
    assert_eq!(fixture.sh("ls ../state/worktrees; git worktree list | grep -c ."), "1\n");

    fixture.sh("rm .worktreeinclude");
    let worktree = fixture.work("job", "echo work >work");
    assert!(matches!(create("job", ""), Error::WorktreeExists(_)));
    assert!(!worktree.leftovers().unwrap().is_empty());
}

#[test]
fn an_empty_repository_has_worktrees_too() {
    let fixture = Fixture::folder();
    fixture.sh("git init -q; echo a >a");
    fixture.work("job", "echo b >>a; commit").apply().unwrap();
    assert_eq!(fixture.sh("cat a; git branch; git show refs/crew/job:a"), "a\nb\na\nb\n");
}

#[test]
fn a_worktree_can_be_made_from_another() {
    let fixture = Fixture::repository("echo a >a");
    let outer = fixture.work("outer", "echo b >>a");
    let inner = fixture.workspaces().create_worktree("inner", outer.root()).unwrap();
    fixture.sh_in(inner.root(), "echo c >>a; commit");
    inner.apply().unwrap();
    assert_eq!(fixture.sh("cat a"), "a\n");
    outer.apply().unwrap();
    assert_eq!(fixture.sh("cat a"), "a\nb\nc\n");
}

#[test]
fn submodules_are_copied_and_applied_as_files() {
    let fixture = Fixture::repository(
        "git init -q ../library; (cd ../library; echo l >l; commit); git submodule -q add ../library sub; git submodule -q add ../library unused",
    );
    fixture.sh("git submodule -q deinit unused");
    let worktree = fixture.work("job", r#"test -z "$(git status --short)"; echo m >>sub/l"#);
    assert_eq!(describe(&worktree.apply().unwrap().changes), ["Modified sub/l +1 -0"]);
    assert_eq!(fixture.sh("git -C sub status --short"), " M l\n");
}

#[test]
fn what_setup_makes_is_not_work() {
    let fixture = Fixture::repository("seq 5 >lock");
    let worktree = fixture
        .work("job", "echo setup >>lock; echo g >generated; echo g >edited; mkdir env; echo '*' >env/.gitignore");
    worktree.begin_setup().unwrap();
    assert!(matches!(worktree.apply(), Err(Error::SetupUnfinished)));
    worktree.finish_setup().unwrap();
    assert!(worktree.leftovers().unwrap().is_empty());
    fixture.sh_in(worktree.root(), "{ echo one; seq 2 5; echo setup; } >lock; echo h >>edited");
    assert_eq!(describe(&worktree.apply().unwrap().changes), ["Modified edited +1 -0", "Modified lock +1 -1"]);
    assert_eq!(fixture.sh("ls; cat lock edited"), "edited\nlock\none\n2\n3\n4\n5\ng\nh\n");
}

#[test]
fn unapplied_work_survives_pruning_and_a_commit_alone_is_work() {
    let fixture = Fixture::repository("echo a >a");
    fixture.sh("echo dirty >>a");
    let edited = fixture.work("edit", "echo b >>a");
    let receipt = (edited.base().unwrap(), edited.snapshot().unwrap());
    fixture.work("commit", "git commit -q --allow-empty -m note");
    fixture.workspaces().prune_snapshots(crew_workspace::Sweep::older_than(Duration::ZERO)).unwrap();
    fixture.sh("git gc -q --prune=now");
    assert!(fixture.patch(&receipt).ends_with(b"+b\n"));
    let worktrees = fixture.workspaces().worktrees().unwrap();
    assert_eq!(worktrees.iter().filter(|worktree| !worktree.leftovers().unwrap().is_empty()).count(), 2);
    fixture.workspaces().worktree("edit").unwrap().apply().unwrap();
    assert_eq!(fixture.sh("cat a"), "a\ndirty\nb\n");
}

#[test]
fn a_deleted_worktree_deletes_none_of_the_callers_files() {
    let fixture = Fixture::repository("echo a >a");
    let worktree = fixture.work("job", r#"rm -rf "$PWD""#);
    assert!(matches!(worktree.apply(), Err(Error::FolderGone(_))));
    worktree.remove().unwrap();
    assert_eq!(fixture.sh("cat a; git worktree list | grep -c ."), "a\n1\n");
}

#[test]
fn a_removal_that_was_cut_short_is_finished_by_the_next() {
    let fixture = Fixture::repository("echo a >a");
    let worktree = fixture.work("job", "true");
    fixture.sh("rm .git/worktrees/*/gitdir");
    worktree.remove().unwrap();
    assert!(!fixture.project.join(".git/worktrees").exists());
}

#[test]
fn whatever_a_check_does_is_undone() {
    let fixture = Fixture::repository(&format!("{VARIED_TREE}; printf '.env\n*.log\n' >.gitignore"));
    let worktree = fixture.work("job", "echo work >work; echo work >>text; echo mine >.env");
    let (files, checkpoint) = (contents(worktree.root()), worktree.checkpoint().unwrap());
    let odd_name = if cfg!(target_os = "linux") { r#"echo x >"$(printf 'art\377')""# } else { ":" };
    fixture.sh_in(
        worktree.root(),
        &format!("{VARIED_CHANGE}; {odd_name}; mv work moved; echo '*.log' >.gitignore; echo x >check.log"),
    );
    worktree.restore(&checkpoint).unwrap();
    assert_eq!(worktree.leftovers().unwrap().ignored, [".env"]);
    fixture.sh_in(worktree.root(), "rm check.log");
    assert_eq!(contents(worktree.root()), files);
    assert_eq!(describe(&worktree.apply().unwrap().changes), ["Modified text +1 -0", "Added work +1 -0"]);
}

#[test]
fn commits_that_head_has_left_are_kept_and_no_ref_is_overwritten() {
    let fixture = Fixture::repository("echo a >a; git config core.logAllRefUpdates false");
    let worktree = fixture.work("job", "start=$(git rev-parse HEAD); echo b >b; commit; git checkout -q $start");
    let leftovers = worktree.leftovers().unwrap();
    assert_eq!((leftovers.has_changes, leftovers.stray_commits.len()), (false, 1));
    assert_eq!(worktree.apply().unwrap().commits, ["refs/crew/job"]);
    worktree.remove().unwrap();

    let worktree = fixture.work("job", "echo c >c; commit");
    assert_eq!(worktree.apply().unwrap().commits, ["refs/crew/job.2"]);
    fixture.sh_in(worktree.root(), "echo d >d; commit");
    assert_eq!(worktree.apply().unwrap().commits, ["refs/crew/job.2"]);
    assert_eq!(fixture.sh("git show refs/crew/job:b refs/crew/job.2:c refs/crew/job.2:d"), "b\nc\nd\n");
}

#[test]
fn the_history_of_a_repository_that_the_worker_made_is_kept() {
    let fixture = Fixture::repository("echo a >a");
    let worktree = fixture.work("job", "git init -q new; cd new; echo n >n; commit");
    assert_eq!(worktree.leftovers().unwrap().histories, ["new/.git/"]);
    let kept = worktree.apply().unwrap().commits.remove(0);
    worktree.remove().unwrap();
    assert_eq!(fixture.sh(&format!("ls -A new; git --git-dir '{kept}' show HEAD:n")), "n\nn\n");
}
