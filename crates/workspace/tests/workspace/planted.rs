//! A repository or an environment that tries to make crew's git calls run a program or look elsewhere.

use crate::fixture::{Fixture, contents, describe};

/// Points everything that git can be made to run at a script that leaves a mark.
const PLANT: &str = r#"
    trap=$HOME/trap; printf '#!/bin/sh\necho "$0 $*" >>%s/sprung\n' "$HOME" >$trap; chmod +x $trap
    common=$(git rev-parse --git-common-dir); mkdir -p $common/hooks $common/info bin; cp $trap bin/git
    for hook in post-checkout reference-transaction post-index-change pre-auto-gc; do cp $trap $common/hooks/$hook; done
    echo '* filter=x diff=x merge=x' >$common/info/attributes
    for key in core.fsmonitor core.pager core.sshCommand core.alternateRefsCommand diff.external diff.x.textconv gpg.program \
        filter.x.clean filter.x.smudge filter.x.process merge.x.driver hook.x.command remote.origin.uploadpack; do
        git config -f $HOME/included $key $trap
    done
    git config -f $HOME/included hook.x.event reference-transaction
    git config remote.origin.url $HOME; git config remote.origin.promisor true; git config include.path $HOME/included"#;

fn assert_nothing_ran(fixture: &Fixture) {
    assert_eq!(fixture.sh("touch ~/sprung; cat ~/sprung"), "");
    // Plain git does fall for it.
    assert_ne!(fixture.sh("git update-ref refs/heads/probe HEAD; cat ~/sprung"), "");
}

#[test]
fn nothing_that_a_worker_plants_is_run() {
    let fixture = Fixture::repository("seq 3 >a; echo bin >.gitignore");
    let early = fixture.work("early", "echo 4 >>a; commit");
    assert_eq!(fixture.measure(&format!(r"printf 'one\n2\n3\n' >a; {PLANT}")), ["Modified a +1 -1"]);

    let mut environment = fixture.environment.clone();
    let path = format!("bin:{}/bin:{}", fixture.project.display(), environment["PATH"].display());
    environment.insert("PATH", path.into());
    let workspaces = crew_workspace::Workspaces::new(&fixture.base.join("state"), environment).unwrap();
    workspaces.worktree(early.name()).unwrap().apply().unwrap();
    let late = workspaces.create_worktree("late", &fixture.project).unwrap();
    // A commit that is missing is what a partial clone would go and fetch.
    fixture.sh(&format!("echo {} >.git/worktrees/project1/HEAD", "1".repeat(40)));
    assert!(late.leftovers().unwrap().is_empty());
    late.remove().unwrap();
    assert_eq!(fixture.sh("cat a"), "one\n2\n3\n4\n");
    assert_nothing_ran(&fixture);
}

#[test]
fn a_rewritten_git_file_redirects_nothing() {
    let fixture = Fixture::repository("echo a >a");
    fixture.sh("git init -q ../other");
    let other = fixture.base.join("other/.git");
    let untouched = contents(&other);
    let worktree = fixture.work("job", &format!("echo b >>a; commit; echo 'gitdir: {}' >.git", other.display()));
    assert_eq!(describe(&worktree.apply().unwrap().changes), ["Modified a +1 -0"]);
    worktree.remove().unwrap();
    assert_eq!(fixture.sh("git show refs/crew/job:a; git worktree list | grep -c ."), "a\nb\n1\n");
    assert_eq!(contents(&other), untouched);
}

#[test]
fn a_filter_cannot_hide_a_change() {
    let fixture = Fixture::repository("echo old >a");
    let script = "echo '[attr]m filter=x' >.gitattributes; echo 'a m' >>.gitattributes; git config filter.x.clean 'echo old'; echo new >a; commit";
    assert_eq!(fixture.measure(script), ["Added .gitattributes +2 -0", "Modified a +1 -1"]);
}

#[test]
fn git_variables_mislead_nothing() {
    let fixture = Fixture::repository("echo a >a");
    let mut environment = fixture.environment.clone();
    for name in [
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_COMMON_DIR",
        "GIT_CONFIG_PARAMETERS",
        "GIT_TRACE",
    ] {
        environment.insert(name, fixture.base.join("elsewhere").into());
    }
    let workspaces = crew_workspace::Workspaces::new(&fixture.base.join("state"), environment).unwrap();
    let worktree = workspaces.create_worktree("job", &fixture.project).unwrap();
    fixture.sh_in(worktree.root(), "echo b >>a; commit");
    assert_eq!(describe(&worktree.apply().unwrap().changes), ["Modified a +1 -0"]);
    assert_eq!(fixture.sh("test ! -e ../elsewhere; git show refs/crew/job:a"), "a\nb\n");
}
