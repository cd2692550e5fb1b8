//! The runners' way into DSH Web. The plugin runs this as a child, and it passes lines between the plugin's pipes and
//! a socket that serves runners alone. A worker can reach the socket from its sandbox, and Node cannot tell who connects.
//!
//! On the pipes, each line starts with the number of a connection, and a number alone ends that connection.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use crew_api::hubs::Hubs;
use crew_api::{Error, Home, wire};
use crew_core::CREDENTIAL_VARIABLE;
use crew_platform::{Listener, Stream};
use futures::StreamExt;
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio_util::codec::{FramedRead, LinesCodec};

/// The hidden command under which `crew` is a gate.
pub const COMMAND: &str = "hub-gate";

/// Lines that wait for one reader.
const QUEUE: usize = 1024;
/// How long after its connection a runner that was killed is gone for certain.
const DYING: Duration = Duration::from_secs(1);

struct Gate {
    home: Home,
    to_plugin: mpsc::Sender<String>,
    to_runners: RefCell<HashMap<u64, mpsc::Sender<String>>>,
}

/// Serves the DSH Web with this process id, until it closes standard input.
pub async fn serve(home: Home, dsh: u32) -> Result<(), Error> {
    let hubs = Hubs::create(&home)?;
    let _lock = hubs.lock(dsh)?;
    let listener = Listener::bind(&hubs.socket(dsh))?;
    let (to_plugin, mut queue) = mpsc::channel(QUEUE);
    _ = to_plugin.try_send("open\n".to_owned());
    let gate = Rc::new(Gate { home, to_plugin, to_runners: RefCell::default() });
    let write = async {
        let (mut output, mut lines) = (tokio::io::stdout(), Vec::new());
        while queue.recv_many(&mut lines, QUEUE).await > 0 {
            output.write_all(std::mem::take(&mut lines).concat().as_bytes()).await?;
            output.flush().await?;
        }
        io::Result::Ok(())
    };
    tokio::select! {
        () = gate.hear_plugin() => {}
        () = gate.admit_runners(&listener) => {}
        _ = write => {}
    }
    Ok(())
}

fn lines<R: AsyncRead>(reader: R) -> FramedRead<R, LinesCodec> {
    FramedRead::new(reader, LinesCodec::new_with_max_length(wire::MAX_REPLY_BYTES))
}

impl Gate {
    async fn hear_plugin(&self) {
        let mut input = lines(tokio::io::stdin());
        while let Some(Ok(line)) = input.next().await {
            let (number, message) = line.split_once(' ').unwrap_or((&line, ""));
            let Ok(number) = number.parse() else { continue };
            let runner = self.to_runners.borrow().get(&number).cloned();
            if message.is_empty() {
                self.to_runners.borrow_mut().remove(&number);
            } else if let Some(runner) = runner {
                _ = runner.send(format!("{message}\n")).await;
            }
        }
    }

    async fn admit_runners(self: &Rc<Self>, listener: &Listener) {
        for number in 1..u64::MAX {
            let (stream, pid) = listener.admit(|pid| pid.filter(|pid| self.is_runner(*pid)), drop).await;
            tokio::task::spawn_local(self.clone().carry(number, stream, pid));
        }
    }

    /// A worker cannot put a socket into the runners' folder.
    fn is_runner(&self, pid: u32) -> bool {
        self.home.runners().join(pid.to_string()).exists() && crew_platform::lineage(pid).is_some()
    }

    /// One turn. The runner's first line is the job's credential.
    async fn carry(self: Rc<Self>, number: u64, stream: Stream, runner: u32) {
        let (reader, mut writer) = tokio::io::split(stream);
        let mut reader = lines(reader);
        let Some(Ok(credential)) = reader.next().await else { return };
        let (sender, mut queue) = mpsc::channel(QUEUE);
        self.to_runners.borrow_mut().insert(number, sender);
        let read = async {
            while let Some(Ok(line)) = reader.next().await {
                _ = self.to_plugin.send(format!("{number} {line}\n")).await;
            }
        };
        let write = async {
            while let Some(line) = queue.recv().await
                && writer.write_all(line.as_bytes()).await.is_ok()
            {}
        };
        tokio::select! {
            () = read => {}
            () = write => {}
        }
        self.to_runners.borrow_mut().remove(&number);
        drop((reader, writer, queue));
        _ = self.to_plugin.send(format!("{number}\n")).await;

        // The plugin ends the turn. What has escaped from DSH's hands is the runner's to end, if it still can.
        tokio::time::sleep(DYING).await;
        if !credential.is_empty() && !self.is_runner(runner) {
            crew_platform::end_processes_marked(&format!("{CREDENTIAL_VARIABLE}={credential}"), None);
        }
    }
}
