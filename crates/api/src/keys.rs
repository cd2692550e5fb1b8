//! Crew's `.env`, which holds keys.

use crew_core::Environment;

use crate::home::read_if_present;
use crate::{Error, Home};

impl Home {
    /// Adds the variables of `.env` that the environment does not set itself.
    pub fn add_keys(&self, environment: &mut Environment) -> Result<(), Error> {
        let path = self.keys_file();
        let text = read_if_present(&path)?;
        let mut keys = Environment::default();
        let lines = (1..).zip(lines(&text).map(str::trim));
        for (number, line) in lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
            // The message leaves out the line, which may hold a key.
            let (name, value) = assignment(line).ok_or_else(|| {
                let remedy = "Write it as NAME=value, with quotes around a value that has spaces";
                Error::invalid(format!("{}: line {number} cannot be read. {remedy}.", path.display()))
            })?;
            keys.set(spelled(name), value);
        }
        for (name, value) in keys.iter() {
            environment.set_default(name, value);
        }
        Ok(())
    }

    /// Sets one variable of `.env`, or removes it when the value is blank. Every other line stays as it is.
    pub fn set_key(&self, name: &str, value: &str) -> Result<(), Error> {
        let (name, value) = (name.trim(), value.trim());
        let spellings = ["", "'", "\""].map(|quote| format!("{name}={quote}{value}{quote}"));
        let reads_back = |line: &&String| assignment(line) == Some((name, value)) && !line.contains(char::is_control);
        let line = spellings.iter().find(reads_back).ok_or_else(|| {
            Error::invalid("A key's name has only letters, digits and `_`, and its value is one line. Paste it again.")
        })?;
        let sets_it = |line: &&str| assignment(line.trim()).is_some_and(|(set, _)| spelled(set) == spelled(name));
        self.edit_file(&self.keys_file(), |text| {
            let others = lines(text).filter(|line| !sets_it(line));
            Ok(others.chain((!value.is_empty()).then_some(line.as_str())).flat_map(|line| [line, "\n"]).collect())
        })
    }
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'))
}

/// Letter case matters for `http_proxy` and its like. DeepSeek's names have only one spelling.
fn spelled(name: &str) -> String {
    Some(name.to_ascii_uppercase()).filter(|upper| upper.starts_with("DEEPSEEK_")).unwrap_or_else(|| name.to_owned())
}

/// The name and the value on a line of `.env`. Unlike a shell, this expands nothing: a key may hold `$` or `\`.
fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.strip_prefix("export ").unwrap_or(line).split_once('=')?;
    let (name, typed) = (name.trim(), rest.trim_start());
    let (value, after) = match typed.chars().next() {
        Some(quote @ ('"' | '\'')) => typed[1..].split_once(quote)?,
        Some('#') if typed != rest => ("", typed),
        _ => typed.split_once(char::is_whitespace).unwrap_or((typed, "")),
    };
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    // No process can be started with a NUL in its environment.
    (is_name && !value.contains('\0') && after.trim_start().chars().next().is_none_or(|c| c == '#'))
        .then_some((name, value))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(text: &str, environment: &[(&str, &str)]) -> Result<Vec<String>, String> {
        let folder = tempfile::tempdir().unwrap();
        let home = Home(folder.path().to_owned());
        fs_err::write(home.keys_file(), text).unwrap();
        let mut environment = environment.iter().copied().collect();
        home.add_keys(&mut environment).map_err(|error| error.to_string())?;
        Ok(environment.iter().map(|(name, value)| format!("{name}={value}")).collect())
    }

    #[test]
    fn keys_are_read_as_people_type_them() {
        for text in ["DEEPSEEK_API_KEY=sk-1", "\u{feff}# mine\r\n export deepseek_api_key = \"sk-1\" \r\n\r\n"] {
            assert_eq!(keys(text, &[]).unwrap(), ["DEEPSEEK_API_KEY=sk-1"]);
        }
        assert_eq!(keys("A=file\nB=old\nB=file", &[("A", "shell"), ("B", "")]).unwrap(), ["A=shell", "B=file"]);
    }

    #[test]
    fn values_are_taken_literally_whatever_ends_the_lines() {
        let text = "# mine\rA=a$b#c\\d # note\r \t \rB='two $words'\nC= # none";
        assert_eq!(keys(text, &[]).unwrap(), ["A=a$b#c\\d", "B=two $words", "C="]);
        assert!(["A=two words", "A=\"open", "=1"].iter().all(|text| keys(text, &[]).is_err()));
    }

    #[test]
    fn a_key_that_is_set_reads_back_and_leaves_the_other_lines() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home(folder.path().to_owned());
        fs_err::write(home.keys_file(), "\u{feff}export deepseek_api_key = old\r\n# mine\r\nB=1\r\nC=2").unwrap();
        home.set_key("DEEPSEEK_API_KEY", " it's new\n").unwrap();
        home.set_key("B", "").unwrap();
        assert!(home.set_key("A", "1\nPATH=/elsewhere").is_err() && home.set_key("A=1 #", "2").is_err());
        let text = fs_err::read_to_string(home.keys_file()).unwrap();
        assert_eq!(text, "# mine\nC=2\nDEEPSEEK_API_KEY=\"it's new\"\n");
    }

    #[test]
    fn a_bad_line_is_named_and_not_repeated() {
        let error = keys("A=1\nDEEPSEEK_API_KEY: sk-secret", &[]).unwrap_err();
        assert!(error.contains("line 2") && !error.contains("sk-secret"), "{error}");
    }

    #[test]
    fn a_fuzzed_keys_file_gives_its_own_text_or_names_a_line() {
        let sample = "\u{feff}# mine\r\nexport A = \"two words\" # note\nB='x'\nDeepSeek_API_KEY=sk-secret\nC=\n";
        crew_testkit::fuzz::text(1000, &[sample], |text| match keys(text, &[]) {
            Ok(found) => {
                let values = found.iter().map(|key| key.split_once('=').unwrap().1);
                assert!(values.into_iter().all(|value| text.contains(value) && !value.contains(['\0', '\r', '\n'])));
            }
            Err(error) => assert!(error.contains(": line ") && !error.contains("secret"), "{error}"),
        });
    }
}
