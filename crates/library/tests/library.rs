//! The library on real folders.

#![cfg(test)]

use std::path::{Path, PathBuf};

use crew_core::Ability::{Edit, Shell, Subagents, Web};
use crew_core::Tier;
use crew_library::{Installed, Kind, Library, Programs, Source};

struct Disk {
    root: PathBuf,
    _kept: tempfile::TempDir,
}

impl Disk {
    fn new() -> Self {
        let kept = tempfile::tempdir().unwrap();
        let disk = Self { root: dunce::canonicalize(kept.path()).unwrap(), _kept: kept };
        disk.write("project/.git/HEAD", "");
        disk.write("project/src/main.rs", "");
        disk
    }

    fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        fs_err::create_dir_all(self.root.join(path).parent().unwrap()).unwrap();
        fs_err::write(self.root.join(path), contents).unwrap();
    }

    fn define(&self, path: &str, name: &str, description: &str) {
        self.write(path, format!("---\nname: {name}\ndescription: {description}\n---\nBody of {path}\n"));
    }

    fn library(&self) -> Library {
        Library::new(&self.root.join("crew"), Some(&self.root.join("home")))
            .with_project(&self.root.join("project/src"))
    }

    fn add(&self, folder: &str) -> Result<Installed, String> {
        let source = Source::parse(self.root.join(folder).to_str().unwrap()).unwrap();
        self.library().add(&source, None, &Programs::default()).map_err(|refusal| refusal.error)
    }

    fn ids(&self, kind: Kind, query: &str) -> Vec<String> {
        self.library().list(kind).search(query).entries.into_iter().map(|entry| entry.id).collect()
    }
}

#[test]
fn files_load_as_people_write_them() {
    let (disk, body) = (Disk::new(), "Say {{this}}.\n\n---\n\nname: not a field");
    for matter in [
        "---\nname: checker\ndescription: \"Use when: asked\"\ntools: [\"Read\", \"Grep\"]\nmodel: opus\n---",
        "\n--- \nName: Checker \ndescription: Use when: asked\nTools: Read, Grep\nmodel: Opus\n---  \n",
        "---\ndescription: Use when:\n  asked\ntools:\n- Read\n- Grep\nmodel: claude-opus-4-1\n---",
        "---\n# mine\ndescription: >-\n  Use when:\n  asked\nhint: [a] [b]\ntools:\n\t- Read\nmodel:opus\n---",
        "---\n  description: Use when: asked\n  tools: [Read, Grep\n  model: 'opus'\n---",
        "---\ndescription: Use when: asked\n tools: Read\nmodel: opus\n---",
        "<!-- A\nlicence -->\n# mine\n---\ndescription: Use when: asked\ntools: Read\nmodel: opus\n---",
    ] {
        let clean = format!("{matter}\n{body}\n");
        for text in [format!("\u{feff}{}", clean.replace('\n', "\r\n")), clean] {
            disk.write("project/.claude/agents/checker.md", &text);
            let (persona, instructions) = disk.library().persona(" Checker ").unwrap();
            let read = (&*persona.name, persona.tier, persona.is_read_only(), &*instructions);
            assert_eq!(read, ("project:checker", Some(Tier::Pro), true, body), "{text}");
            assert_eq!(disk.library().list(Kind::Persona).entries[0].description, "Use when: asked", "{text}");
        }
    }
}

#[test]
fn tools_only_take_abilities_away() {
    let disk = Disk::new();
    for (fields, withheld) in [
        ("color: red", &[][..]),
        ("tools:", &[]),
        ("tools: '*'", &[]),
        ("tools: []", &[Edit, Shell, Web, Subagents]),
        ("tools: 7", &[Edit, Shell, Web, Subagents]),
        ("tools: Read Bash(echo write) WebFetch", &[Edit, Subagents]),
        ("tools: [Read, mcp__files__write, Task]", &[Edit, Shell, Web]),
        ("disallowedTools: Write, Edit", &[Edit]),
        ("tools: [Read, '*']", &[]),
        ("tools: [read, 'github/*']", &[Edit, Shell, Web, Subagents]),
        ("tools: Read, Bash:*, mcp:*", &[Edit, Web, Subagents]),
        ("disallowedTools: '*'", &[Edit, Shell, Web, Subagents]),
        ("disallowedTools: mcp:*", &[]),
        ("tools: {read: true, grep: true}", &[Edit, Shell, Web, Subagents]),
        ("tools: {'*': false, bash: true}", &[Edit, Web, Subagents]),
        ("tools:\n  bash: false\n  write: true", &[Shell]),
    ] {
        disk.write("home/.claude/agents/a.md", format!("---\n{fields}\n---\nBody"));
        assert_eq!(disk.library().persona("a").unwrap().0.withheld, withheld, "{fields}");
    }
}

