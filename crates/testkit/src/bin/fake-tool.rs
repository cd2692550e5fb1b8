//! What tests would ask of a Unix shell, on every system. The first argument says what to do;
//! arguments that it does not know are printed as JSON.

#![expect(clippy::print_stdout, reason = "it is a command")]

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, io, thread};

use crew_testkit::wait_until;

fn main() -> io::Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["write", file, text] => fs_err::write(file, text)?,
        // A lock shows on every system whether its holder lives.
        ["hold", file] => {
            let file = fs_err::File::create(file)?.into_file();
            file.lock()?;
            thread::sleep(Duration::from_mins(3));
        }
        // Leaves itself running with these arguments, as an orphan without the job's credential.
        ["leave", rest @ ..] => {
            let mut orphan = Command::new(env::current_exe()?);
            orphan.args(rest).env_remove("DSH_CREW_PASS");
            #[cfg(windows)]
            close_output();
            orphan.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        }
        ["after", signal, output, program, rest @ ..] => {
            wait_until("the signal", || Path::new(signal).exists());
            fs_err::write(output, Command::new(program).args(rest).output()?.stdout)?;
        }
        ["shout"] => {
            println!("ready");
            for line in io::stdin().lines() {
                println!("{}", line?.to_uppercase());
            }
        }
        words => println!("{}", serde_json::json!(words)),
    }
    Ok(())
}

/// A child would inherit these pipes beside its own streams, and their reader would wait for it.
#[cfg(windows)]
#[expect(unsafe_code, reason = "the standard library never closes its streams")]
fn close_output() {
    use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
    // SAFETY: nothing is printed afterwards.
    drop(
        [io::stdout().as_raw_handle(), io::stderr().as_raw_handle()]
            .map(|pipe| unsafe { OwnedHandle::from_raw_handle(pipe) }),
    );
}
