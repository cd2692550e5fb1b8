//! Tasks and keys, against programs that act like agents.

use std::sync::Arc;

use crew_terminal::{Outcome, Signal};

use super::*;

/// Takes a line as a task and runs `turn` on it.
async fn agent(turn: &str) -> Pane {
    ready(bash(&format!("report idle; while read -r task; do report working; {turn}; done")), State::Idle).await
}

#[tokio::test]
async fn a_silent_pause_does_not_end_a_reported_turn() {
    let mut launch = bash("echo old; report idle; read -r; report working; sleep 1; echo new; report done; read -r");
    launch.rules.quiet_ms = 50;
    let reply = say(&ready(launch, State::Idle).await, "task").await;
    assert_eq!((reply.outcome, reply.exact, reply.output.as_str()), (Outcome::Done, false, "task\nnew"));
    assert_eq!(reply.snapshot.status.signal, Signal::Osc7501);
}

#[tokio::test]
async fn a_plain_shell_is_judged_by_its_quiet_screen() {
    let pane = shell().await;
    let reply = say(&pane, "echo one\necho $((6 * 7))").await;
    assert_eq!(reply.snapshot.status.signal, Signal::Quiet);
    until_shown(&pane, "one\n").await;
    until_shown(&pane, "42\n>").await;
}

