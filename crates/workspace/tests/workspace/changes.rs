//! Snapshots, and the changes and patches between them.

use std::time::Duration;

use crew_workspace::{Error, MAX_FILE_BYTES, MAX_NEW_FILES, MAX_STORED_BYTES, Snapshot};

use crate::fixture::{Fixture, VARIED_CHANGE, VARIED_TREE, contents, describe};

fn resize(fixture: &Fixture, name: &str, size: u64) {
    fs_err::File::create(fixture.project.join(name)).unwrap().set_len(size).unwrap();
}

#[test]
fn a_dirty_tree_shows_only_the_jobs_changes_and_git_is_left_alone() {
    let fixture = Fixture::repository("echo a >a; echo b >b; echo c >c; echo '*.log' >.gitignore");
    fixture.sh("echo s >>c; git stash -q; echo dirty >>a; echo staged >>b; git add b; echo u >untracked; echo k >kept");
    let git_before = contents(&fixture.project.join(".git"));
    let changes =
        fixture.measure("echo job >>a; rm c; echo v >untracked; seq 3 >new; echo x >x.log; touch b; mkfifo pipe");
    assert_eq!(changes, ["Modified a +1 -0", "Deleted c +0 -1", "Added new +3 -0", "Modified untracked +1 -1"]);
    assert_eq!(contents(&fixture.project.join(".git")), git_before);
    assert_eq!(fixture.measure(":"), [""; 0]);
}

#[test]
fn commits_by_the_worker_are_changes() {
    let fixture = Fixture::repository("echo a >a; echo '*.log' >.gitignore");
    let changes =
        fixture.measure("git checkout -qb other; echo b >>a; echo x >forced.log; git add -f forced.log; commit");
    assert_eq!(changes, ["Modified a +1 -0", "Added forced.log +1 -0"]);
}

#[test]
fn ignore_rules_apply_as_in_git_and_a_file_that_becomes_ignored_is_not_deleted() {
    let fixture = Fixture::repository(
        r"mkdir out; echo a >out/tracked; echo a >secret; git add .; printf '\357\273\277out/\r\n*.o\r\n!keep.o\r\n' >.gitignore",
    );
    fixture
        .sh("echo local >>.git/info/exclude; echo global >~/ignore; git config --global core.excludesFile '~/ignore'");
    let changes = fixture.measure(
        "for f in out/tracked out/new a.o keep.o local global secret; do echo b >>$f; done
         git rm -qf --cached secret; echo secret >>.git/info/exclude",
    );
    assert_eq!(changes, ["Added keep.o +1 -0", "Modified out/tracked +1 -0", "Modified secret +1 -0"]);
}

#[test]
fn a_subfolder_is_measured_alone() {
    let fixture = Fixture::repository("mkdir -p a/b; echo 1 >a/b/f; echo 1 >top; printf '*.o\nbuild\n' >.gitignore");
    let changes = fixture.measure_in(&fixture.project.join("a/b"), "echo 2 >>f; echo 2 >x.o; echo 2 >>../../top");
    assert_eq!(changes, ["Modified a/b/f +1 -0"]);
    fixture.sh("mkdir build");
    assert_eq!(fixture.measure_in(&fixture.project.join("build"), "echo 1 >x.o"), ["Added x.o +1 -0"]);
}

#[test]
fn an_empty_repository_and_a_linked_worktree() {
    let fixture = Fixture::folder();
    fixture.sh("git init -q");
    assert_eq!(fixture.measure("echo a >a; commit"), ["Added a +1 -0"]);
    fixture.sh("git worktree add -q ../linked; cd ../linked; echo b >b; commit");
    assert_eq!(fixture.measure_in(&fixture.base.join("linked"), "echo c >b"), ["Modified b +1 -1"]);
}

