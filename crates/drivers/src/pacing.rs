//! Reading an agent while its model streams. Waking up for a few letters costs far more than reading them, so a
//! stream is read once a beat. Whatever may be the reply to a line of crew's is read at once.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::ChildStdout;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::bytes::BytesMut;
use tokio_util::io::StreamReader;

/// Output is a stream once it has trickled for this long, unprompted and with no pause of two beats.
const STREAM_AFTER: Duration = Duration::from_millis(250);
/// Output that fills this is no trickle, and the agent would soon have to wait at a full pipe.
const READ_BYTES: usize = 16 * 1024;

const SHORTEST_BEAT: Duration = Duration::from_millis(50);
/// So that all the runners together wake only so often, however many there are.
const BEAT_PER_JOB: Duration = Duration::from_millis(2);

/// How many jobs are running in all, as the daemon last said.
pub(crate) type Crowd = Arc<AtomicU32>;

struct Pace {
    crowd: Crowd,
    prompted: Arc<Notify>,
    trickles_since: Instant,
}

/// `prompted` is told of each line that goes to the agent.
pub(crate) fn paced(output: ChildStdout, crowd: Crowd, prompted: Arc<Notify>) -> impl AsyncRead + Send + Unpin {
    let pace = Pace { crowd, prompted, trickles_since: Instant::now() };
    let pieces = futures::stream::try_unfold((output, pace), |(mut output, mut pace)| async {
        if pace.trickles_since.elapsed() > STREAM_AFTER {
            output = crew_platform::unwatched(output, pace.rest()).await?;
        }
        let (mut bytes, asked_at) = (BytesMut::with_capacity(READ_BYTES), Instant::now());
        let count = output.read_buf(&mut bytes).await?;
        let was_prompted = pace.prompted.notified().now_or_never().is_some();
        if was_prompted || count >= READ_BYTES || asked_at.elapsed() > 2 * pace.beat() {
            pace.trickles_since = Instant::now();
        }
        io::Result::Ok((count > 0).then_some((bytes, (output, pace))))
    });
    StreamReader::new(pieces.boxed())
}

impl Pace {
    fn beat(&self) -> Duration {
        SHORTEST_BEAT.max(BEAT_PER_JOB * self.crowd.load(Ordering::Relaxed))
    }

    async fn rest(&mut self) {
        // Jobs that began together would otherwise all wake together.
        let rest = self.beat().mul_f32(1.0 - fastrand::f32() / 2.0);
        if tokio::time::timeout(rest, self.prompted.notified()).await.is_ok() {
            self.trickles_since = Instant::now();
        }
    }
}
