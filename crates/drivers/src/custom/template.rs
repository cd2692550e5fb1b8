//! A command template. It is split into words first, so whatever fills a placeholder stays within one argument.

use std::path::Path;

const SHELLS: [&str; 10] = ["ash", "bash", "csh", "dash", "fish", "ksh", "powershell", "pwsh", "sh", "zsh"];
const OPERATORS: [&str; 9] = ["|", "||", "&&", ";", "<", ">", ">>", "2>&1", "2>/dev/null"];

/// The program and its arguments, or what is wrong with the template.
pub(super) fn fill(template: &str, values: &[(&str, &str)]) -> Result<(String, Vec<String>), &'static str> {
    let words = shell_words::split(template).map_err(|_| "has a quote that is not closed")?;
    let (program, arguments) = words.split_first().ok_or("is not set")?;
    let has_placeholder = |word: &String| values.iter().any(|(name, _)| word.contains(&format!("{{{name}}}")));
    if has_placeholder(program) {
        return Err("starts with a placeholder, where a program belongs");
    }
    if words.iter().any(|word| OPERATORS.contains(&word.as_str())) || scripts(&words).iter().any(has_placeholder) {
        return Err("is not read by a shell, and no placeholder may be part of a shell's script. \
                    Pass them as the script's arguments: `sh -c 'tool \"$1\" | other' sh {image}`");
    }
    Ok((program.clone(), arguments.iter().map(|word| fill_word(word, values)).collect()))
}

/// The words that a shell among `words` would run as code.
fn scripts(words: &[String]) -> &[String] {
    let name = |word: &String| Path::new(word).file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let Some(shell) = words.iter().position(|word| name(word) == "cmd" || SHELLS.contains(&&*name(word))) else {
        return &[];
    };
    let rest = &words[shell + 1..];
    match name(&words[shell]).as_str() {
        "powershell" | "pwsh" if rest.iter().any(|word| word.eq_ignore_ascii_case("-file")) => &[],
        "cmd" | "powershell" | "pwsh" => rest,
        _ => {
            let is_c = |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
            let after_flag = &rest[rest.iter().position(is_c).unwrap_or(rest.len())..];
            let is_option = |word: &String| word.starts_with(['-', '+']);
            let takes_value = |word: &String| is_option(word) && word.contains(['o', 'O']);
            // Whether an option has a value differs between shells, so a word that might be one counts as code too.
            let script = after_flag.windows(2).position(|pair| !takes_value(&pair[0]) && !is_option(&pair[1]));
            &after_flag[..script.map_or(after_flag.len(), |place| place + 2)]
        }
    }
}

/// In one pass, so that a value which looks like a placeholder is left as it is.
fn fill_word(word: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = word.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let known = |(name, rest)| Some([values.iter().find(|(known, _)| *known == name)?.1, rest]);
        filled.extend(piece.split_once('}').and_then(known).unwrap_or(["{", piece]));
    }
    // A question must not become an option, or the name of a file to read.
    if filled.starts_with(['-', '@']) && word.starts_with('{') {
        filled.insert(0, ' ');
    }
    filled
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUES: [(&str, &str); 2] = [("question", "--{model} '$(x)'"), ("model", "m")];

    #[test]
    fn values_are_filled_in_once_and_stay_text() {
        let (program, arguments) = fill(r#"see {question} "Q: {question}" -m={model} '{"a":{b}}'"#, &VALUES).unwrap();
        assert_eq!(program, "see");
        assert_eq!(arguments, [" --{model} '$(x)'", "Q: --{model} '$(x)'", "-m=m", r#"{"a":{b}}"#]);
    }

    #[test]
    fn no_value_reaches_a_shell_as_code() {
        for template in [
            "see {question} | cat",
            "env /bin/bash -lc 'see {question}'",
            "bash -ceo pipefail 'see {question}'",
            "cmd.exe /c see {question}",
            "{model}",
        ] {
            assert!(fill(template, &VALUES).is_err(), "{template}");
        }
        for template in [r#"sh -c 'see "$1" | cat' sh {question}"#, "bash see.sh {question}"] {
            assert!(fill(template, &VALUES).is_ok(), "{template}");
        }
    }

    #[test]
    fn a_fuzzed_template_keeps_its_program_and_its_number_of_words_whatever_the_values() {
        let samples = [r#"see {question} "Q: {question}" -m={model} '{"a":{b}}'"#, r#"sh -c 'see "$1"' sh {question}"#];
        crew_testkit::fuzz::text(2000, &samples, |text| {
            let shape = |value| {
                let filled = fill(text, &[("question", value), ("model", value)]);
                filled.map(|(program, arguments)| (program, arguments.len()))
            };
            assert_eq!(shape(text), shape("plain"));
            assert_eq!(fill_word("={question}{model}", &[("question", text), ("model", "m")]), format!("={text}m"));
        });
    }
}