#[test]
fn submodules_and_nested_repositories_are_measured_file_by_file() {
    let fixture = Fixture::repository(
        "git init -q ../library; (cd ../library; echo l >l; echo out >.gitignore; commit); git submodule -q add ../library sub",
    );
    fixture.sh("(cd sub; echo m >m; commit); git init -q nested; cd nested; echo n >n; commit");
    let changes =
        fixture.measure("echo 2 >>sub/m; echo 2 >sub/out; echo 2 >nested/n; git init -q fresh; echo 1 >fresh/f");
    assert_eq!(changes, ["Added fresh/f +1 -0", "Modified nested/n +1 -1", "Modified sub/m +1 -0"]);
}

#[test]
fn every_index_format_spares_copying_clean_files() {
    let formats = [
        ("", ":"),
        ("", "git update-index --index-version 4"),
        ("", "git update-index --split-index"),
        ("", "git update-index --skip-worktree folder/other; git update-index --assume-unchanged folder/one"),
        ("--object-format=sha256", ":"),
    ];
    for (options, conversion) in formats {
        let fixture = Fixture::folder();
        fixture.sh(&format!(
            "git init -q {options}; mkdir folder; echo clean-text >folder/one; echo b >folder/other; sleep 0.03; echo z >z; commit; {conversion}"
        ));
        assert_eq!(fixture.measure("echo new >folder/one"), ["Modified folder/one +1 -1"], "{conversion}");
        let copies = contents(&fixture.base.join("state/blobs"));
        assert!(copies.values().all(|(_, bytes)| bytes != b"clean-text\n"), "{options} {conversion}");
    }
}

#[test]
fn a_damaged_index_costs_only_time() {
    let fixture = Fixture::repository("echo a >a");
    fixture.sh("head -c 40 .git/index >cut; mv cut .git/index");
    assert_eq!(fixture.measure("echo b >>a"), ["Modified a +1 -0"]);
}

#[test]
fn converted_checkouts_count_real_lines() {
    let fixture = Fixture::repository(
        r"git config core.autocrlf true; printf 'a\r\nb\r\n' >crlf; cp crlf touched; echo 'coded filter=rot' >.gitattributes
          git config filter.rot.clean 'tr a-z n-za-m'; printf 'one\ntwo\n' >coded",
    );
    let changes = fixture.measure(r"printf 'c\r\n' >>crlf; touch touched; echo three >>coded");
    assert_eq!(changes, ["Modified coded +1 -0", "Modified crlf +1 -0"]);
}

