//! A sealed place for each test: a home, a state folder and a project.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crew_workspace::{Change, Snapshot, Workspaces, Worktree};

pub(crate) struct Fixture {
    _temporary: tempfile::TempDir,
    pub(crate) base: PathBuf,
    pub(crate) project: PathBuf,
    pub(crate) environment: BTreeMap<&'static str, OsString>,
}

impl Fixture {
    /// A plain folder, outside any repository.
    pub(crate) fn folder() -> Self {
        Self::under(&std::env::temp_dir())
    }

    pub(crate) fn under(parent: &Path) -> Self {
        let temporary = tempfile::tempdir_in(parent).unwrap();
        let base = temporary.path().canonicalize().unwrap();
        let environment = BTreeMap::from([
            ("PATH", std::env::var_os("PATH").unwrap()),
            ("HOME", base.join("home").into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
        ]);
        let fixture = Self { _temporary: temporary, project: base.join("project"), base, environment };
        fixture.sh_in(
            &fixture.base,
            r"mkdir home project; printf '[user]\nname = Test\nemail = test@localhost\n[protocol]\nallow = always\n' >home/.gitconfig",
        );
        fixture
    }

    /// A repository whose one commit holds what `script` makes.
    pub(crate) fn repository(script: &str) -> Self {
        let fixture = Self::folder();
        fixture.sh(&format!("git init -q; {script}; commit"));
        fixture
    }

    pub(crate) fn workspaces(&self) -> Workspaces {
        Workspaces::new(&self.base.join("state"), self.environment.clone()).unwrap()
    }

    pub(crate) fn sh(&self, script: &str) -> String {
        self.sh_in(&self.project, script)
    }

    /// The script can call `commit`, which first lets the file clock tick, so that git's index vouches for the files.
    pub(crate) fn sh_in(&self, folder: &Path, script: &str) -> String {
        let script = format!("commit() {{ sleep 0.03; git add -A; git commit -qm change; }}\n{script}");
        let mut shell = Command::new("sh");
        let output =
            shell.args(["-ec", &script]).env_clear().envs(&self.environment).current_dir(folder).output().unwrap();
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(output.status.success(), "{script}\n{stdout}{stderr}");
        stdout.into_owned()
    }

    /// The snapshots of `folder` around `script`.
    pub(crate) fn around(&self, folder: &Path, script: &str) -> (Snapshot, Snapshot) {
        let before = self.workspaces().snapshot(folder).unwrap();
        self.sh_in(folder, script);
        let after = self.workspaces().snapshot_after(&before).unwrap();
        (before, after)
    }

    pub(crate) fn measure(&self, script: &str) -> Vec<String> {
        self.measure_in(&self.project, script)
    }

    pub(crate) fn measure_in(&self, folder: &Path, script: &str) -> Vec<String> {
        let (before, after) = self.around(folder, script);
        describe(&self.workspaces().changes(&before, &after).unwrap())
    }

    pub(crate) fn patch(&self, (before, after): &(Snapshot, Snapshot)) -> Vec<u8> {
        let mut patch = Vec::new();
        self.workspaces().write_patch(before, after, &mut patch).unwrap();
        patch
    }

    /// A worktree in which `script` has run.
    pub(crate) fn work(&self, name: &str, script: &str) -> Worktree {
        let worktree = self.workspaces().create_worktree(name, &self.project).unwrap();
        self.sh_in(worktree.root(), script);
        worktree
    }

    /// Leaves nothing on `PATH`, for crew's side only.
    pub(crate) fn workspaces_without_programs(&self) -> Workspaces {
        Workspaces::new(&self.base.join("state"), [("PATH", self.base.join("home"))]).unwrap()
    }
}

pub(crate) fn describe(changes: &[Change]) -> Vec<String> {
    let count = |lines: Option<u32>| lines.map_or("?".to_owned(), |lines| lines.to_string());
    changes.iter().map(|c| format!("{:?} {} +{} -{}", c.status, c.path, count(c.added), count(c.removed))).collect()
}

/// Every file and link under `folder` with its mode and content, except in a `.git` below it.
pub(crate) fn contents(folder: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    use std::os::unix::fs::MetadataExt;
    let mut found = BTreeMap::new();
    for child in fs_err::read_dir(folder).unwrap().map(Result::unwrap).filter(|child| child.file_name() != ".git") {
        let (name, metadata) = (PathBuf::from(child.file_name()), child.metadata().unwrap());
        if metadata.is_dir() {
            found.extend(contents(&child.path()).into_iter().map(|(path, file)| (name.join(path), file)));
        } else if metadata.is_symlink() {
            found.insert(name, (0, fs_err::read_link(child.path()).unwrap().into_os_string().into_encoded_bytes()));
        } else {
            found.insert(name, (metadata.mode(), fs_err::read(child.path()).unwrap()));
        }
    }
    found
}

/// A tree, and a change to it of every kind that git can express.
pub(crate) const VARIED_TREE: &str = r#"
    seq 40 >text; printf 'no newline' >bare; printf '\0old' >binary; echo x >gone; echo x >script; : >was-empty
    ln -s text link; echo x >to-link; ln -s text to-file; echo x >to-folder; mkdir -p folder/deep; echo x >folder/deep/a
    printf 'a\r\nb\r\n' >crlf; printf 'caf\351\n' >latin1; echo x >./-dash; echo x >'with space'; echo x >"$(printf 'new\nline')""#;
pub(crate) const VARIED_CHANGE: &str = r#"
    { echo first; seq 3 9; echo middle; seq 11 38; } >text; printf 'still none' >bare; rm gone was-empty; chmod +x script
    { printf '\0'; seq 3000; } >binary; printf '\0\1' >new-binary; : >empty; rm link; ln -s bare link
    rm to-link to-file to-folder; ln -s text to-link; echo y >to-file; mkdir to-folder; echo y >to-folder/a
    rm -r folder; echo y >folder; printf 'a\r\nc\r\n' >crlf; printf 'th\351\n' >latin1
    for name in ./-dash 'with space' "$(printf 'new\nline')" 'q"uo\te' "it's" 中文.txt '*'; do echo y >>"$name"; done"#;
