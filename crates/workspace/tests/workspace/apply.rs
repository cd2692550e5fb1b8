//! Merging a worktree into the caller's working tree.

use crew_workspace::{Error, MAX_FILE_BYTES, Worktree};

use crate::fixture::{Fixture, VARIED_CHANGE, VARIED_TREE, contents};

fn conflicts(worktree: &Worktree) -> Vec<String> {
    match worktree.apply() {
        Err(Error::Conflict(paths)) => paths,
        other => panic!("expected a conflict, got {other:?}"),
    }
}

#[test]
fn every_kind_of_change_arrives_uncommitted() {
    let fixture = Fixture::repository(VARIED_TREE);
    let worktree = fixture.work("job", VARIED_CHANGE);
    let git_before = contents(&fixture.project.join(".git"));
    assert_eq!(worktree.apply().unwrap().commits, [""; 0]);
    assert_eq!(contents(&fixture.project), contents(worktree.root()));
    assert_eq!(contents(&fixture.project.join(".git")), git_before);
    assert!(worktree.leftovers().unwrap().is_empty());
    assert_eq!(worktree.apply().unwrap().changes, []);
}

#[test]
fn the_callers_later_edits_and_permissions_are_kept() {
    let fixture = Fixture::repository("seq 3 >a; echo s >private; echo x >both; mkdir old; echo x >old/f");
    let worktree =
        fixture.work("job", r"printf '1\n2\nthree\n' >a; chmod +x a; echo t >private; rm -r both old; echo n >same");
    fixture.sh(r"printf 'one\n2\n3\n' >a; chmod 600 private; rm both; echo n >same");
    worktree.apply().unwrap();
    assert_eq!(
        fixture.sh("test -x a; ls; cat a private; ls -l private | cut -c-10"),
        "a\nprivate\nsame\none\n2\nthree\nt\n-rw-------\n"
    );

    fixture.sh_in(worktree.root(), r"printf '1\ntwo\nthree\n' >a");
    worktree.apply().unwrap();
    assert_eq!(fixture.sh("cat a"), "one\ntwo\nthree\n");
}

#[test]
fn a_conflict_names_the_files_and_changes_nothing() {
    let fixture = Fixture::repository(
        r"for f in clean text deleted edited; do echo a >$f; done; printf '\0' >binary; mkdir dir; echo a >dir/a",
    );
    let worktree = fixture.work(
        "job",
        "for f in clean text deleted binary added; do echo theirs >>$f; done; rm -r edited dir; echo f >dir; commit",
    );
    fixture.sh("for f in text edited binary added dir/mine; do echo ours >>$f; done; rm deleted");
    let (files, listing) = (contents(&fixture.project), fixture.sh("ls -A; git for-each-ref"));
    assert_eq!(conflicts(&worktree), ["added", "binary", "deleted", "dir", "edited", "text"]);
    assert_eq!((contents(&fixture.project), fixture.sh("ls -A; git for-each-ref")), (files, listing));
    assert!(!worktree.leftovers().unwrap().is_empty());
}

#[test]
fn sixteen_worktrees_made_and_applied_at_once_all_arrive() {
    let fixture = Fixture::repository("seq 16 >shared");
    let barrier = std::sync::Barrier::new(16);
    let job = |number: u32| {
        let script = format!("sed 's/^{number}$/done {number}/' shared >own-{number}; cp own-{number} shared; commit");
        let worktree = std::panic::catch_unwind(|| fixture.work(&format!("job-{number}"), &script));
        barrier.wait();
        let worktree = worktree.unwrap();
        worktree.apply().unwrap();
        worktree.remove().unwrap();
    };
    std::thread::scope(|scope| (1..=16).for_each(|number| drop(scope.spawn(move || job(number)))));
    assert_eq!(fixture.sh("cat shared"), fixture.sh("seq 16 | sed 's/^/done /'"));
    assert_eq!(
        fixture.sh("ls -A | grep -c .; git for-each-ref refs/crew | grep -c .; git worktree list | grep -c ."),
        "18\n16\n1\n"
    );
}

#[test]
fn the_workers_commits_stay_reachable() {
    let fixture = Fixture::repository("echo a >a");
    let worktree = fixture.work("job", "echo b >>a; git commit -qam 'By the worker'; echo c >>a");
    assert_eq!(worktree.apply().unwrap().commits, ["refs/crew/job"]);
    assert!(worktree.leftovers().unwrap().is_empty());
    worktree.remove().unwrap();
    let seen = fixture.sh("git gc -q --prune=now; git log -1 --format=%s refs/crew/job; git status --short; cat a");
    assert_eq!(seen, "By the worker\n M a\na\nb\nc\n");
}

#[test]
fn an_autocrlf_checkout_keeps_its_line_endings() {
    let fixture = Fixture::repository(r"git config core.autocrlf true; printf 'a\r\nb\r\nc\r\n' >f");
    let worktree = fixture.work("job", r#"test -z "$(git status --short)"; printf 'a\r\nb\r\nC\r\n' >f; commit"#);
    fixture.sh(r"printf 'A\r\nb\r\nc\r\n' >f");
    worktree.apply().unwrap();
    assert_eq!(fixture.sh("cat f"), "A\r\nb\r\nC\r\n");
}

#[test]
fn huge_files_are_applied_whole_or_conflict() {
    let fixture = Fixture::repository("echo a >a");
    fs_err::File::create(fixture.project.join("huge")).unwrap().set_len(MAX_FILE_BYTES + 1).unwrap();
    let [first, same, other] = [("first", 'x'), ("same", 'x'), ("other", 'y')]
        .map(|(name, end)| fixture.work(name, &format!("echo {end} >>huge")));
    first.apply().unwrap();
    same.apply().unwrap();
    assert_eq!(conflicts(&other), ["huge"]);
    assert_eq!(fixture.sh("tail -c 2 huge"), "x\n");
}

#[test]
fn nothing_is_written_through_a_link_or_into_git() {
    let fixture = Fixture::repository("mkdir ../outside dir; echo a >dir/a; echo a >file; ln -s ../outside out");
    let through = fixture.work(
        "through",
        "echo b >dir/a; echo b >dir/new; echo b >file; mkdir -p git/hooks GIT~1; echo b >git/hooks/h; echo b >GIT~1/h",
    );
    let replacing = fixture.work("replacing", "rm out; mkdir out; echo b >out/new");
    fixture.sh("mv dir/a file ../outside; rmdir dir; ln -s ../outside dir; ln -s ../outside/file file; ln -s .git git");
    assert_eq!(conflicts(&through), ["GIT~1/h", "dir/a", "dir/new", "file", "git/hooks/h"]);
    replacing.apply().unwrap();
    assert_eq!(fixture.sh("test ! -L out; cat out/new ../outside/*"), "b\na\na\n");
}