#[test]
fn the_project_wins_then_the_user_then_a_library() {
    let disk = Disk::new();
    let places = ["project/.claude/agents/a.md", "home/.claude/agents/deep/a.md", "kit/agents/a.md"];
    for place in places {
        disk.define(place, "reviewer", "Reviews");
    }
    disk.add("kit").unwrap();
    let entries = disk.library().list(Kind::Persona).entries;
    let winner = Some(disk.root.join(places[0]));
    let listed: Vec<_> = entries.iter().map(|entry| (entry.id.as_str(), &entry.shadowed_by)).collect();
    assert_eq!(listed, [("project:reviewer", &None), ("user:reviewer", &winner), ("kit:reviewer", &winner)]);
    assert_eq!(disk.library().persona("kit:reviewer").unwrap().1, "Body of kit/agents/a.md");
    for place in places {
        assert_eq!(disk.library().persona("reviewer").unwrap().1, format!("Body of {place}"));
        fs_err::remove_file(disk.root.join(place)).unwrap();
    }
}

#[test]
fn a_broken_file_is_reported_with_its_place_and_hides_no_other() {
    let disk = Disk::new();
    disk.write("project/.claude/agents/open.md", "\n---\nname: open\nBody");
    disk.write("project/.claude/agents/good.md", b"\xff\xfe-\0");
    disk.write("project/.claude/agents/huge.md", "x".repeat(300_000));
    disk.write("project/.claude/agents/pasted.md", "---\nname: pasted\n\x1b[32mtools: Read\n---\nBody");
    disk.define("home/.claude/agents/good.md", "good", "Works");
    disk.write("project/.claude/agents/deep.md", "---\ndescription: a: b\n   tools: Read\n---\nBody");
    disk.write("project/.claude/agents/late.md", "Draft\n---\ntools: Read\n---\nBody");
    let listing = disk.library().list(Kind::Persona);
    assert_eq!((listing.entries.len(), listing.problems.len()), (1, 6));
    assert_eq!(disk.library().persona("user:good").unwrap().0.name, "user:good");
    for (name, words) in [
        ("open", "open.md:2: the front matter"),
        ("huge", "256 KB"),
        ("pasted", "pasted.md:3: this line has a control"),
        ("good", "good.md: the file is not UTF-8"),
        ("deep", "deep.md:3: these tools"),
        ("late", "late.md:3: these tools"),
        ("godo", "Did you mean `user:good`?"),
        ("../../home/.claude/agents/good.md", "There is no persona"),
    ] {
        let error = disk.library().persona(name).unwrap_err().error;
        assert!(error.contains(words), "{error}");
    }
    assert_eq!(disk.library().persona("ECC:planner").unwrap_err().missing.as_deref(), Some("ecc"));
}

#[test]
fn a_skill_that_departs_from_the_format_loads_with_warnings() {
    let disk = Disk::new();
    disk.define("home/.agents/skills/pdf-tools/skill.md", "PDF Forms", "Fills forms");
    let skill = disk.library().skill("pdf-tools").unwrap();
    assert_eq!((skill.entry.name.as_str(), skill.entry.warnings.len()), ("pdf-forms", 2));

    for stray in ["skills/SKILL.md", "agents/skill.md", "agents/a.md"] {
        disk.write(&format!("home/.agents/{stray}"), "# Title\n---\nProse");
    }
    assert_eq!(disk.ids(Kind::Skill, ""), ["user:pdf-forms"]);
    assert_eq!(disk.ids(Kind::Persona, ""), ["user:a", "user:skill"]);
}

#[test]
fn search_ranks_names_before_descriptions() {
    let disk = Disk::new();
    for (name, description) in
        [("django", "Web"), ("lint", "For Go tests"), ("golang-testing", "x"), ("cn", "代码审查")]
    {
        disk.define(&format!("crew/skills/{name}/SKILL.md"), name, description);
    }
    assert_eq!(disk.ids(Kind::Skill, "Go, TEST"), ["user:golang-testing", "user:lint"]);
    assert_eq!(disk.ids(Kind::Skill, "审查"), ["user:cn"]);
}

#[test]
fn sources_of_every_shape_install_update_and_go() {
    let disk = Disk::new();
    disk.define("flat/a.md", "a", "x");
    disk.write("flat/CHANGELOG.md", "# Changes");
    disk.define("flat/b/SKILL.md", "b", "x");
    disk.define("one/SKILL.md", "c", "x");
    disk.define("full/skills/d/SKILL.md", "d", "x");
    disk.define("full/.agents/skills/copy/SKILL.md", "copy", "x");
    for source in ["flat", "one", "full"] {
        disk.add(source).unwrap();
    }
    assert_eq!(disk.ids(Kind::Persona, ""), ["flat:a"]);
    assert_eq!(disk.ids(Kind::Skill, ""), ["flat:b", "full:d", "one:c"]);
    assert_eq!(disk.library().skill("c").unwrap().entry.id, "one:c");

    disk.define("other/full/agents/e.md", "e", "x");
    assert!(disk.add("other/full").unwrap_err().contains("--name"));
    disk.define("full/skills/f/SKILL.md", "f", "x");
    assert_eq!(disk.add("full").unwrap().skills, 2);
    fs_err::remove_dir_all(disk.root.join("full/skills")).unwrap();
    fs_err::remove_dir_all(disk.root.join("full/.agents")).unwrap();
    assert!(disk.add("full").unwrap_err().contains("has no personas"));
    assert!(disk.library().skill("full:f").is_ok(), "a failed update keeps the library");

    assert!(disk.library().remove("..").is_err());
    disk.library().remove("full").unwrap();
    assert_eq!(disk.ids(Kind::Skill, ""), ["flat:b", "one:c"]);
    assert_eq!(
        Source::parse("https://me:token@example.com/a.git#v1").unwrap().to_string(),
        "https://example.com/a.git#v1"
    );
}

