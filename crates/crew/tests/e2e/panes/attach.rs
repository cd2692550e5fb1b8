//! `crew pane attach` in a real terminal.

use crew_testkit::{Tmux, assert_has, assert_says, run, wait_until};

use super::*;

fn tmux(terminal: &Tmux, arguments: &[&str]) -> String {
    run(terminal.command().args(arguments)).success().stdout
}

fn until_sized(crew: Crew, cols: u16, rows_high: u16) {
    wait_until("the pane's size", || {
        (&rows(crew)[0]["cols"], &rows(crew)[0]["rows"]) == (&json!(cols), &json!(rows_high))
    });
}

#[test]
fn two_viewers_share_a_pane_through_a_resize_a_new_daemon_and_detaching() {
    with_panes(|crew| {
        let pane = seat(crew, "agent");
        send(crew, &pane, r"seq 1001 1090; printf '\e[31m中文\e[m\e[?1002h\n'");
        let shell = format!("echo before; stty -g; crew pane attach {pane}; stty -g; echo left");
        let (first, second) =
            (crew.tmux(["sh", "-c", &shell]), crew.tmux(["crew", "pane", "attach", "--detach-key", "q", "agent"]));
        for viewer in [&first, &second] {
            viewer.wait_for_text("中文");
            assert_says(&tmux(viewer, &["capture-pane", "-peS-"]), &["1001\n1002", "\x1b[31m中文"]);
            wait_until("the pane's modes", || tmux(viewer, &["display", "-p", "#{mouse_any_flag}"]) == "1\n");
        }
        assert_has!(rows(crew), [{ "watchers": 2, "cols": 120, "rows": 40 }]);

        // The pane follows the smaller one, and the larger shows the same rows.
        second.resize(30, 10);
        until_sized(crew, 30, 10);
        first.type_text("stty size; printf '%040d\\n' 7\r");
        second.wait_for_text(&format!("10 30\n{:040}", 7));
        let larger = first.wait_for_text(&format!("10 30\n{:030}\n{:010}", 0, 7));
        assert!(larger.lines().count() <= 10, "{larger}");

        crew.signal(crew.daemon_pid(), "KILL");
        send(crew, &pane, "echo $((6 * 7))");
        first.wait_for_text("42");
        second.wait_for_text("42");
        second.type_text("echo $((6 * 8)); sleep 600\r");
        first.wait_for_text("48");
        first.press(&["C-c"]);
        until(crew, &pane, |look| look["state"] == "idle");

        second.press(&["C-q"]);
        assert_eq!(second.wait_for_exit(), Some(0));
        until_sized(crew, 120, 40);
        first.press(&["C-]"]);
        assert_says(&first.wait_for_text("left"), &["stays seated"]);
        assert_eq!(tmux(&first, &["display", "-p", "#{mouse_any_flag}"]), "0\n");
        let history = tmux(&first, &["capture-pane", "-pJS-"]);
        let mut lines = history.lines().map(str::trim_end).skip_while(|line| *line != "before");
        let settings = lines.nth(1).unwrap();
        assert!(lines.any(|line| line == settings), "the terminal's settings are not back:\n{history}");
        until_sized(crew, 100, 30);
        assert_has!(rows(crew), [{ "watchers": 0, "state": "idle" }]);
    });
}

#[test]
fn a_viewer_is_told_why_it_cannot_start_or_has_ended() {
    with_panes(|crew| {
        let (exits, dismissed) = (seat(crew, "agent"), seat(crew, "agent"));
        assert_says(&crew.cli(&["pane", "attach", &exits]).code(2).stderr, &["needs a terminal"]);
        assert_says(&crew.cli(&["pane", "attach", "agent"]).code(2).stderr, &["several panes", &exits, &dismissed]);
        assert_says(&send(crew, &exits, &format!("crew pane attach {exits}"))["output"], &["itself"]);

        let viewers = [&exits, &dismissed].map(|pane| crew.tmux(["crew", "pane", "attach", pane]));
        wait_until("the viewers", || rows(crew)[0]["watchers"] == 1 && rows(crew)[1]["watchers"] == 1);
        viewers[0].press(&["C-d"]);
        viewers[0].wait_for_text("has exited with code 0");
        crew.cli(&["pane", "dismiss", &dismissed]).success();
        viewers[1].wait_for_text("it was dismissed");
    });
}
