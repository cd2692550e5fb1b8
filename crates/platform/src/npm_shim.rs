//! Reading the batch file that npm installs for a command on Windows.

#[derive(Debug, PartialEq)]
pub(crate) struct Shim<'a> {
    /// Relative to the batch file's folder.
    pub(crate) target: &'a str,
    pub(crate) needs_node: bool,
}

impl<'a> Shim<'a> {
    /// Its last line ends with `"%dp0%\TARGET" %*`, after `"%_prog%"` for a script. `None` leaves the file to `cmd.exe`.
    pub(crate) fn read(text: &'a str) -> Option<Self> {
        let (before, target) =
            text.trim_end().strip_suffix("%*")?.trim_end().strip_suffix('"')?.rsplit_once("\"%dp0%\\")?;
        // Joined to the folder, any other would name a different file than it does for `cmd.exe`.
        let is_plain =
            target.starts_with(|first| !matches!(first, '\\' | '/')) && !target.contains(['"', '%', ':', '\r', '\n']);
        let is_program = before.trim_end().ends_with("CALL :find_dp0")
            && target.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("exe"));
        let needs_node = before.trim_end().ends_with("\"%_prog%\"") && text.contains("SET \"_prog=node\"");
        (is_plain && (is_program || needs_node) && !text.contains("@SET ")).then_some(Self { target, needs_node })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROGRAM: &str = "SETLOCAL\nCALL :find_dp0\n\"%dp0%\\node_modules\\a\\a.exe\"   %*\n";
    const SCRIPT: &str =
        "CALL :find_dp0\n  SET \"_prog=node\"\ntitle %COMSPEC% & \"%_prog%\"  \"%dp0%\\..\\a\\cli.js\" %*\n";

    #[test]
    fn only_a_shim_that_does_no_more_than_start_its_target_is_read() {
        assert_eq!(Shim::read(PROGRAM), Some(Shim { target: r"node_modules\a\a.exe", needs_node: false }));
        assert_eq!(Shim::read(SCRIPT), Some(Shim { target: r"..\a\cli.js", needs_node: true }));
        for (old, new) in
            [("=node", "=sh"), ("\"  \"", "\" --flag \""), ("CALL", "@SET A=1\nCALL"), ("..", r"\a"), ("..", "%A%")]
        {
            assert_eq!(Shim::read(&SCRIPT.replace(old, new)), None, "{new}");
        }
    }

    #[test]
    fn a_fuzzed_shim_names_one_relative_path_from_its_last_command_whatever_its_line_ends() {
        crew_testkit::fuzz::text(3000, &[PROGRAM, SCRIPT], |text| {
            let shim = Shim::read(text);
            assert_eq!(shim, Shim::read(&text.replace('\n', "\r\n")));
            let Some(Shim { target, needs_node }) = shim else { return };
            let last_quoted = text.rsplit('"').nth(1).unwrap();
            assert_eq!(last_quoted.split('%').collect::<Vec<_>>(), ["", "dp0", &format!("\\{target}")]);
            assert!(target.lines().count() == 1 && !target.starts_with(['\\', '/']) && !target.contains(':'));
            assert!(needs_node || target.to_lowercase().rsplit('.').next() == Some("exe"));
        });
    }
}
