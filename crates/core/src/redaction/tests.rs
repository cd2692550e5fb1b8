use super::*;

const API_KEY: &str = "sk-0123456789abcdef";
const HEADER: &str = "-----BEGIN RSA PRIVATE KEY-----";
const FOOTER: &str = "-----END RSA PRIVATE KEY-----";
const KEY_LINE: &str = "MIIEdummy0dummy1dummy2dummy3dummy4dummy5dummy6dummy7dummy8dum+/9";

fn create_redactor() -> Redactor {
    Redactor::default().with_secrets([
        API_KEY,
        "sk-0123456789abcdef-longer",
        "abcdef-overlap",
        "quote\"密钥\n1",
        "short",
    ])
}

fn format_key(separator: &str) -> String {
    [HEADER, KEY_LINE, KEY_LINE, "dGFpbA==", FOOTER].join(separator)
}

/// Checks `input` as one text, and as a stream with every chunk size.
#[track_caller]
fn assert_redacted(input: &str, expected: &str) {
    let redactor = create_redactor();
    assert_eq!(redactor.redact_text(input), expected);
    assert_eq!(redactor.redact_text(expected), expected, "redaction is idempotent");
    let characters: Vec<char> = input.chars().collect();
    for chunk_size in 1..=characters.len() {
        let (mut stream, mut output) = (RedactionStream::default(), String::new());
        for chunk in characters.chunks(chunk_size).map(String::from_iter) {
            output += &String::from_utf8(stream.push_chunk(&redactor, chunk.as_bytes())).unwrap();
        }
        output += &String::from_utf8(stream.finish(&redactor)).unwrap();
        assert_eq!(output, expected, "chunk_size {chunk_size}");
    }
}

#[test]
fn known_values_are_redacted_whole() {
    assert_redacted(&format!("中{API_KEY}{API_KEY} sk-01"), "中[redacted][redacted] sk-01");
    assert_redacted(&format!("{API_KEY}-longer {API_KEY}-overlap short"), "[redacted] [redacted] short");
    assert_redacted("quote\"密钥\n1 quote\\\"密钥\\n1", "[redacted] [redacted]");
}

#[test]
fn url_passwords_are_redacted() {
    assert_redacted("postgres://app:hunter2secret@db/x", "postgres://app:[redacted]@db/x");
    assert_redacted("\"redis://:p@s:s&密@h:1\" a://b:c@d:", "\"redis://:[redacted]@h:1\" a://b:[redacted]@d:");
}

#[test]
fn text_without_a_credential_is_unchanged() {
    for text in [
        "http://localhost:3000/@scope/a:b@c ssh://git@host:22/x http://[::1]:80?to=a@b ://",
        "['http://a:1','b@c'] pg://u:${PASSWORD}@h pg://u:$DB_PASS@h pg://u:{password}@h",
        &format!("if line == \"{HEADER}\" {{ parse() }} else if line == \"{FOOTER}\" {{}}"),
        &format!("{HEADER} starts a key. {}{KEY_LINE}", "Prose 中. ".repeat(30)),
        &format!("-----BEGIN CERTIFICATE-----\n{KEY_LINE}\n-----END CERTIFICATE-----"),
    ] {
        assert_redacted(text, text);
    }
}

#[test]
fn private_keys_are_redacted_in_any_layout() {
    let expected = format!("a {HEADER}[redacted]{FOOTER} b");
    for separator in ["\n", "\r\n", "\\n", " ", "\n    12→", "\\n\" +\n  \"", "\nsrc/key.pem:7:"] {
        assert_redacted(&format!("a {} b", format_key(separator)), &expected);
    }
    let encrypted = format!("a {HEADER}\nProc-Type: 4,ENCRYPTED\nDEK-Info: DES,0A1B\n\n{KEY_LINE}\n{FOOTER} b");
    assert_redacted(&encrypted, &expected);
    assert_redacted(&format!("{HEADER}\n{KEY_LINE}\nThe rest 中."), &format!("{HEADER}[redacted]\nThe rest 中."));
}

#[test]
fn redaction_hides_no_shell_syntax_in_a_command() {
    let redactor = create_redactor();
    assert_eq!(redactor.redact_command("psql pg://a:hunter2@db"), "psql pg://a:[redacted]@db");
    let key = [HEADER, KEY_LINE, KEY_LINE, FOOTER].join("\\n");
    assert_eq!(redactor.redact_command(&key), format!("{HEADER}[redacted]{FOOTER}"));
    for command in [
        "curl http://a:b;reboot;@host".to_owned(),
        format!("echo {HEADER}; reboot; echo {KEY_LINE}"),
        format!("# {HEADER}\n{KEY_LINE}\nreboot\n{KEY_LINE}\n{FOOTER}"),
        format!("# {HEADER}\n{KEY_LINE}\nreboot\n{FOOTER}"),
    ] {
        assert!(redactor.redact_command(&command).contains("reboot"), "{command}");
    }
}

#[test]
fn held_back_input_is_bounded() {
    let redactor = create_redactor();
    for unit in ["-", "://", "a://aaaaaaaa", "a", "-----BEGIN ", HEADER, KEY_LINE, "sk-", "abcdef-", " "] {
        for prefix in ["x://", HEADER] {
            let mut stream = RedactionStream::default();
            stream.push_chunk(&redactor, prefix.as_bytes());
            for _ in 0..20 {
                stream.push_chunk(&redactor, unit.repeat(1000).as_bytes());
                assert!(stream.pending.iter().map(Vec::len).sum::<usize>() < 5000, "{prefix} {unit}");
            }
        }
    }
}

#[test]
fn a_tail_never_starts_inside_a_credential() {
    let output = format!("{} {API_KEY} pg://a:hunter2@db end", format_key("\n"));
    let expected = create_redactor().redact_text(&output);
    for max_bytes in 0..expected.len() {
        let mut tail = RedactedTail::new(create_redactor(), max_bytes);
        output.as_bytes().chunks(7).for_each(|chunk| tail.push_chunk(chunk));
        assert_eq!(tail.into_text(), expected[expected.len() - max_bytes..]);
    }
}

#[test]
fn fuzzed_streams_match_whole_text_redaction() {
    let sample = format!("{} 中 {API_KEY} pg://a:b@c/d e://f", format_key("\n"));
    let redactor = create_redactor();
    crew_testkit::fuzz::bytes(1000, &[&sample], |bytes| {
        let text = String::from_utf8_lossy(bytes);
        let mut stream = RedactionStream::default();
        let mut output: Vec<u8> =
            text.as_bytes().chunks(5).flat_map(|chunk| stream.push_chunk(&redactor, chunk)).collect();
        output.extend(stream.finish(&redactor));
        assert_eq!(String::from_utf8(output).unwrap(), redactor.redact_text(&text));
    });
}
