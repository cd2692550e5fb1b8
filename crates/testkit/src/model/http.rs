//! As much HTTP/1.1 as the agents' clients use.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, Read, Write},
};

use serde_json::Value;

use super::Request;

/// A whole reply.
#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: vec![("content-type".to_owned(), content_type.to_owned())], body: body.into() }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    pub(super) fn write(&self, request: &Request, out: &mut impl Write) -> io::Result<()> {
        let mut bytes = Vec::new();
        write!(bytes, "HTTP/1.1 {} Scripted\r\n", self.status)?;
        for (name, value) in &self.headers {
            write!(bytes, "{name}: {value}\r\n")?;
        }
        write!(bytes, "content-length: {}\r\n\r\n", self.body.len())?;
        if request.method != "HEAD" {
            bytes.extend(&self.body);
        }
        out.write_all(&bytes)
    }
}

pub(super) fn start_events(out: &mut impl Write) -> io::Result<()> {
    out.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n")
}

/// An empty chunk ends the reply.
pub(super) fn write_chunk(out: &mut impl Write, chunk: &str) -> io::Result<()> {
    out.write_all(format!("{:x}\r\n{chunk}\r\n", chunk.len()).as_bytes())
}

pub(super) fn read_request(input: &mut impl BufRead) -> io::Result<Request> {
    let first = read_line(input)?;
    let mut words = first.split(' ');
    let (method, target) = words.next().zip(words.next()).ok_or(io::ErrorKind::InvalidData)?;
    let mut headers = BTreeMap::new();
    while let Some((name, value)) = read_line(input)?.split_once(':') {
        headers.insert(name.to_ascii_lowercase(), value.trim().to_owned());
    }
    let mut body = Vec::new();
    if let Some(length) = headers.get("content-length") {
        read_exactly(input, length.parse().map_err(io::Error::other)?, &mut body)?;
    } else if headers.contains_key("transfer-encoding") {
        loop {
            let length = usize::from_str_radix(&read_line(input)?, 16).map_err(io::Error::other)?;
            read_exactly(input, length, &mut body)?;
            read_line(input)?;
            if length == 0 {
                break;
            }
        }
    }
    Ok(Request::new(method, target, headers, body))
}

fn read_exactly(input: &mut impl Read, length: usize, body: &mut Vec<u8>) -> io::Result<()> {
    let start = body.len();
    body.resize(start + length, 0);
    input.read_exact(&mut body[start..])
}

fn read_line(input: &mut impl BufRead) -> io::Result<String> {
    input.lines().next().unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
}
