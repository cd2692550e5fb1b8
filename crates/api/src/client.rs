//! Calling the daemon: starting it when needed, and carrying on through its death or its upgrade.

use std::io;
use std::time::Duration;

use crew_core::{Environment, Refusal};
use crew_platform::Stream;

use serde::de::DeserializeOwned;
use tokio::io::{ReadHalf, WriteHalf};

use crate::images::ImageRequest;
use crate::proof::{self, Proof};
use crate::wire::{self, Reader};
use crate::{Build, Call, Error, Home, Notice, Origin, Reply, Request};

/// How many connections in a row may fail before a call gives up.
const TRIES: u32 = 12;

#[derive(Clone, Debug)]
pub struct Client {
    pub home: Home,
    pub origin: Origin,
    pub build: Build,
    /// What the work that this client asks for runs in.
    pub environment: Environment,
}

pub struct Replies {
    reader: Reader<ReadHalf<Stream>>,
    home: Home,
    build: Build,
    _proof: Option<Proof>,
}

impl Replies {
    /// `None` when the daemon has gone, or is about to give way. Safe to use in `select!`.
    pub async fn next(&mut self) -> Option<Reply> {
        match self.reader.next().await.ok()?? {
            Reply::Outdated => self.build.enrol(&self.home).err().map(|error| Reply::Err(error.into())),
            reply => Some(reply),
        }
    }
}

impl Client {
    /// A client for the command line. A tool server changes `origin` to say that it is one.
    pub fn new() -> Result<Self, Error> {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let sessions = ["DSH_SESSION_ID", "CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID", "GROK_SESSION_ID"];
        let origin = Origin {
            by_person: true,
            source: "cli".to_owned(),
            session: None,
            // Most commands work without it. One that needs it says that the folder does not exist.
            folder: std::env::current_dir().ok().filter(|folder| folder.to_str().is_some()).unwrap_or_default(),
            credential: variable(crew_core::CREDENTIAL_VARIABLE),
            vendor_sessions: sessions.into_iter().filter_map(variable).collect(),
            ..Origin::default()
        };
        let variables =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let environment = variables.collect::<Environment>().with_file_mask(crew_platform::file_mask());
        Ok(Self { home: Home::find()?, origin, build: Build::own()?, environment })
    }

    pub async fn call<T: DeserializeOwned>(&self, request: Request) -> Result<T, Error> {
        self.call_with(request, drop).await
    }

    pub async fn call_with<T: DeserializeOwned>(
        &self,
        mut request: Request,
        mut notice: impl FnMut(Notice),
    ) -> Result<T, Error> {
        let mut failures = 0;
        loop {
            let stream = self.connect().await?;
            let began = std::time::Instant::now();
            let cause = match self.exchange(stream, &mut request, &mut notice).await {
                Ok(outcome) => return Ok(serde_json::from_value(outcome?)?),
                Err(cause) => cause,
            };
            // Only these two requests would do more if they were repeated.
            if matches!(request, Request::Image { request: ImageRequest::Generate(_), .. })
                && cause.kind() != io::ErrorKind::Interrupted
            {
                return Err(Error::broken("The daemon went away. If the file is not there, try again."));
            }
            if matches!(request, Request::Message { .. }) && cause.kind() != io::ErrorKind::Interrupted {
                return Err(Error::broken("The daemon went away. `crew logs` shows whether the message arrived."));
            }
            failures = if began.elapsed() > Duration::from_secs(1) { 1 } else { failures + 1 };
            if failures == TRIES {
                return Err(Error::Broken(format!(
                    "cannot talk to the daemon: {cause}. See {}.",
                    self.home.log_file().display()
                )));
            }
            tokio::time::sleep(Duration::from_millis(1 << failures.min(8))).await;
        }
    }

    /// Makes the call only if a daemon is running.
    pub async fn call_if_running<T: DeserializeOwned>(&self, mut request: Request) -> Result<Option<T>, Error> {
        let Ok(stream) = self.connect_once().await else { return Ok(None) };
        match self.exchange(stream, &mut request, &mut drop).await {
            Ok(outcome) => Ok(Some(serde_json::from_value(outcome?)?)),
            Err(_) => Ok(None),
        }
    }