#[cfg(unix)]
#[test]
fn no_path_or_link_leads_out_of_a_skill() {
    let disk = Disk::new();
    let link = |path: &str, target: &str| {
        fs_err::create_dir_all(disk.root.join(path).parent().unwrap()).unwrap();
        fs_err::os::unix::fs::symlink(disk.root.join(target), disk.root.join(path)).unwrap();
    };
    disk.define("private/SKILL.md", "secret", "x");
    for skills in ["project/.agents/skills", "kit/skills"] {
        disk.define(&format!("{skills}/a/SKILL.md"), "a", "x");
        disk.write(&format!("{skills}/a/notes/real.md"), "notes");
        link(&format!("{skills}/a/alias.md"), &format!("{skills}/a/notes/real.md"));
        link(&format!("{skills}/a/notes/loop"), &format!("{skills}/a"));
        link(&format!("{skills}/a/out"), "private");
        link(&format!("{skills}/b/SKILL.md"), "private/SKILL.md");
        link(&format!("{skills}/c"), "private");
    }
    link("project/.claude/agents/key.md", "private/SKILL.md");
    assert_eq!(disk.add("kit").unwrap().problems.len(), 3);
    assert_eq!(disk.ids(Kind::Skill, ""), ["project:a", "kit:a"]);
    assert!(disk.library().persona("key").unwrap_err().error.contains("leads out"));
    for name in ["project:a", "kit:a"] {
        let skill = disk.library().skill(name).unwrap();
        assert_eq!(skill.files(), ["alias.md", "notes/real.md"].map(Path::new));
        assert_eq!(skill.read("alias.md").unwrap(), "notes");
        let absolute = disk.root.join("private/SKILL.md");
        for path in ["out/SKILL.md", "../../../../private/SKILL.md", absolute.to_str().unwrap()] {
            assert!(skill.read(path).is_err(), "{path}");
        }
    }
    link("home/.claude/skills/mine", "private");
    assert!(disk.library().skill("user:secret").is_ok(), "the user's own links are followed");
    link("home/.claude/skills/moved", "gone");
    let problems = disk.library().list(Kind::Skill).problems;
    assert!(problems.iter().any(|problem| problem.to_string().contains("moved: this link leads nowhere")));
}

#[test]
fn a_shelf_holds_the_winners_and_follows_a_change() {
    let disk = Disk::new();
    let shelf = || disk.library().shelf(&disk.root.join("shelves")).unwrap();
    assert_eq!(shelf(), None);
    disk.define("home/.claude/skills/a/SKILL.md", "a", "The user's");
    disk.write("home/.claude/skills/b/SKILL.md", "---\ndisable-model-invocation: true\n---\nDeploy");
    let first = shelf();
    assert_eq!(shelf(), first);
    disk.define("project/.claude/skills/a/SKILL.md", "a", "The project's");
    let catalog = fs_err::read_to_string(shelf().unwrap().skills().join("skill-library/catalog.tsv")).unwrap();
    assert_eq!(
        catalog,
        format!("a\t{}\tThe project's\n", disk.root.join("project/.claude/skills/a/SKILL.md").display())
    );
}

#[test]
fn a_fuzzed_file_is_loaded_or_reported() {
    let samples = [
        "---\nname: reviewer\ndescription: >\n  Reviews 代码\ntools: [Read, \"Bash(git:*)\"]\nmodel: opus\n---\nBody\n",
        "\u{feff}<!-- a -->\r\n---\r\nname: r\r\ndescription: Use when: x\r\ndisallowed-tools:\r\n  - &a Edit\r\n  - *a\r\n---\r\nBody\r\n",
    ];
    let disk = Disk::new();
    crew_testkit::fuzz::bytes(400, &samples, |bytes| {
        for (kind, path) in [(Kind::Persona, "agents/a.md"), (Kind::Skill, "skills/a/SKILL.md")] {
            disk.write(&format!("project/.claude/{path}"), bytes);
            let listing = disk.library().list(kind);
            assert!(listing.entries.len() == 1 || !listing.problems.is_empty(), "{listing:?}");
            assert!(listing.entries.iter().all(|entry| !entry.id.contains(char::is_control)));
        }
    });
}
