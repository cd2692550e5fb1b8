//! JSON lines over any byte stream: the form of both the local and the runner protocol.

use std::io;

use futures::StreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};

/// A task of the greatest size fits, even when every character of it needs an escape.
pub const MAX_REQUEST_BYTES: usize = 8 * 1024 * 1024;
/// Between crew's own processes, where answers travel.
pub const MAX_REPLY_BYTES: usize = 256 * 1024 * 1024;

#[derive(Debug)]
pub struct Reader<R>(FramedRead<R, LinesCodec>);

impl<R: AsyncRead + Unpin> Reader<R> {
    pub fn new(stream: R, max_line_bytes: usize) -> Self {
        Self(FramedRead::new(stream, LinesCodec::new_with_max_length(max_line_bytes)))
    }

    /// The next message, or `None` at the end of the stream. Safe to use in `select!`.
    pub async fn next<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        match self.0.next().await {
            None => Ok(None),
            Some(Ok(line)) => Ok(Some(serde_json::from_str(&line)?)),
            Some(Err(LinesCodecError::Io(error))) => Err(error),
            Some(Err(LinesCodecError::MaxLineLengthExceeded)) => {
                let megabytes = self.0.decoder().max_length() >> 20;
                Err(io::Error::new(io::ErrorKind::InvalidData, format!("a line is over the limit of {megabytes} MB")))
            }
        }
    }
}

pub fn line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

pub async fn send(stream: &mut (impl AsyncWrite + Unpin), message: &impl Serialize) -> io::Result<()> {
    stream.write_all(&line(message)?).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_lines_are_read_to_their_end_and_what_is_read_can_be_sent_on() {
        use futures::FutureExt;
        let sample = concat!(
            r#"{"wait":{"jobs":["job-1"],"all":true,"until":"2027-01-01T00:00:00Z","with_progress":false}}"#,
            "\n\"status\"\r\n",
            r#"{"dispatch":{"request_id":"1","dispatch":{"task":"中","access":"full"},"environment":{"A":"1"}}}"#,
            "\n",
        );
        crew_testkit::fuzz::bytes(1000, &[sample], |bytes| {
            let mut reader = Reader::new(bytes, 200);
            while let Ok(Some(request)) = reader.next::<crate::Request>().now_or_never().unwrap() {
                let sent = line(&request).unwrap();
                assert_eq!(line(&serde_json::from_slice::<crate::Request>(&sent).unwrap()).unwrap(), sent);
            }
        });
    }
}
