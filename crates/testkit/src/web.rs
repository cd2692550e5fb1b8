//! A bare client of the dashboard's server.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};
use tungstenite::{ClientRequestBuilder, Message, WebSocket};

use crate::Crew;

const PATIENCE: Duration = Duration::from_mins(1);

pub struct Web {
    /// As in `127.0.0.1:4242`.
    pub address: String,
    pub token: String,
}

pub struct HttpReply {
    pub status: u16,
    /// The status line and the headers.
    pub head: String,
    pub body: String,
}

pub struct WebLink(WebSocket<TcpStream>);

impl Crew<'_> {
    /// `crew web`, logged in.
    #[track_caller]
    pub fn web(&self) -> Web {
        Web::log_in(&self.json(&["web", "--no-open"]))
    }
}

impl Web {
    /// With what `crew web --json` has printed.
    #[track_caller]
    pub fn log_in(login: &Value) -> Self {
        let address = login["address"].as_str().unwrap_or_else(|| panic!("expected a login, and got {login}"));
        let mut web = Self { address: address.to_owned(), token: String::new() };
        let reply = web.post("/api/login", &json!({ "code": login["code"] })).json();
        reply["token"].as_str().unwrap_or_else(|| panic!("no token in {reply}")).clone_into(&mut web.token);
        web
    }

    /// Sends exactly these headers, and the own address as the Host unless they name one.
    pub fn request(&self, method_and_path: &str, headers: &[&str], body: &str) -> HttpReply {
        let host = format!("Host: {}", self.address);
        let host = (!headers.iter().any(|header| header.starts_with("Host:"))).then_some(host.as_str());
        let length = format!("Content-Length: {}", body.len());
        let headers: Vec<_> =
            headers.iter().copied().chain(host).chain([length.as_str(), "Connection: close"]).collect();
        let (mut stream, mut reply) = (self.connect(), String::new());
        // A refusal may come before the body has been read.
        _ = write!(stream, "{method_and_path} HTTP/1.1\r\n{}\r\n\r\n{body}", headers.join("\r\n"));
        _ = stream.read_to_string(&mut reply);
        let (head, body) = reply.split_once("\r\n\r\n").expect("an HTTP reply");
        HttpReply { status: head[9..12].parse().expect("a status"), head: head.to_owned(), body: body.to_owned() }
    }

    pub fn post(&self, path: &str, body: &Value) -> HttpReply {
        let headers = [&format!("Authorization: Bearer {}", self.token), "Content-Type: application/json"];
        self.request(&format!("POST {path}"), &headers, &body.to_string())
    }

    /// The result, or the refusal.
    pub fn call(&self, call: &Value) -> Value {
        self.post("/api/call", call).json()
    }

    /// Opens a WebSocket as a page would, or gives the status that refused it.
    pub fn open(&self, path: &str, origin: &str) -> Result<WebLink, u16> {
        let request = ClientRequestBuilder::new(format!("ws://{}{path}", self.address).parse().expect("a URL"))
            .with_header("Origin", origin)
            .with_sub_protocol("crew")
            .with_sub_protocol(format!("bearer.{}", self.token));
        match tungstenite::client(request, self.connect()) {
            Ok((socket, _)) => Ok(WebLink(socket)),
            Err(tungstenite::HandshakeError::Failure(tungstenite::Error::Http(reply))) => Err(reply.status().as_u16()),
            Err(error) => panic!("the handshake failed: {error}"),
        }
    }

    pub fn link(&self, path: &str) -> WebLink {
        self.open(path, &format!("http://{}", self.address)).expect("the socket is accepted")
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).expect("the server listens");
        stream.set_read_timeout(Some(PATIENCE)).and(stream.set_nodelay(true)).expect("the socket takes options");
        stream
    }
}

impl HttpReply {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("expected JSON:\n{}\n{}", self.head, self.body))
    }
}

impl WebLink {
    pub fn send(&mut self, message: &Value) {
        self.0.send(Message::text(message.to_string())).expect("the socket is open");
    }

    /// The first message to meet the condition. `None` when the socket closes first.
    pub fn wait_for(&mut self, mut condition: impl FnMut(&Value) -> bool) -> Option<Value> {
        let deadline = std::time::Instant::now() + PATIENCE;
        loop {
            assert!(std::time::Instant::now() < deadline, "the message did not come");
            let Ok(Message::Text(text)) = self.0.read() else { return None };
            if let Some(message) = Some(serde_json::from_str(&text).expect("JSON")).filter(&mut condition) {
                return Some(message);
            }
        }
    }
}
