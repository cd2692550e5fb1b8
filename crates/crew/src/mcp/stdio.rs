//! The server's standard streams. The library passes over a line that it cannot read, which leaves the host waiting
//! for ever, so each line is first mended, or else refused with its cause.

use std::io;

use crew_core::text;
use crew_drivers::MAX_LINE_BYTES;
use rmcp::model::RequestId;
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::io::{StdioWriter, stdio_pipes};
use rmcp::{ErrorData, RoleServer};
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::sync::mpsc;

const BUFFER_BYTES: usize = 64 * 1024;
const TOO_LONG: &str =
    "The request is over the limit of 16 MB, and nothing was done. Put long text in a file, and name that in the task.";

pub(super) struct Stdio {
    library: AsyncRwTransport<RoleServer, DuplexStream, StdioWriter>,
    refusals: mpsc::Receiver<(RequestId, String)>,
}

impl Stdio {
    pub(super) fn open() -> Self {
        let (input, output) = stdio_pipes();
        let (sound, screened) = tokio::io::duplex(BUFFER_BYTES);
        let (refuse, refusals) = mpsc::channel(1);
        tokio::spawn(screen(BufReader::with_capacity(BUFFER_BYTES, input), sound, refuse));
        Self { library: AsyncRwTransport::new(screened, output).with_max_line_length(usize::MAX), refusals }
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: TxJsonRpcMessage<RoleServer>) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.library.send(message)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        loop {
            let (id, cause) = tokio::select! {
                biased;
                Some(refusal) = self.refusals.recv() => refusal,
                message = self.library.receive() => return message,
            };
            // On a task of its own, because this call may be dropped at any await.
            let reply = TxJsonRpcMessage::<RoleServer>::error(ErrorData::invalid_request(cause, None), Some(id));
            tokio::spawn(self.library.send(reply));
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.library.close().await
    }
}

async fn screen(
    mut input: impl AsyncBufRead + Unpin,
    mut sound: DuplexStream,
    refuse: mpsc::Sender<(RequestId, String)>,
) -> io::Result<()> {
    loop {
        let mut piece = next_piece(&mut input).await?;
        let mut cause = TOO_LONG.to_owned();
        if piece.ends_with(b"\n") {
            let line = text::mended_json(&piece);
            let Err(error) = serde_json::from_str::<Value>(line.trim_start_matches('\u{feff}')) else {
                sound.write_all(line.as_bytes()).await?;
                continue;
            };
            cause = format!("The request cannot be read, and nothing was done: {error}.");
        }
        let mut envelope = Envelope::default();
        loop {
            if piece.is_empty() {
                return Ok(());
            }
            envelope.read(&piece);
            if piece.ends_with(b"\n") {
                break;
            }
            piece = next_piece(&mut input).await?;
        }
        if let Some(id) = envelope.request_id() {
            _ = refuse.send((id, cause)).await;
        }
    }
}

/// A whole line, or as much of one as the limit allows. Empty at the end of the input.
async fn next_piece(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut piece = Vec::new();
    input.take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut piece).await?;
    Ok(piece)
}

/// A message with its nested values emptied. Most hosts write the id last, after parameters of any size.
#[derive(Default)]
struct Envelope {
    kept: Vec<u8>,
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Envelope {
    fn read(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let outer_depth = self.depth;
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'"' => self.is_in_string = !self.is_in_string,
                _ if self.is_in_string => self.is_escaped = byte == b'\\',
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            if outer_depth.min(self.depth) <= 1 && self.kept.len() < BUFFER_BYTES {
                self.kept.push(byte);
            }
        }
    }

    fn request_id(&self) -> Option<RequestId> {
        let mut message: Value = serde_json::from_slice(&self.kept).ok()?;
        message.get("method")?;
        serde_json::from_value(message["id"].take()).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_id_of_a_fuzzed_request_is_found_behind_its_parameters() {
        crew_testkit::fuzz::text(1000, &[r#"a "quoted" }], "id": 1, \"#], |text| {
            let request = serde_json::json!({ "method": "m", "params": { "id": 2, text: [text, {}] }, "id": 7 });
            let mut envelope = Envelope::default();
            request.to_string().as_bytes().chunks(7).for_each(|piece| envelope.read(piece));
            assert_eq!(envelope.request_id(), Some(RequestId::Number(7)));
        });
    }
}