#[test]
fn the_patch_turns_the_old_tree_into_the_new_and_back() {
    for start in ["git init -q; commit", "git init -q --object-format=sha256; commit", ":"] {
        let fixture = Fixture::folder();
        fixture.sh(&format!("{VARIED_TREE}; {start}; cp -RP . ../copy"));
        let copy = fixture.base.join("copy");
        let old = contents(&copy);
        let snapshots = fixture.around(&fixture.project, VARIED_CHANGE);
        fs_err::write(fixture.base.join("patch"), fixture.patch(&snapshots)).unwrap();
        fixture.sh_in(&copy, "git apply ../patch");
        assert_eq!(contents(&copy), contents(&fixture.project));

        // Git itself cannot reverse a change between a file and a link.
        fixture.sh_in(&copy, "git apply -R --include='*binary' --include=text ../patch");
        let reversed = contents(&copy);
        for name in ["binary", "new-binary", "text"].map(std::path::Path::new) {
            assert_eq!(reversed.get(name), old.get(name));
        }
        let changes = describe(&fixture.workspaces().changes(&snapshots.0, &snapshots.1).unwrap());
        for expected in
            ["Modified binary +? -?", "Modified script +0 -0", "Modified new\nline +1 -0", "Added 中文.txt +1 -0"]
        {
            assert!(changes.iter().any(|change| change == expected), "{expected} in {changes:?}");
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_that_is_not_utf8_is_quoted_and_applied() {
    let fixture = Fixture::repository(r#"echo a >"$(printf 'caf\351')""#);
    let worktree = fixture.work("job", "for f in caf*; do echo b >>$f; done");
    assert_eq!(describe(&worktree.apply().unwrap().changes), [r#"Modified "caf\351" +1 -0"#]);
    assert_eq!(fixture.sh("cat caf*"), "a\nb\n");
}

#[test]
fn huge_files_are_listed_but_not_stored() {
    let fixture = Fixture::folder();
    for name in ["edited", "untouched", "deleted"] {
        resize(&fixture, name, MAX_FILE_BYTES * 100);
    }
    let snapshots = fixture.around(&fixture.project, "printf x | dd of=edited conv=notrunc; mv deleted added");
    let changes = describe(&fixture.workspaces().changes(&snapshots.0, &snapshots.1).unwrap());
    assert_eq!(changes, ["Added added +? -?", "Deleted deleted +? -?", "Modified edited +? -?"]);
    assert!(
        String::from_utf8(fixture.patch(&snapshots)).unwrap().contains("Binary files a/edited and b/edited differ")
    );
    assert!(contents(&fixture.base.join("state")).values().all(|(_, bytes)| bytes.len() < 10_000));
}

#[test]
fn a_change_in_the_snapshots_own_clock_tick_is_seen() {
    let fixture = Fixture::folder();
    let (workspaces, path) = (fixture.workspaces(), fixture.project.join("file"));
    for round in 0..100 {
        fs_err::write(&path, format!("old {round:03}")).unwrap();
        let modified = path.metadata().unwrap().modified().unwrap();
        let before = workspaces.snapshot(&fixture.project).unwrap();
        fs_err::write(&path, format!("new {round:03}")).unwrap();
        fs_err::File::open(&path).unwrap().file().set_modified(modified).unwrap();
        let after = workspaces.snapshot_after(&before).unwrap();
        assert_eq!(describe(&workspaces.changes(&before, &after).unwrap()), ["Modified file +1 -1"]);
    }
}

#[test]
fn a_folder_past_the_limits_is_refused_before_anything_is_copied() {
    let fixture = Fixture::folder();
    for number in 0..=MAX_STORED_BYTES / MAX_FILE_BYTES {
        resize(&fixture, &format!("large-{number}"), MAX_FILE_BYTES);
    }
    assert!(matches!(fixture.workspaces().snapshot(&fixture.project), Err(Error::TooLarge(_))));
    for number in 0..MAX_NEW_FILES {
        resize(&fixture, &number.to_string(), 0);
    }
    assert!(matches!(fixture.workspaces().snapshot(&fixture.project), Err(Error::TooManyFiles(_))));
    assert!(!fixture.base.join("state/blobs").exists());
}

#[test]
fn a_very_deep_tree_is_measured() {
    let fixture = Fixture::folder();
    let deep = "d/".repeat(400);
    assert_eq!(fixture.measure(&format!("mkdir -p {deep}; echo x >{deep}f")), [format!("Added {deep}f +1 -0")]);
}

#[test]
fn without_git_changes_are_measured_and_a_worktree_is_refused() {
    let fixture = Fixture::repository("echo a >a; echo out >.gitignore");
    let workspaces = fixture.workspaces_without_programs();
    let before = workspaces.snapshot(&fixture.project).unwrap();
    fixture.sh("echo b >>a; echo b >out");
    let after = workspaces.snapshot_after(&before).unwrap();
    assert_eq!(describe(&workspaces.changes(&before, &after).unwrap()), ["Modified a +1 -0"]);
    assert!(matches!(workspaces.create_worktree("job", &fixture.project), Err(Error::NoGit)));
}

#[test]
fn a_measured_patch_outlives_the_repository_until_it_is_pruned() {
    let fixture = Fixture::repository("echo old >a; echo old >b");
    fixture.sh("echo dirty >b");
    let snapshots = fixture.around(&fixture.project, "echo new >a; echo new >b; git gc -q --prune=now");
    let saved = serde_json::to_string(&snapshots).unwrap();
    fixture.workspaces().changes(&snapshots.0, &snapshots.1).unwrap();
    fixture.sh("rm -rf ../project");
    fixture.workspaces().prune_snapshots(crew_workspace::Sweep::older_than(Duration::from_hours(1))).unwrap();

    let (before, after): (Snapshot, Snapshot) = serde_json::from_str(&saved).unwrap();
    let patch = String::from_utf8(fixture.patch(&snapshots)).unwrap();
    assert!(patch.contains("-old\n+new\n") && patch.contains("-dirty\n+new\n"), "{patch}");
    assert!(matches!(fixture.workspaces().snapshot_after(&before), Err(Error::FolderGone(_))));

    fixture.workspaces().prune_snapshots(crew_workspace::Sweep::older_than(Duration::ZERO)).unwrap();
    assert!(fixture.workspaces().changes(&before, &after).unwrap_err().to_string().contains("pruned"));
    assert!(contents(&fixture.base.join("state/blobs")).is_empty());
}

#[test]
fn a_worker_that_destroys_the_history_still_has_its_changes_listed() {
    for destruction in ["rm -rf .git", "rm -rf .git; git init -q"] {
        let fixture = Fixture::repository("echo a >a; echo b >b");
        assert_eq!(fixture.measure(&format!("{destruction}; echo c >a")), ["Modified a +? -?"]);
    }
}

#[test]
fn the_state_folder_is_never_part_of_a_snapshot() {
    let fixture = Fixture::folder();
    assert_eq!(fixture.measure_in(&fixture.base, "echo a >project/a"), ["Added project/a +1 -0"]);
}

#[test]
fn ignore_rules_written_by_the_worker_hide_nothing() {
    let fixture = Fixture::repository("echo '*.log' >.gitignore");
    let (before, after) = fixture.around(
        &fixture.project,
        r"mkdir x node_modules many .cache .crew-apply-x; echo '*' | tee x/.gitignore >.cache/.gitignore
          echo hid >>.git/info/exclude; printf 'node_modules\nmany\n' >>.gitignore
          touch x/code x/old-rule.log hid node_modules/a .cache/CACHEDIR.TAG .crew-apply-x/a; cd many; touch $(seq 300)",
    );
    assert_eq!(
        describe(&fixture.workspaces().changes(&before, &after).unwrap()),
        ["Modified .gitignore +2 -0", "Added hid +0 -0", "Added x/.gitignore +1 -0", "Added x/code +0 -0"]
    );
    assert_eq!(
        fixture.workspaces().left_out(&before, &after).unwrap(),
        [".cache/", ".crew-apply-x/", "many/", "node_modules/"]
    );
}

#[test]
fn git_applies_the_patch_between_fuzzed_files() {
    let fixture = Fixture::folder();
    let (copy, mut old) = (fixture.base.join("copy"), Vec::new());
    fs_err::create_dir(&copy).unwrap();
    crew_testkit::fuzz::bytes(40, &["a\nb\n-- c\n\\ d\n@@ e\n\nf\ng\nh\ni\nj\nk\nl\nm", "a\r\nb\r\n"], |new| {
        let file = fixture.project.join("file");
        fs_err::write(&file, &old).unwrap();
        fs_err::write(copy.join("file"), &old).unwrap();
        let before = fixture.workspaces().snapshot(&fixture.project).unwrap();
        fs_err::write(&file, new).unwrap();
        let after = fixture.workspaces().snapshot_after(&before).unwrap();
        fs_err::write(fixture.base.join("patch"), fixture.patch(&(before, after))).unwrap();
        fixture.sh_in(&copy, "git apply --allow-empty --whitespace=nowarn ../patch");
        assert_eq!(fs_err::read(copy.join("file")).unwrap(), new);
        old = new.to_vec();
    });
}

#[test]
fn a_fuzzed_index_hides_no_change() {
    let fixture = Fixture::repository("mkdir sub; echo a >a; echo b >sub/b; echo c >sub/c");
    let index = fixture.project.join(".git/index");
    let samples = ["--index-version 2", "--index-version 4", "--split-index"].map(|form| {
        fixture.sh(&format!("git update-index {form}"));
        fs_err::read(&index).unwrap()
    });
    crew_testkit::fuzz::bytes(60, &samples, |bytes| {
        fs_err::write(&index, bytes).unwrap();
        assert_eq!(fixture.measure("echo more >>a"), ["Modified a +1 -0"]);
    });
}
