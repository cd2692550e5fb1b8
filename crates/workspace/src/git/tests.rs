//! Damaged copies of git's own files, read by crew and by git.

use std::path::PathBuf;
use std::process::{Command, Output};

use bstr::ByteSlice;
use tempfile::TempDir;

use super::patterns::Patterns;
use super::repository::Repository;

const PATHS: [&str; 12] = [
    "a.log",
    "keep.log",
    "sub/a.log",
    "build/out",
    "sub/build/out",
    "doc/x/y.tmp",
    "#hash",
    "my file.psd",
    "中.bin",
    "a.c",
    "sub/b.c",
    "sub/a.png",
];

/// A new repository.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        let scratch = Self(TempDir::new().unwrap());
        assert!(scratch.git("", &["init"]).status.success());
        scratch
    }

    fn path(&self, name: &str) -> PathBuf {
        dunce::canonicalize(self.0.path()).unwrap().join(name)
    }

    fn git(&self, folder: &str, arguments: &[&str]) -> Output {
        let mut git = Command::new(which::which("git").unwrap());
        git.env_clear().envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_ATTR_NOSYSTEM", "1")]).current_dir(self.path(folder));
        git.args(["-c", &format!("core.ignoreCase={}", crate::platform::FOLDS_CASE)]).args(arguments).output().unwrap()
    }

    /// Saves each case as `file` before it is checked. Zero bytes are left out, since git takes one for the end of a line.
    fn fuzz(&self, file: &str, samples: &[&str], check: impl Fn(&[u8])) {
        let save_and_check = |bytes: &[u8]| {
            let bytes = bytes.replace("\0", "");
            // Against its manual, git may let the stars of `a**/b` cross folders.
            if bytes.windows(3).any(|three| !b"/\n".contains(&three[0]) && three.ends_with(b"**")) {
                return;
            }
            fs_err::write(self.path(file), &bytes).unwrap();
            check(&bytes);
        };
        crew_testkit::fuzz::bytes(100, samples, save_and_check);
        samples.iter().rev().for_each(|sample| save_and_check(sample.as_bytes()));
    }
}

#[test]
fn fuzzed_ignore_rules_cover_what_they_cover_for_git() {
    let scratch = Scratch::new();
    let samples = [
        "*.log\n!keep.log\n/build/\ndoc/**/*.tmp\n",
        "\u{feff}\\#hash\r\n# a.c\r\nmy\\ file.* \r\nsub/[a-c].?\r\n中*\r\n",
    ];
    scratch.fuzz(".gitignore", &samples, |text| {
        let mut patterns = Patterns::default();
        patterns.add(b"", text);
        let is_ignored = |path: &&str| {
            let folders = path.match_indices('/').map(|(slash, _)| &path[..=slash]);
            folders.chain([*path]).any(|part| patterns.matches(part.as_bytes()))
        };
        let listed = scratch.git("", &[&["-c", "core.quotePath=false", "check-ignore"], &PATHS[..]].concat()).stdout;
        let expected: Vec<_> = listed.to_str().unwrap().lines().collect();
        assert_eq!(PATHS.into_iter().filter(is_ignored).collect::<Vec<_>>(), expected);
    });
}

#[test]
fn fuzzed_attributes_hide_no_file_that_git_converts() {
    let scratch = Scratch::new();
    let samples = [
        "*.c ident\n!a.c ident\n\"my file.psd\" filter=lfs -text\n# *.log ident\n*.log text\n",
        "\u{feff}[attr]big filter=lfs\r\n*.bin big\r\n\tdoc/** working-tree-encoding=UTF-16\r\n",
        "*.bin media\n[attr]media big\n[attr]big filter=lfs\n",
        "\"\\344\\270\\255.bin\" ident\n",
    ];
    let nested = b"*.png big\n";
    fs_err::create_dir(scratch.path("sub")).unwrap();
    fs_err::write(scratch.path("sub/.gitattributes"), nested).unwrap();
    scratch.fuzz(".gitattributes", &samples, |text| {
        let mut outer = Patterns::default();
        outer.add_converted(b"", text);
        let mut inner = outer.clone();
        inner.add_converted(b"sub/", nested);
        let is_converted = |path: &str| if path.starts_with("sub/") { &inner } else { &outer }.matches(path.as_bytes());
        let asked = ["check-attr", "-z", "ident", "filter", "working-tree-encoding", "--"];
        let listed = scratch.git("", &[&asked[..], &PATHS].concat()).stdout.to_str_lossy().into_owned();
        let fields: Vec<_> = listed.split_terminator('\0').collect();
        assert_eq!(fields.len(), PATHS.len() * 9);
        for answer in fields.chunks(3) {
            let has_value = !["set", "unset", "unspecified"].contains(&answer[2]);
            let converts = if answer[1] == "ident" { answer[2] == "set" } else { has_value };
            assert!(!converts || is_converted(answer[0]), "{answer:?}");
        }
        assert!(!samples[..2].iter().any(|sample| sample.as_bytes() == text) || !is_converted("a.log"));
    });
}

#[test]
fn fuzzed_pointers_lead_where_they_lead_git() {
    let scratch = Scratch::new();
    for folder in ["linked", ".git/worktrees/w"] {
        fs_err::create_dir_all(scratch.path(folder)).unwrap();
    }
    fs_err::write(scratch.path(".git/worktrees/w/HEAD"), "ref: refs/heads/w\n").unwrap();
    fs_err::write(scratch.path(".git/worktrees/w/commondir"), "../..\n").unwrap();
    let check = |_: &[u8]| {
        let said = scratch.git("linked", &["rev-parse", "--git-dir", "--git-common-dir"]);
        let real = |line: &[u8]| crew_platform::real_path(&scratch.path("linked").join(line.to_path().unwrap()));
        let expected: Vec<_> = said.stdout.lines().map(real).collect();
        let found = Repository::at(&scratch.path("linked"));
        assert_eq!(found.into_iter().flat_map(|found| [found.git_dir, found.common_dir]).collect::<Vec<_>>(), expected);
    };
    scratch.fuzz("linked/.git", &["gitdir: ../.git/worktrees/w\n", "gitdir: ../.git\r\n"], check);
    scratch.fuzz(".git/worktrees/w/commondir", &["../..\n", "../../../.git\r\n"], check);
    assert_eq!(Repository::at(&scratch.path("linked")).unwrap().common_dir, scratch.path(".git"));
}

#[test]
fn a_fuzzed_config_has_the_object_format_that_git_reads_in_it() {
    let (scratch, elsewhere) = (Scratch::new(), Scratch::new());
    let samples = [
        "[core]\n\tbare = false\n[extensions]\n\tobjectformat = sha256\n",
        "\u{feff}[Extensions] objectFormat = \"sha256\" ; new\r\n[remote \"a]\"]\r\n\tobjectformat = sha1\r\n",
        "[extensions]\n# objectformat = sha256\n[alias]\n\tobjectformat = sha256\n\ta = b \\\n[extensions]\nobjectformat=sha256",
    ];
    let (repository, file) = (Repository::at(&scratch.path("")).unwrap(), scratch.path(".git/config"));
    scratch.fuzz(".git/config", &samples, |_| {
        let uses_sha256 = repository.uses_sha256();
        let said = elsewhere.git("", &["config", "--file", file.to_str().unwrap(), "extensions.objectformat"]);
        // With any other answer, git refuses the repository.
        if let (Some(0), b"sha1\n" | b"sha256\n") | (Some(1), b"") = (said.status.code(), said.stdout.as_slice()) {
            assert_eq!(uses_sha256, said.stdout == b"sha256\n");
        }
    });
}
