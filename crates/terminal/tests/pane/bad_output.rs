//! Programs and viewers that misbehave.

use crew_terminal::SCROLLBACK;

use super::*;

#[tokio::test]
async fn a_program_that_exits_at_once_leaves_its_words() {
    let pane = ready(bash(r"printf 'bad \xff flag'; exit 3"), State::Exited).await;
    assert_eq!(refusal(&pane, Refusal::Exited).await.to_string(), "Exit code: 3\nbad \u{fffd} flag");
    assert!(pane.input(b"x").await.is_err());
}

#[tokio::test]
async fn a_program_that_never_paints_is_never_ready() {
    let pane = Pane::spawn(Launch { rules: Rules { quiet_ms: 1, ..Rules::default() }, ..bash("read -r") }).unwrap();
    assert_eq!(pane.ready(Duration::from_millis(200)).await.status.state, State::Starting);
    assert_eq!(refusal(&pane, Refusal::NotReady).await.to_string(), "(the screen is blank)");
}

#[tokio::test]
async fn a_flood_holds_up_neither_other_panes_nor_a_stalled_viewers_peers() {
    let flood = ready(bash("report idle; read -r; yes $(printf %090d 0)"), State::Idle).await;
    let (stalled, eager) = (flood.view(), flood.view());
    stalled.next().await.unwrap();
    eager.next().await.unwrap();
    flood.input(b"\r").await.unwrap();
    let mut received = 0;
    while received < 2 << 20 {
        let frame = eager.next().await.unwrap();
        assert_eq!(frame.repaint, None);
        received += frame.bytes.len();
    }
    assert!(stalled.next().await.unwrap().repaint.is_some());
    assert!(flood.scrollback(usize::MAX).lines().count() <= SCROLLBACK + 30);

    let other =
        ready(bash("report idle; read -r; report working; echo heard; report done; read -r"), State::Idle).await;
    assert_eq!(say(&other, "hello").await.output, "hello\nheard");
}

#[tokio::test]
async fn an_endless_string_is_swallowed() {
    let pane = Pane::spawn(bash(r"printf '\e]0;'; head -c 3000000 /dev/zero | tr '\0' x; printf '\aafter'")).unwrap();
    pane.exited().await;
    assert_eq!(pane.peek().screen, "after");
}

#[tokio::test]
async fn a_query_flood_that_is_never_read_does_not_block_the_pane() {
    let script = r"stty raw -echo; yes $'\e[c' | head -n 300000 | tr -d '\n'; report idle; exec sleep 60";
    let pane = ready(bash(script), State::Idle).await;
    refusal(&pane, Refusal::NotReading).await;
    // All the answers would fill the backlog; a person can still type.
    pane.input(&vec![b'x'; 1 << 20]).await.unwrap();
    assert!(matches!(pane.input(&vec![b'x'; 1 << 20]).await, Err(Error::Refused { reason: Refusal::NotReading, .. })));
    pane.close(LONG).await;
}

#[tokio::test]
async fn a_task_that_is_never_read_is_an_error() {
    let pane = ready(bash("stty raw -echo; report idle; exec sleep 60"), State::Idle).await;
    let result = pane.send(Input::Message("x".repeat(500_000)), LONG).await;
    assert!(matches!(result, Err(Error::NotSubmitted(_))), "{result:?}");
}
