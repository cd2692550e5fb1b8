//! The keeper: the parent of an agent, which sees to it that nothing of the agent outlives its runner.
//!
//! It holds a job object that kills its members on closing, so however it ends, they end too.

use std::ffi::OsString;
use std::io;

use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};

use super::handles::{Job, Process};
use super::{launch, tree};

/// Runs `program` until it exits or `owner` dies, and returns its exit code. The tree ends with this process.
pub async fn keep(owner: u32, program: &OsString, arguments: &[OsString]) -> io::Result<u8> {
    let owner = Process::open(owner).ok_or_else(|| io::Error::other("its runner is gone"))?;
    // Closing the handle would kill this process too, before it could pass on the exit code.
    std::mem::forget(Job::enter()?);
    std::thread::spawn(move || {
        owner.wait();
        std::process::exit(1);
    });
    // In a console these reach the program as well, and are its to act on.
    let _left_to_the_program = (ctrl_c()?, ctrl_break()?, ctrl_close()?);
    super::console::allow_ctrl_c();
    let status = tokio::process::Command::from(launch::command(program.as_ref(), arguments)?).status().await?;
    let code = status.code().unwrap_or(1);
    // A crash has a code such as 0xC0000005.
    Ok(code.try_into().unwrap_or_else(|_| std::process::exit(code)))
}

/// Ends a keeper that has not been reaped yet, and so its tree.
pub fn dismiss_keeper(keeper: u32) {
    Process::open(keeper).inspect(Process::end);
}

/// The job object has left nothing to sweep.
pub fn sweep_after_keeper(_keeper: u32) {}

/// Ends the processes of a keeper that have lost their parent.
pub fn end_orphans(keeper: u32) {
    tree::orphans(keeper).iter().for_each(Process::end);
}

/// Kills the processes that were started with `variable`, given as `NAME=value`, anywhere or `below` one.
pub fn end_processes_marked(variable: &str, below: Option<u32>) {
    crate::end_marked(
        below,
        || crate::process_table::marked(variable),
        |id| _ = Process::open(id).inspect(Process::end),
    );
}
