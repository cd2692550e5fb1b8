//! Starting, watching, resizing and ending a pane.

use crew_terminal::{Exit, RESTORE_TERMINAL};
use crew_testkit::sealed;

use super::*;

#[tokio::test]
async fn the_program_gets_only_its_environment_and_a_terminal() {
    let mut launch =
        bash(r#"echo "$TERM $COLORTERM $OWN ${TMUX-no} ${CARGO_PKG_NAME-no} $PWD $(stty size </dev/tty)""#);
    launch
        .env
        .extend([("TERM", "dumb"), ("TMUX", "x"), ("OWN", "own")].map(|(name, value)| (name.into(), value.into())));
    let pane = Pane::spawn(launch).unwrap();
    pane.exited().await;
    assert_eq!(pane.peek().screen, "xterm-256color truecolor own no no / 30 100");
}

#[tokio::test]
async fn a_bad_launch_names_its_cause() {
    for (launch, cause) in [
        (Launch { command: vec!["no-such-agent".into()], ..bash("") }, "cannot start `no-such-agent`: No such file"),
        (Launch { command: vec![], ..bash("") }, "command is empty"),
        (Launch { cwd: "/no/such".into(), ..bash("") }, "/no/such is not a folder"),
        (Launch { size: Size { cols: 0, rows: 9 }, ..bash("") }, "cannot be 0x9"),
    ] {
        let error = Pane::spawn(launch).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn queries_are_answered_without_a_viewer() {
    let pane = Pane::spawn(bash(r#"stty -echo; printf 'ab\e['; sleep 0.1; printf 6n; read -rd R; echo " ${REPLY:2}""#))
        .unwrap();
    until_shown(&pane, "ab 1;3").await;
}

#[tokio::test]
async fn a_resize_reaches_the_program_and_every_viewer() {
    let pane = ready(bash("report idle; read -r; stty size"), State::Idle).await;
    let viewers = [pane.view(), pane.view()];
    for viewer in &viewers {
        assert_eq!(viewer.next().await.unwrap().repaint, Some(Size::default()));
    }
    let size = Size { cols: 40, rows: 10 };
    viewers[0].fit(size);
    for viewer in &viewers {
        assert_eq!(viewer.next().await.unwrap().repaint, Some(size));
    }
    pane.input(b"\r").await.unwrap();
    for viewer in &viewers {
        let mut shown = Vec::new();
        while let Some(frame) = viewer.next().await {
            shown.extend(frame.bytes);
        }
        assert_eq!(shown, b"\r\n10 40\r\n");
    }
    drop(viewers);
    assert_eq!((pane.viewer_count(), pane.peek().size), (0, Size::default()));
}

#[tokio::test]
async fn closing_hangs_up_and_then_kills() {
    let polite = ready(bash("report blocked; read -r && exit 9; exec sleep 60"), State::Blocked).await;
    assert_eq!(polite.close(LONG).await, Exit { code: None, signal: Some(1) });
    let stubborn = ready(bash("trap '' HUP; report idle; exec sleep 60"), State::Idle).await;
    assert_eq!(stubborn.close(Duration::from_millis(50)).await.signal, Some(9));
}

#[tokio::test]
async fn an_exit_is_seen_although_a_child_keeps_the_terminal() {
    let pane = Pane::spawn(bash("trap '' HUP; cat </dev/tty & echo bye; exit 2")).unwrap();
    assert_eq!(timeout(LONG, pane.exited()).await.unwrap().code, Some(2));
    assert!(pane.peek().screen.contains("bye"));
}

#[test]
fn tmux_shows_a_repaint_as_it_shows_the_original() {
    sealed(|world| {
        let primary = r"seq 60; printf '\e[1;31m中文\e[0;48;2;1;2;3m e\xcc\x81 \e[m\n%0150d\n' 0";
        let alternate = r"printf '\e[?1049h\e[?1h\e[?1002h\e[3;9r\e[5;5H\e[4;38;5;200mfull\e[?25l'";
        let script = format!("{primary}; {alternate}");
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (repaint, size) = runtime.block_on(async {
            let size = Size { cols: 80, rows: 24 };
            let pane = Pane::spawn(Launch { size, ..bash(&script) }).unwrap();
            pane.exited().await;
            (pane.view().next().await.unwrap().bytes, size)
        });
        world.write("repaint", repaint);
        world.write("restore", RESTORE_TERMINAL);

        let tmux = |arguments: &[&str]| crew_testkit::run(world.command("tmux").args(arguments)).success().stdout;
        let modes = "#{alternate_on} #{keypad_cursor_flag} #{mouse_any_flag} #{cursor_flag} #{scroll_region_upper}";
        let observe = |name: &str, script: &str| {
            let (cols, rows) = (size.cols.to_string(), size.rows.to_string());
            let script = format!(r"{script}; printf '\e]2;drawn\a'; sleep 60");
            tmux(&["-u", "new", "-d", "-s", name, "-x", &cols, "-y", &rows, "bash", "-c", &script]);
            let show = |format: &str| tmux(&["display", "-pt", name, format]);
            crew_testkit::wait_until("tmux has drawn", || show("#{pane_title}") == "drawn\n");
            let lines = tmux(&["capture-pane", "-peJS-", "-t", name]);
            (
                show(modes),
                show("#{cursor_x},#{cursor_y}"),
                lines.lines().map(str::trim_end).collect::<Vec<_>>().join("\n"),
            )
        };
        assert_eq!(observe("a", "cat repaint"), observe("b", &script));
        let leave = r"printf '\e[?1049l'";
        assert_eq!(observe("c", &format!("cat repaint; {leave}")), observe("d", &format!("{script}; {leave}")));
        assert_eq!(observe("e", "cat repaint restore").0, observe("f", "true").0);
    });
}
