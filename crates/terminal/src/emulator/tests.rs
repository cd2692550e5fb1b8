//! The emulator against chosen and generated output.

use alacritty_terminal::grid::Cursor;
use alacritty_terminal::term::cell::{Cell, Flags};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::repaint::{Style, characters, rows};
use super::*;

const SMALL: Size = Size { cols: 12, rows: 5 };

fn showing(output: impl AsRef<[u8]>) -> Emulator {
    let mut emulator = Emulator::new(SMALL);
    emulator.feed(output.as_ref());
    emulator
}

/// Feeds one byte at a time, which splits every sequence.
fn trickle(emulator: &mut Emulator, output: &[u8]) -> Effects {
    let mut all = Effects::default();
    for byte in output {
        let effects = emulator.feed(&[*byte]);
        all.replies.extend(effects.replies);
        all.display.extend(effects.display);
        all.reports.extend(effects.reports);
    }
    all
}

#[test]
fn queries_are_answered_once_and_hidden_from_viewers() {
    let version = format!("\x1bP>|crew {}\x1b\\", env!("CARGO_PKG_VERSION"));
    for (query, answer) in [
        ("\x1b[c", "\x1b[?62;22c"),
        ("\x1b[6n", "\x1b[2;3R"),
        ("\x1b[>0q", &version),
        ("\x1b[?u", "\x1b[?5u"),
        ("\x1b[?2004$p", "\x1b[?2004;1$y"),
        ("\x1b[?2026$p", "\x1b[?2026;2$y"),
        ("\x1b[?1016$p", "\x1b[?1016;0$y"),
        ("\x1b[18t", "\x1b[8;5;12t"),
        ("\x1b]10;?\x07", "\x1b]10;rgb:e5e5/e5e5/e5e5\x1b\\"),
        ("\x1b]11;?\x1b\\", "\x1b]11;rgb:0000/0000/0000\x1b\\"),
        ("\x1b]7501;?\x1b\\", "\x1b]7501;?\x1b\\"),
    ] {
        let effects = trickle(&mut showing("\r\nab\x1b[?2004h\x1b[>5u"), query.as_bytes());
        assert_eq!(String::from_utf8_lossy(&effects.replies), answer);
        assert_eq!(effects.display, b"", "{query:?}");
    }
}

#[test]
fn dangerous_sequences_reach_nobody() {
    for sequence in [
        "\x1b]52;c;aGk=\x07",
        "\x1b]52;c;?\x07",
        "\x1b]11;#ff0000\x07",
        "\x1b]8;;file:///etc\x1b\\",
        "\x1b]1337;File=:aGk=\x07",
        "\x1b_Gi=31,a=q;AAAA\x1b\\",
        "\x1bP$qm\x1b\\",
        "\x1b[21t",
        "\x1b[8;1;1t",
        "\x1b[5i",
        "\x1b[?3h",
        "\x1b[?2048h",
        "\x1b[1;1;1;1;1T",
        "\x1bZ",
        "\x05",
        "\u{9b}",
    ] {
        let mut emulator = Emulator::new(SMALL);
        let effects = trickle(&mut emulator, format!("a{sequence}b").as_bytes());
        assert_eq!((&effects.display[..], &effects.replies[..]), (&b"ab"[..], &b""[..]), "{sequence:?}");
        assert_eq!(emulator.screen(), "ab");
    }
}

#[test]
fn titles_and_status_are_reported_in_order() {
    let effects = trickle(&mut Emulator::new(SMALL), "\x1b]0;a;é\x07\x1b]7501;state=idle\x1b\\".as_bytes());
    assert_eq!(effects.reports, [Report::Title("a;é".into()), Report::Status("state=idle".into())]);
    assert_eq!(effects.display, b"");
}

#[test]
fn broken_output_leaves_a_usable_screen() {
    assert_eq!(showing(b"a\xff\xe4\xb8b\xc3\x1b[1mc").screen(), "a\u{fffd}\u{fffd}b\u{fffd}c");
    assert_eq!(showing("\x1b[?2026hunfinished").screen(), "unfinished");
    assert_eq!(showing(format!("\x1b]0;{}\x07after", "x".repeat(100_000))).screen(), "after");
    assert_eq!(showing("\x1b[>1u".repeat(5000) + "ok").screen(), "ok");
    assert_eq!(showing("x\x1b[65535b").screen(), "xxxxxxxxxxxx\nx");
    let flooded = showing(format!("e{}", "\u{301}".repeat(10_000)));
    assert_eq!(flooded.screen().chars().count(), 1 + print::MAX_COMBINING);
}

#[test]
fn edits_match_a_real_terminal() {
    assert_eq!(showing("abcdef\x1b[4G\x1b[99P").screen(), "abc");
    assert_eq!(showing("top\r\nsecond\x1b[3G\x1b[1J").screen(), "\n   ond");
    assert_eq!(showing("a中b\x1b[3G\x1b[X").screen(), "a  b");
    assert_eq!(showing("中b\r\x1b[4hx").screen(), "x中b");
}

