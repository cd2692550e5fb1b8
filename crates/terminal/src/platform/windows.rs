//! ConPTY. Its pipes block, so a thread serves each and passes the bytes through a bounded buffer.

use std::io::{self, Read, Write};
use std::thread;

use portable_pty::{ChildKiller, CommandBuilder, MasterPty, PtySize, native_pty_system};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::{Exit, Launch, Size};

const BUFFER: usize = 16 << 10;

pub(crate) type Reader = DuplexStream;

pub(crate) struct Writer {
    pub(crate) input: DuplexStream,
    console: Option<Box<dyn MasterPty + Send>>,
}

pub(crate) struct Child {
    id: Option<u32>,
    killer: Box<dyn ChildKiller + Send + Sync>,
    exit: watch::Receiver<Exit>,
}

pub(crate) fn spawn(program: &str, arguments: &[String], launch: &Launch) -> io::Result<(Reader, Writer, Child)> {
    // The builder's own search would take npm's shell script `claude` before the `claude.cmd` beside it.
    let path = launch.env.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH")).map(|(_, value)| value);
    let mut command = CommandBuilder::new(which::which_in(program, path, &launch.cwd).map_err(io::Error::other)?);
    command.args(arguments);
    command.cwd(&launch.cwd);
    command.env_clear();
    launch.env.iter().for_each(|(name, value)| command.env(name, value));

    let pair = native_pty_system().openpty(console_size(launch.size)).map_err(io::Error::other)?;
    let reader = forward_output(pair.master.try_clone_reader().map_err(io::Error::other)?)?;
    let input = forward_input(pair.master.take_writer().map_err(io::Error::other)?)?;
    let mut process = pair.slave.spawn_command(command).map_err(io::Error::other)?;

    let (exited, exit) = watch::channel(Exit::default());
    let child = Child { id: process.process_id(), killer: process.clone_killer(), exit };
    thread::Builder::new().spawn(move || {
        let code = process.wait().ok().map(|status| status.exit_code().cast_signed());
        exited.send_replace(Exit { code, signal: None });
    })?;
    Ok((reader, Writer { input, console: Some(pair.master) }, child))
}

fn forward_output(mut output: Box<dyn Read + Send>) -> io::Result<DuplexStream> {
    let ((ours, mut theirs), runtime) = (duplex(BUFFER), Handle::current());
    thread::Builder::new().spawn(move || {
        let mut buffer = vec![0; BUFFER];
        // Reading goes on when nobody listens, because the console cannot close until its output is taken.
        while let Ok(count @ 1..) = output.read(&mut buffer) {
            _ = runtime.block_on(theirs.write_all(&buffer[..count]));
        }
    })?;
    Ok(ours)
}

fn forward_input(mut input: Box<dyn Write + Send>) -> io::Result<DuplexStream> {
    let ((ours, mut theirs), runtime) = (duplex(BUFFER), Handle::current());
    thread::Builder::new().spawn(move || {
        let mut buffer = vec![0; BUFFER];
        while let Ok(count @ 1..) = runtime.block_on(theirs.read(&mut buffer))
            && input.write_all(&buffer[..count]).is_ok()
        {}
    })?;
    Ok(ours)
}

fn console_size(size: Size) -> PtySize {
    PtySize { rows: size.rows, cols: size.cols, ..PtySize::default() }
}

impl Writer {
    pub(crate) fn resize(&self, size: Size) -> io::Result<()> {
        self.console.iter().try_for_each(|console| console.resize(console_size(size)).map_err(io::Error::other))
    }

    #[expect(clippy::unused_self, reason = "a console does not tell whether its program reads lines or keys")]
    pub(crate) fn line_limit(&self) -> Option<usize> {
        None
    }

    #[expect(clippy::unused_self, reason = "a console has no foreground process group")]
    pub(crate) fn foreground(&self) -> Option<i32> {
        None
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        // Closing a console waits for its programs.
        let console = self.console.take();
        _ = thread::Builder::new().spawn(move || drop(console));
    }
}

impl Child {
    pub(crate) fn id(&self) -> Option<u32> {
        self.id
    }

    pub(crate) async fn wait(&mut self) -> Exit {
        _ = self.exit.changed().await;
        self.exit.borrow().clone()
    }

    pub(crate) fn kill(&mut self) {
        // This fails only for a program that has ended already.
        _ = self.killer.kill();
    }
}