    /// Makes a call whose replies are read one at a time, and which is not made again if the daemon goes away.
    pub async fn follow(&self, request: Request) -> Result<(Replies, WriteHalf<Stream>), Error> {
        let (reader, mut writer) = tokio::io::split(self.connect().await?);
        let (call, proof) = self.build_call(&request).await;
        // A daemon that has just gone shows as the end of the replies.
        _ = wire::send(&mut writer, &call).await;
        let reader = Reader::new(reader, wire::MAX_REPLY_BYTES);
        Ok((Replies { reader, home: self.home.clone(), build: self.build.clone(), _proof: proof }, writer))
    }

    /// The proof has to be kept until the daemon has read the call.
    async fn build_call<'a>(&self, request: &'a Request) -> (Call<&'a Request>, Option<Proof>) {
        let mut origin = self.origin.clone();
        // A job's credential takes precedence over a proof.
        let proof = if origin.credential.is_none() { Proof::create(&self.home).await.ok() } else { None };
        if let Some(proof) = &proof {
            proof.attach_to(&mut origin);
        }
        (Call { build: self.build.clone(), origin, request }, proof)
    }

    async fn exchange(
        &self,
        mut stream: Stream,
        request: &mut Request,
        notice: &mut impl FnMut(Notice),
    ) -> io::Result<Result<serde_json::Value, Error>> {
        let (call, _proof) = self.build_call(request).await;
        let call = wire::line(&call)?;
        if call.len() > wire::MAX_REQUEST_BYTES {
            return Ok(Err(Error::invalid("The request is over the limit of 8 MB.")));
        }
        tokio::io::AsyncWriteExt::write_all(&mut stream, &call).await?;
        let mut replies = Reader::new(stream, wire::MAX_REPLY_BYTES);
        loop {
            match replies.next().await?.ok_or(io::ErrorKind::UnexpectedEof)? {
                Reply::Ok(value) => return Ok(Ok(value)),
                Reply::Err(error) => return Ok(Err(error)),
                Reply::Outdated => {
                    self.build.enrol(&self.home)?;
                    return Err(io::Error::new(io::ErrorKind::Interrupted, "it is older, and does not hand over"));
                }
                Reply::Notice(news) => {
                    // If the call has to be made again, it goes on from here.
                    if let (Request::Events { after, .. }, Notice::Events(events)) = (&mut *request, &news) {
                        *after = events.last().map_or(*after, |event| event.seq);
                    }
                    notice(news);
                }
            }
        }
    }

    /// Tries the private socket, then the public one.
    async fn connect_once(&self) -> io::Result<Stream> {
        match crew_platform::connect(&self.home.socket()).await {
            Err(error)
                if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied)
                    && self.home.public_directory().exists() =>
            {
                crew_platform::connect(&self.home.public_socket()).await
            }
            result => result,
        }
    }

    pub(crate) async fn connect(&self) -> Result<Stream, Error> {
        let mut tries = 0;
        loop {
            let error = match self.connect_once().await {
                Ok(stream) => return Ok(stream),
                Err(error) => error,
            };
            tries += 1;
            if tries == TRIES || error.kind() == io::ErrorKind::PermissionDenied {
                let socket = self.home.socket();
                return Err(Refusal::unavailable(format!(
                    "cannot reach {}: {error}.\nhint: a sandboxed process cannot start the daemon. In a worker, try \
                     again. In a host's sandbox, use crew's MCP tools, which run outside it",
                    socket.display()
                ))
                .into());
            }
            // A daemon that a worker or a pane started would die with it. Its runner is starting one already.
            if error.kind() == io::ErrorKind::WouldBlock
                || self.is_below_runner().await
                || proof::is_sandboxed(&self.home).await
            {
                tokio::time::sleep(Duration::from_millis(1 << tries)).await;
            } else {
                crate::start_daemon(&self.home, &self.build).await?;
            }
        }
    }

    async fn is_below_runner(&self) -> bool {
        for process in crew_platform::lineage(std::process::id()).unwrap_or_default() {
            for folder in [self.home.runners(), self.home.panes()] {
                if crew_platform::connect(&folder.join(process.to_string())).await.is_ok() {
                    return true;
                }
            }
        }
        self.origin.credential.is_some()
    }
}
