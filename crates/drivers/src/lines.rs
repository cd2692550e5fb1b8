//! An agent's pipes as lines of JSON.

use std::io;
use std::sync::Arc;

use crew_core::text;
use futures::{Sink, SinkExt, Stream, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::Notify;
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead, FramedWrite, LinesCodec};

use crate::pacing::{Crowd, paced};

pub const MAX_LINE_BYTES: usize = 16 * 1024 * 1024;

#[derive(Debug)]
pub(crate) struct Pipes {
    pub(crate) stdin: ChildStdin,
    pub(crate) stdout: ChildStdout,
    pub(crate) crowd: Crowd,
}

impl Pipes {
    /// The pipes as JSON lines. Other output, such as a banner, is passed over. A line over the limit is an error.
    pub(crate) fn into_lines(
        self,
    ) -> (
        impl Sink<String, Error = io::Error> + Send + Unpin + use<>,
        impl Stream<Item = io::Result<String>> + Send + Unpin + use<>,
    ) {
        let prompted = Arc::new(Notify::new());
        let (outgoing, incoming) = json_lines(self.stdin, paced(self.stdout, self.crowd, prompted.clone()));
        let outgoing = outgoing.with(move |line| {
            prompted.notify_one();
            std::future::ready(Ok(line))
        });
        (outgoing, incoming)
    }
}

/// As [`Pipes::into_lines`], for any byte stream.
pub(crate) fn json_lines<W: AsyncWrite + Send + Unpin, R: AsyncRead + Send + Unpin>(
    writer: W,
    reader: R,
) -> (
    impl Sink<String, Error = io::Error> + Send + Unpin + use<W, R>,
    impl Stream<Item = io::Result<String>> + Send + Unpin + use<W, R>,
) {
    let outgoing = SinkExt::<String>::sink_map_err(FramedWrite::new(writer, LinesCodec::new()), io::Error::other);
    let codec = AnyDelimiterCodec::new_with_max_length(b"\n".to_vec(), Vec::new(), MAX_LINE_BYTES);
    let incoming = FramedRead::new(reader, codec).filter_map(|line| {
        std::future::ready(match line {
            Ok(line) => line.trim_ascii_start().starts_with(b"{").then(|| Ok(text::mended_json(&line))),
            Err(AnyDelimiterCodecError::Io(error)) => Some(Err(error)),
            Err(AnyDelimiterCodecError::MaxChunkLengthExceeded) => {
                Some(Err(io::Error::new(io::ErrorKind::FileTooLarge, "sent a protocol line over the limit of 16 MB")))
            }
        })
    });
    (outgoing, incoming)
}
