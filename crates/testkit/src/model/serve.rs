//! Answering one connection: choosing the step for each request, and playing it.

use std::{
    io::{self, BufReader},
    net::TcpStream,
    thread,
};

use serde_json::json;

use super::{
    Model, Request, Response, Step, http,
    step::{Action, Content, Stream},
    wire::{Reply, Wire},
};

impl Model {
    pub(super) fn serve(&self, mut connection: TcpStream) -> io::Result<()> {
        connection.set_nodelay(true)?;
        let mut input = BufReader::new(connection.try_clone()?);
        loop {
            let request = http::read_request(&mut input)?;
            self.state().requests.push(request.clone());
            let route = self.state().routes.get(&request.path).cloned();
            match (route, Wire::of(&request)) {
                (Some(route), _) => route(&request).write(&request, &mut connection)?,
                (None, Some(wire)) => play(self.step_for(&request), wire, &request, &mut connection)?,
                (None, None) => Response::json(404, &json!({})).write(&request, &mut connection)?,
            }
        }
    }

    fn step_for(&self, request: &Request) -> Step {
        let state = self.state();
        if state.required_key.as_deref().is_some_and(|key| request.api_key() != Some(key)) {
            return Step::error(401, "Authentication Fails, Your api key is invalid");
        }
        match &request.script {
            Some(name) => {
                let step = state.scripts.get(name).and_then(|steps| steps.get(request.step));
                step.cloned().unwrap_or_else(|| Step::text(format!("FINAL-{name}")))
            }
            None if request.asks_for_title() => Step::text(r#"{"title":"Scripted"}"#),
            None => Step::text("FINAL"),
        }
    }
}

fn play(step: Step, wire: Wire, request: &Request, connection: &mut TcpStream) -> io::Result<()> {
    if let Some(gate) = &step.gate {
        gate.pass();
    }
    thread::sleep(step.delay);
    match step.action {
        Action::Decide(decide) => play(decide(request), wire, request, connection),
        Action::Never => io::copy(connection, &mut io::sink()).map(drop),
        Action::Fail { status, message, retry_after } => {
            let body = json!({"type": "error", "error": {"type": error_type(status), "message": message}});
            let mut response = Response::json(status, &body);
            response.headers.extend(retry_after.map(|seconds| ("retry-after".to_owned(), seconds.to_string())));
            response.write(request, connection)
        }
        Action::Send(content) => send(&content, &step.stream, wire, request, connection),
    }
}

fn send(content: &Content, stream: &Stream, wire: Wire, request: &Request, out: &mut TcpStream) -> io::Result<()> {
    let reply = Reply::new(wire, request.model(), content, stream);
    let streamed = request.body["stream"] == true;
    if streamed {
        http::start_events(out)?;
    }
    // Where no stream was asked for, the pace and the faults still apply, with nothing sent on the way.
    let mut emit = |events: String| if streamed { http::write_chunk(out, &events) } else { Ok(()) };
    let halved = stream.cut_short || stream.pause.is_some();
    let pieces = split(&reply.payload(), stream.chunks.max(if halved { 2 } else { 1 }));
    emit(reply.opening())?;
    for (index, piece) in pieces.iter().enumerate() {
        if index > 0 {
            thread::sleep(stream.gap);
        }
        emit(reply.delta(piece))?;
        if index + 1 == pieces.len().div_ceil(2) {
            if let Some(gate) = &stream.pause {
                gate.pass();
            }
            if stream.cut_short {
                return Err(io::ErrorKind::ConnectionAborted.into());
            }
        }
    }
    emit(reply.closing())?;
    emit(String::new())?;
    if streamed { Ok(()) } else { Response::json(200, &reply.whole()).write(request, out) }
}

/// Cuts `text` into at most `count` pieces of equal length. An empty text is one piece.
fn split(text: &str, count: usize) -> Vec<String> {
    let characters: Vec<char> = text.chars().collect();
    if characters.is_empty() {
        return vec![String::new()];
    }
    characters.chunks(characters.len().div_ceil(count)).map(String::from_iter).collect()
}

fn error_type(status: u16) -> &'static str {
    match status {
        400 => "invalid_request_error",
        401 => "authentication_error",
        404 => "not_found_error",
        429 => "rate_limit_error",
        _ => "api_error",
    }
}
