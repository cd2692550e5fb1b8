//! Seeded mutation of sound inputs, for the tests of parsers. `cargo xtask fuzz` runs those with many more cases.

use std::{
    env,
    panic::{self, AssertUnwindSafe},
};

use fastrand::Rng;
use serde_json::{Value, json};

/// Multiplies each test's number of cases.
pub const TIMES_VARIABLE: &str = "CREW_FUZZ_TIMES";
pub const SEED_VARIABLE: &str = "CREW_FUZZ_SEED";

/// What parsers trip over, separated by `|`.
const PIECES: &str = "\n|\r\n|\r|\t| |\0|\"|'|\\|{|}|[|]|,|:|=|#|//|/*|---|.|-|$|;|\u{1b}|\u{1b}[|\u{1b}]|\u{7}|\u{feff}|é|中|😀|\u{301}\
    |\u{3000}|\u{2028}|İ|\\u|\\ud83d|0|-1|65535|4294967296|18446744073709551615|1e999|null|true|{}|[]|\"\"";

/// Checks `cases` damaged copies of the samples.
pub fn bytes(cases: usize, samples: &[impl AsRef<[u8]>], mut check: impl FnMut(&[u8])) {
    let samples: Vec<_> = samples.iter().map(AsRef::as_ref).collect();
    each(cases, |random| damage(random, &samples), |input| check(input), |input| input.escape_ascii().to_string());
}

pub fn text(cases: usize, samples: &[impl AsRef<[u8]>], mut check: impl FnMut(&str)) {
    bytes(cases, samples, |input| check(&String::from_utf8_lossy(input)));
}

/// Checks `cases` copies of a stream of messages, with messages moved, and members dropped or replaced.
pub fn messages(cases: usize, stream: &[Value], mut check: impl FnMut(&[Value])) {
    let make = |random: &mut Rng| {
        let mut stream = stream.to_vec();
        for _ in 0..random.usize(1..8) {
            let [one, other] = [(); 2].map(|()| random.usize(..stream.len()));
            match random.u8(..8) {
                0 => stream.swap(one, other),
                1 => stream.insert(one, stream[other].clone()),
                _ => distort(random, &mut stream[one]),
            }
        }
        stream
    };
    each(cases, make, |input| check(input), |input| json!(input).to_string());
}

fn each<T>(cases: usize, make: impl Fn(&mut Rng) -> T, mut check: impl FnMut(&T), show: impl Fn(&T) -> String) {
    let number = |name| env::var(name).ok().map(|text| text.parse::<usize>().expect("give a number"));
    let mut random = Rng::with_seed(number(SEED_VARIABLE).unwrap_or(0) as u64);
    for case in 0..cases * number(TIMES_VARIABLE).unwrap_or(1) {
        let input = make(&mut random);
        assert!(panic::catch_unwind(AssertUnwindSafe(|| check(&input))).is_ok(), "case {case} is {}", show(&input));
    }
}

fn damage(random: &mut Rng, samples: &[&[u8]]) -> Vec<u8> {
    let pieces: Vec<_> = PIECES.split('|').collect();
    let mut input = samples[random.usize(..samples.len())].to_vec();
    let most = 1 << random.u8(..4);
    for _ in 0..random.usize(1..=most) {
        let start = random.usize(..=input.len());
        let near = (start + random.usize(1..12)).min(input.len());
        let donor = samples[random.usize(..samples.len())];
        let lines: Vec<_> = donor.split_inclusive(|byte| *byte == b'\n').collect();
        let line_start = input[..start].iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        let piece = pieces[random.usize(..pieces.len())];
        let (range, new) = match random.u8(..16) {
            0 => (start..input.len(), Vec::new()),
            1 => (start..start, piece.repeat(random.usize(2..2000)).into_bytes()),
            2 | 3 => (start..near, Vec::new()),
            4 | 5 => (start..(start + 1).min(near), vec![random.u8(..)]),
            6 | 7 => (start..start, input[random.usize(..=start)..near].to_vec()),
            8..=10 => (line_start..line_start, random.choice(lines).unwrap_or_default().to_vec()),
            11 => (start..near, piece.into()),
            _ => (start..start, piece.into()),
        };
        input.splice(range, new);
    }
    input
}

fn distort(random: &mut Rng, value: &mut Value) {
    let (pick, goes_deeper) = (random.usize(..), random.u8(..8) > 0);
    let size = value.as_object().map_or(value.as_array().map_or(0, Vec::len), serde_json::Map::len);
    match value {
        Value::Object(members) if size > 0 && goes_deeper => {
            let name = members.keys().nth(pick % size).cloned().unwrap_or_default();
            if random.u8(..8) == 0 { drop(members.remove(&name)) } else { distort(random, &mut members[&name]) }
        }
        Value::Array(items) if size > 0 && goes_deeper => distort(random, &mut items[pick % size]),
        Value::String(text) if random.bool() => {
            *text = String::from_utf8_lossy(&damage(random, &[text.as_bytes()])).into()
        }
        Value::Number(_) if goes_deeper => *value = json!([u64::MAX, 0, -1, 1e308, u32::MAX])[pick % 5].take(),
        _ => *value = json!([null, true, "", "中", 7, [], {}, [value], { "type": value }])[pick % 9].take(),
    }
}