#[test]
fn scrollback_is_bounded_and_joins_wrapped_rows() {
    let mut emulator = showing("x\r\n".repeat(3 * SCROLLBACK) + "a line that wraps\r\nend");
    assert_eq!(emulator.tail(3), "x\na line that wraps\nend");
    assert_eq!(emulator.tail(usize::MAX).lines().count(), SCROLLBACK + 4);
    emulator.feed(b"\x1b[?1049h\x1b[Hfull");
    assert_eq!(emulator.tail(2), "end\nfull");
    assert_eq!(emulator.screen(), "full");
}

#[test]
fn new_lines_are_told_from_identical_old_ones() {
    let mut emulator = showing("$ ls\r\nfile\r\n".repeat(SCROLLBACK) + "$ ");
    let mark = emulator.mark();
    assert_eq!(emulator.since(&mark), "");
    emulator.feed(b"ls\r\nfile\r\n\r\nfile\r\n$ ");
    assert_eq!(emulator.since(&mark), "$ ls\nfile\n\nfile\n$");

    let mark = emulator.mark();
    emulator.feed("y\r\n".repeat(5000).as_bytes());
    let marker = "[4804 earlier lines omitted: output keeps the last 200. `crew pane peek PANE -n LINES`, \
        or crew_peek with `lines`, reaches 2000 lines back]";
    assert_eq!(emulator.since(&mark), format!("{marker}{}", "\ny".repeat(200)));
}

#[test]
fn new_lines_of_a_full_screen_program_leave_out_what_only_moved() {
    let mut emulator = showing("\x1b[?1049hone\r\ntwo\r\n> ");
    let mark = emulator.mark();
    emulator.feed(b"\x1b[2J\x1b[Htwo\r\nthree\r\n> ");
    assert_eq!(emulator.since(&mark), "three");
}

#[test]
fn reverse_video_is_found_but_not_a_drawn_cursor() {
    assert_eq!(showing("Yes \x1b[7m No \x1b[m\r\n\x1b[7mx").reversed_text().unwrap(), "No");
}

#[test]
fn a_repaint_keeps_wrapped_lines_whole() {
    let mut original = showing("a line that wraps twice over\r\n1\r\n2\r\n3\r\n4");
    let mut viewer = showing(original.repaint(original.size(), usize::MAX));
    assert_eq!(viewer.tail(9), "a line that wraps twice over\n1\n2\n3\n4");
}

#[test]
fn detaching_restores_the_terminal() {
    let mut viewer = showing("\x1b[>1u\x1b[?1049;1;6;1003;1004;1006;2004;2026h\x1b[?7;25l\x1b[>7u\x1b[>4;2m");
    viewer.feed(b"\x1b[2;3r\x1b[4h\x1b=\x1b[31m\x1b(0\x0e\x1b[5 q\x1b]0;cut");
    viewer.feed(RESTORE_TERMINAL.as_bytes());
    let fresh = showing("\x1b[5H");
    assert_eq!(modes(&viewer), modes(&fresh));
    assert_eq!(viewer.term.grid().cursor, fresh.term.grid().cursor);
}

fn modes(emulator: &Emulator) -> String {
    let Modes { region, tabs, shifted, modify_other_keys, cursor_style, .. } = &emulator.modes;
    let (switches, keyboard) = (emulator.term.mode(), emulator.keyboard_flags());
    format!("{switches:?} {region:?} {tabs:?} {shifted} {modify_other_keys} {cursor_style} {keyboard}")
}

/// Everything that can be seen now or can change what later output does, one line per fact.
fn observe(emulator: &mut Emulator) -> Vec<String> {
    let cell = |cell: &Cell| match Style::of(cell) {
        _ if cell.flags.contains(Flags::WIDE_CHAR_SPACER) => "<".to_owned(),
        style if style == Style::of(&Cell::default()) => characters(cell).collect(),
        style => format!("{}{style:?}", characters(cell).collect::<String>()),
    };
    let cursor = |cursor: &Cursor<Cell>| {
        format!("{:?} {} {:?} {}", cursor.point, cursor.input_needs_wrap, cursor.charsets, cell(&cursor.template))
    };
    let screen = |emulator: &mut Emulator| {
        let grid = emulator.term.grid();
        let rows = rows(grid, grid.history_size()).map(|row| row[..].iter().map(cell).collect::<String>());
        rows.chain([cursor(&grid.cursor)]).collect::<Vec<_>>()
    };
    let saved = cursor(&emulator.term.grid().saved_cursor);
    [vec![modes(emulator), saved], screen(emulator), emulator.on_primary(screen)].concat()
}