#[tokio::test]
async fn an_answer_that_follows_the_turns_end_is_awaited() {
    let mut launch = bash("report idle; read -r; report working; report done; echo ended; read -r");
    launch.rules.hooks = serde_json::from_str(r#"[{"answer": "last_assistant_message"}]"#).unwrap();
    let pane = ready(launch, State::Idle).await;
    let hook = async {
        until_shown(&pane, "ended").await;
        sleep(Duration::from_millis(200)).await;
        assert!(matches!(pane.hook("{"), Err(Error::Hook(_))));
        pane.hook(r#"{"hook_event_name": "Stop", "last_assistant_message": "**exact**"}"#).unwrap();
    };
    let (reply, ()) = tokio::join!(say(&pane, "task"), hook);
    assert_eq!((reply.exact, reply.output.as_str()), (true, "**exact**"));
}

#[tokio::test]
async fn a_dialog_refuses_a_task_and_takes_an_answer() {
    let dialog = r"stty raw -echo; printf 'Trust?\r\n❯ No, exit\r\n  Yes\r\n'; report blocked";
    let script = format!("{dialog}; head -c 5 | od -An -tx1; report idle; read -r");
    let pane = ready(bash(&script), State::Blocked).await;
    let snapshot = refusal(&pane, Refusal::Blocked).await;
    assert_eq!(snapshot.to_string(), "Enter would choose: No, exit\nTrust?\n❯ No, exit\n  Yes");
    pane.interrupt().await.unwrap();

    assert_eq!(press(&pane, &["Down"]).await.outcome, Outcome::Blocked);
    assert_eq!(say(&pane, "y").await.outcome, Outcome::Blocked);
    say(&pane, "").await;
    // Neither the task nor the interrupt wrote a byte.
    until_shown(&pane, " 1b 5b 42 79 0d").await;
}

#[tokio::test]
async fn a_dialog_that_opens_after_the_paste_gets_no_enter() {
    let pane = ready(
        bash("stty raw -echo; report idle; head -c 4 >/dev/null; report blocked; echo asks; head -c 1; read -r"),
        State::Idle,
    )
    .await;
    let result = pane.send(Input::Message("task".into()), LONG).await;
    assert!(matches!(result, Err(Error::NotSubmitted(_))), "{result:?}");
    pane.input(b"!").await.unwrap();
    until_shown(&pane, "!").await;
}

#[tokio::test]
async fn a_line_based_question_takes_one_character() {
    let launch = Launch { rules: Rules::default(), ..bash(r#"read -rp 'Remove? [y/N] '; echo "got $REPLY""#) };
    let pane = ready(launch, State::Blocked).await;
    refusal(&pane, Refusal::Blocked).await;
    say(&pane, "y").await;
    until_shown(&pane, "got y").await;
}

#[tokio::test]
async fn a_swallowed_enter_is_repeated_once() {
    let swallowing = |count: u8| {
        let reads = format!("head -c 4; head -c {} >/dev/null", count + 1);
        ready(bash(&format!("stty raw -echo; report idle; {reads}; report working; report done; read -r")), State::Idle)
    };
    let (once, always) = tokio::join!(swallowing(1), swallowing(2));
    let (reply, error) = tokio::join!(say(&once, "task"), always.send(Input::Message("task".into()), LONG));
    assert_eq!(reply.outcome, Outcome::Done);
    assert!(matches!(error, Err(Error::NotSubmitted(_))), "{error:?}");
}

#[tokio::test]
async fn a_timeout_leaves_the_turn_running_until_it_is_interrupted() {
    let pane = agent("trap 'report idle' INT; (echo thinking; exec sleep 60)").await;
    let reply = pane.send(Input::Message("task".into()), Duration::from_millis(300)).await.unwrap();
    assert_eq!((reply.outcome, reply.snapshot.status.state), (Outcome::TimedOut, State::Working));
    let second = pane.send(Input::Message("another".into()), Duration::ZERO).await;
    assert!(matches!(second, Err(Error::Refused { reason: Refusal::Busy, .. })), "{second:?}");
    until_shown(&pane, "thinking").await;
    pane.interrupt().await.unwrap();
    assert_eq!(pane.status_change(&reply.snapshot.status).await.state, State::Idle);
}

#[tokio::test]
async fn concurrent_tasks_take_turns() {
    let pane = Arc::new(agent(r#"sleep 0.1; echo "did $task"; report done"#).await);
    let sends = ["one", "two", "3"].map(|task| {
        let pane = Arc::clone(&pane);
        (task, tokio::spawn(async move { say(&pane, task).await }))
    });
    for (task, send) in sends {
        assert_eq!(send.await.unwrap().output, format!("{task}\ndid {task}"));
    }
}

#[tokio::test]
async fn failures_and_exits_are_told_apart() {
    let pane = agent("[ $task = quit ] && exit 1; report error:msg=b29wcw==; report idle").await;
    let reply = say(&pane, "fail").await;
    assert_eq!((reply.outcome, reply.snapshot.status.detail.as_deref()), (Outcome::Failed, Some("oops")));
    let long = pane.send(Input::Message("x".repeat(5000)), Duration::MAX).await;
    assert!(matches!(long, Err(Error::LineTooLong(_))), "{long:?}");
    assert_eq!(say(&pane, "quit").await.outcome, Outcome::Exited);
}

async fn shell() -> Pane {
    ready(Launch { rules: Rules::default(), ..bash("PS1='> ' exec bash --norc") }, State::Idle).await
}

#[tokio::test]
async fn a_half_typed_line_refuses_a_task_without_a_draft_rule() {
    let pane = agent(r#"echo "did <$task>"; report done"#).await;
    pane.input(b"rm keep ").await.unwrap();
    refusal(&pane, Refusal::Draft).await;
    press(&pane, &["Ctrl-U", "x"]).await;
    refusal(&pane, Refusal::Draft).await;
    pane.input(b"\x15").await.unwrap();
    // Nor is a task that ends in a question mark taken for a dialog.
    assert!(say(&pane, "why?").await.output.contains("did <why?>"));
}

#[tokio::test]
async fn several_lines_need_bracketed_paste() {
    let pane = agent("report done").await;
    let result = pane.send(Input::Message("rm -i file\nyes".into()), LONG).await;
    assert!(matches!(result, Err(Error::SeveralLines)), "{result:?}");
    say(&pane, "one line\n").await;
    assert_eq!(pane.peek().screen, "one line");
}

#[tokio::test]
async fn a_question_at_the_cursor_refuses_a_task() {
    let launch = Launch { rules: Rules::default(), ..bash(r#"read -rp "remove regular empty file 'g'? ""#) };
    refusal(&ready(launch, State::Blocked).await, Refusal::Blocked).await;
}

#[tokio::test]
async fn a_persons_interrupt_keys_mark_the_turn() {
    let pane = agent("trap : INT; (echo thinking; exec $task); report done").await;
    let person = async {
        until_shown(&pane, "thinking").await;
        pane.input(b"\x03").await.unwrap();
    };
    let (reply, ()) = tokio::join!(say(&pane, "sleep 60"), person);
    assert_eq!(reply.outcome, Outcome::Interrupted);
    assert_eq!(say(&pane, "true").await.outcome, Outcome::Done);
}

#[tokio::test]
async fn a_dialog_is_told_from_one_that_follows_at_once() {
    let again = r"printf '\e]7501;state=working\asecond\n\e]7501;state=blocked\a'";
    let pane = agent(&format!("echo first; report blocked; read -r; {again}; read -r")).await;
    let first = say(&pane, "task").await;
    pane.input(b"\r").await.unwrap();
    until(&pane, |now| now.screen.contains("second") && now.status == first.snapshot.status).await;
    timeout(LONG, pane.dialog_closed(&first)).await.unwrap();
}

#[tokio::test]
async fn a_childs_report_ends_with_its_time_in_the_foreground() {
    let pane = shell().await;
    pane.input(b"sh -c 'printf \"\\033]7501;state=working\\007\"; read line'\r").await.unwrap();
    until(&pane, |now| now.status.signal == Signal::Osc7501).await;
    pane.input(b"\r").await.unwrap();
    assert_eq!(say(&pane, "echo $((6 * 7))").await.snapshot.status.signal, Signal::Quiet);
    until_shown(&pane, "42").await;
}

#[tokio::test]
async fn a_stray_report_is_dropped_when_a_task_goes_unreported() {
    let pane = shell().await;
    pane.input(b"printf '\\e]7501;state=done\\a'\r").await.unwrap();
    until(&pane, |now| now.status.signal == Signal::Osc7501).await;
    let reply = say(&pane, "echo $((6 * 7))").await;
    assert_eq!((reply.outcome, reply.snapshot.status.signal), (Outcome::Done, Signal::Quiet));
}
