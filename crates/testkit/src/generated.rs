//! Committed files that are made from the source.

const VARIABLE: &str = "CREW_REGENERATE";

/// Asserts that the file holds `text` under a notice, for which `comment` has a `{}`. On request it writes the file.
#[track_caller]
pub fn check_generated(path: &str, comment: &str, text: &str) {
    let notice = format!("Generated from the source. To update it, run `{VARIABLE}=1 cargo xtask test are_current`.");
    let heading = comment.replace("{}", &notice);
    let wanted: String =
        [&heading, ""].into_iter().chain(text.lines()).flat_map(|line| [line.trim_end(), "\n"]).collect();
    if std::env::var_os(VARIABLE).is_some() {
        fs_err::write(path, &wanted).expect("the checkout can be written");
    }
    assert!(fs_err::read_to_string(path).is_ok_and(|found| found == wanted), "{path} is out of date. {notice}");
}