fn output() -> impl Strategy<Value = Vec<u8>> {
    let text = select(vec!["a", "word ", "a longer run of text", "中", "文字😀", "é", "\u{301}", "lqk", "  "]);
    let controls = select(vec!["\r\n", "\r\n", "\n", "\r", "\t", "\x08", "\x0e", "\x0f", "\x07", "\x18"]);
    let escapes =
        select("7 8 D E M H = > (0 (B )0 )B #8 c ]0;title\x07 _apc\x1b\\ [s [u [!p".split(' ').collect::<Vec<_>>());
    let styles = "0 1 2 3 4 4:3 7 8 9 22 27 31 44 92 105 39 49 38;5;200 48;2;1;2;3 58;5;9 59";
    let modes = select(vec![1, 6, 7, 25, 47, 1000, 1002, 1003, 1004, 1005, 1006, 1007, 1048, 1049, 1049, 2004, 2026]);
    let commands = select("@ABCDEFGIJKLMPSTXZbdghln".chars().collect::<Vec<_>>());
    let piece = prop_oneof![
        10 => text.prop_map(str::to_owned),
        4 => controls.prop_map(str::to_owned),
        3 => escapes.prop_map(|rest| format!("\x1b{rest}")),
        3 => select(styles.split(' ').collect::<Vec<_>>()).prop_map(|style| format!("\x1b[{style}m")),
        3 => (modes, "[hl]").prop_map(|(mode, action)| format!("\x1b[?{mode}{action}")),
        5 => (0..5, commands).prop_map(|(count, command)| format!("\x1b[{count}{command}")),
        3 => (0..7, 0..14, "[Hr]").prop_map(|(first, second, command)| format!("\x1b[{first};{second}{command}")),
        1 => "\x1b\\[([<=>][0-7]u|[0-6] q|>4;[0-2]m|4h|999[@PXLMSTb])",
    ];
    let piece = prop_oneof![30 => piece.prop_map(String::into_bytes), 1 => any::<[u8; 2]>().prop_map(Vec::from)];
    prop::collection::vec(piece, 0..60).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7501), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_repaint_and_the_rest_reproduce_the_grid(output in output(), cut: Index, stale in output()) {
        let (before, after) = output.split_at(cut.index(output.len() + 1));
        let mut original = showing(before);
        // The viewer's terminal may be in any state, as after falling behind.
        let mut viewer = showing(stale);
        viewer.feed(b"\x18\x1b[?1049l\x1b[3J");
        viewer.feed(&original.repaint(original.size(), usize::MAX));
        prop_assert_eq!(observe(&mut viewer), observe(&mut original));

        let mut viewer = showing(original.repaint(original.size(), usize::MAX));
        let effects = viewer.feed(&original.feed(after).display);
        prop_assert_eq!(effects.replies, b"");
        prop_assert_eq!(observe(&mut original), observe(&mut showing(&output)));
        prop_assert_eq!(observe(&mut viewer), observe(&mut original));
    }

    #[test]
    fn a_repaint_after_a_resize_reproduces_the_grid(output in output(), cols in 2..20u16, rows in 2..8u16) {
        let mut original = showing(output);
        original.resize(Size { cols, rows });
        let mut viewer = Emulator::new(original.size());
        viewer.feed(&original.repaint(original.size(), usize::MAX));
        prop_assert_eq!(observe(&mut viewer), observe(&mut original));
    }

    #[test]
    fn reads_may_end_anywhere(output in output()) {
        let mut trickled = Emulator::new(SMALL);
        trickle(&mut trickled, &output);
        prop_assert_eq!(observe(&mut trickled), observe(&mut showing(&output)));
    }
}

#[test]
fn fuzzed_output_is_read_alike_in_any_pieces_and_can_be_looked_at() {
    let samples = [
        "a long line 中文 that wraps\r\n\x1b[2;4r\x1b[?6;1049h\x1b[3;9H\x1b[38;2;1;2;3;4:3mé\x1b[2b\x1b[3@\x1b[2L\x1b[5X\x1b[?1049l",
        "\x1b]0;title\x07\x1b]7501;state=working:id=a/b:msg=aGk=\x1b\\\x1b]8;;http://a\x07\x1b]52;c;aGk=\x07\x1b]11;?\x07\x1b]4;1;?\x07",
        "\x1b[6n\x1b[c\x1b[>q\x1b[?2026$p\x1bP+q544e\x1b\\\x1bP$qm\x1b\\\x1b[>5u\x1b[?u\x1b[<2u\x1b[18t\x1b_Ga\x1b\\\x1b[3Z\x1b[2I\x1b[2S",
    ];
    crew_testkit::fuzz::bytes(500, &samples, |output| {
        let (mut whole, mut trickled) = (Emulator::new(SMALL), Emulator::new(SMALL));
        let mark = whole.mark();
        assert_eq!(whole.feed(output).replies, trickle(&mut trickled, output).replies);
        assert_eq!(observe(&mut whole), observe(&mut trickled));
        whole.resize(Size { cols: 7, rows: 3 });
        let texts = [whole.since(&mark), whole.screen(), whole.tail(50), whole.before_cursor()];
        assert!(!texts.concat().contains('\x1b'));
        let mut viewer = Emulator::new(whole.size());
        viewer.feed(&whole.repaint(whole.size(), usize::MAX));
        assert_eq!(viewer.screen(), whole.screen());
    });
}
