//! The scripted model's choices and faults, seen from a bare socket.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpStream},
};

use crew_testkit::{Gate, Model, Response, Step, Usage};
use serde_json::{Value, json};

/// Sends one request and closes the sending side, so the reply ends with the connection.
fn post(model: &Model, path: &str, key: &str, body: &Value) -> BufReader<TcpStream> {
    let mut stream = TcpStream::connect(model.url().trim_start_matches("http://")).unwrap();
    let body = body.to_string();
    let head = format!("POST {path} HTTP/1.1\r\nAuthorization: Bearer {key}\r\nTransfer-Encoding: chunked");
    write!(stream, "{head}\r\n\r\n{:x}\r\n{body}\r\n0\r\n\r\n", body.len()).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    BufReader::new(stream)
}

fn rest(mut reply: impl Read) -> String {
    let mut text = String::new();
    reply.read_to_string(&mut text).unwrap();
    text
}

fn streamed(model: &Model, prompt: &str) -> BufReader<TcpStream> {
    let body = json!({"model": "m", "stream": true, "messages": [{"role": "user", "content": prompt}]});
    post(model, "/v1/messages?beta=true", "key", &body)
}

fn whole(model: &Model, path: &str, messages: &Value) -> Value {
    let reply = rest(post(model, path, "key", &json!({"model": "m", "messages": messages})));
    serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap()
}

#[test]
fn the_newest_name_and_the_tool_results_after_it_select_the_step() {
    let model = Model::start();
    model.script("b", [Step::text("zero"), Step::repeat_tool_result()]);
    let user = |text| json!({"role": "user", "content": text});
    let result = json!({"role": "tool", "content": "output with @@c"});
    let cases = [
        (json!([user("no name @@ here")]), "FINAL"),
        (json!([user("@@a"), result, user("@@a then @@b.")]), "zero"),
        (json!([user("@@b"), result, user("a reminder")]), "output with @@c"),
        (json!([user("@@b"), result, result]), "FINAL-b"),
    ];
    for (messages, expected) in cases {
        assert_eq!(whole(&model, "/chat/completions", &messages)["choices"][0]["message"]["content"], expected);
    }
    assert_eq!(model.wait_for_requests("b", 3).len(), 3);
    assert!(model.requests()[2].contains("a reminder"));
}

#[test]
fn cached_tokens_count_as_each_format_counts_them() {
    let model = Model::start();
    model.script("a", [Step::text("hi").usage(Usage { input: 7, output: 3, cached: 5 })]);
    let usage = |path| whole(&model, path, &json!([{"role": "user", "content": "@@a"}]))["usage"].take();
    assert_eq!(usage("/v1/messages"), json!({"input_tokens": 7, "cache_read_input_tokens": 5, "output_tokens": 3}));
    assert_eq!(usage("/v1/responses")["input_tokens"], 12);
    assert_eq!(usage("/chat/completions")["prompt_tokens"], 12);
}

#[test]
fn a_retry_gets_the_next_attempt() {
    let model = Model::start();
    model.script("a", [Step::attempts([Step::error(429, "slow down").retry_after(2), Step::text("at last")])]);
    let refusal = rest(streamed(&model, "@@a"));
    assert!(["HTTP/1.1 429", "retry-after: 2\r\n", "slow down"].iter().all(|part| refusal.contains(part)), "{refusal}");
    for _ in 0..2 {
        assert!(rest(streamed(&model, "@@a")).contains("at last"));
    }
}

#[test]
fn gates_hold_the_start_and_the_middle_of_a_reply() {
    let (model, start, middle) = (Model::start(), Gate::new(), Gate::new());
    model.script("a", [Step::text("frontback!").after(&start).pause_midway(&middle)]);
    let mut reply = streamed(&model, "@@a");
    let assert_silent = |reply: &mut BufReader<TcpStream>| {
        reply.get_ref().set_nonblocking(true).unwrap();
        let mut sent = Vec::new();
        assert!(reply.read_to_end(&mut sent).is_err(), "the reply has ended");
        reply.get_ref().set_nonblocking(false).unwrap();
        assert_eq!(String::from_utf8(sent).unwrap().trim(), "");
    };
    start.wait_for_arrivals(1);
    assert_silent(&mut reply);
    start.open();
    assert!((&mut reply).lines().any(|line| line.unwrap().contains("front")));
    middle.wait_for_arrivals(1);
    assert_silent(&mut reply);
    middle.open();
    assert!(rest(reply).contains("back!"));
}

#[test]
fn faults_leave_the_reply_unfinished() {
    let model = Model::start();
    model.script("cut", [Step::text("frontback!").cut_short()]);
    model.script("never", [Step::never()]);
    let cut = rest(streamed(&model, "@@cut"));
    assert!(cut.contains("front") && !cut.contains("back!") && !cut.ends_with("0\r\n\r\n"), "{cut}");
    assert_eq!(rest(streamed(&model, "@@never")), "");
}

#[test]
fn keys_are_checked_and_other_paths_are_routed() {
    let model = Model::start();
    model.require_key("right");
    model.route("/v1/images", |request| Response::json(201, &request.body));
    let status = |path, key| rest(post(&model, path, key, &json!({})))[9..12].to_owned();
    let statuses = [("/v1/messages", "wrong"), ("/v1/messages", "right"), ("/v1/images", "right"), ("/else", "right")];
    assert_eq!(statuses.map(|(path, key)| status(path, key)), ["401", "200", "201", "404"]);
}
