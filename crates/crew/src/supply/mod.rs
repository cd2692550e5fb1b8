//! Dispatching a job that needs something which only the caller's side can get: DSH, ECC, or the caller's own history.

mod dsh;
mod history;

use crew_api::{Client, Error, blocking};
use crew_core::fork::CALLER;
use crew_core::{Dispatch, Job, Refusal};

use crew_library::{ECC, Library, Programs};

pub(crate) use self::dsh::install as install_dsh;

/// The daemon names what it lacks, and the request is made again with it.
pub(crate) async fn dispatch(client: &Client, request_id: &str, mut request: Dispatch) -> Result<Job, Error> {
    let mut has_fetched = false;
    loop {
        let outcome = client.dispatch(request_id, request.clone()).await;
        let Err(Error::Refused(refusal)) = &outcome else { return outcome };
        match refusal.missing.as_deref() {
            Some(ECC) if !has_fetched => {
                fetch_ecc(client).await?;
                has_fetched = true;
            }
            Some(CALLER) if request.history.is_none() => {
                let client = client.clone();
                request.history = Some(blocking(move || history::own(&client)).await??);
            }
            _ => return outcome,
        }
    }
}

/// For a person, who can be kept waiting: installs DSH first, if the job needs it and there is none.
pub(crate) async fn dispatch_with_dsh(client: &Client, request_id: &str, request: Dispatch) -> Result<Job, Error> {
    match dispatch(client, request_id, request.clone()).await {
        Err(Error::Refused(refusal)) if refusal.missing.as_deref() == Some("dsh") => {
            check_can_install(client, "DeepSeek Harness", "crew doctor --fix").await?;
            install_dsh(client).await?;
            dispatch(client, request_id, request).await
        }
        job => job,
    }
}

/// As the caller's folder has it.
pub(crate) fn library(client: &Client) -> Library {
    Library::new(client.home.folder(), std::env::home_dir().as_deref()).with_project(&client.origin.folder)
}

pub(crate) fn programs(client: &Client) -> Programs {
    let find = |name| crew_drivers::find_program(name, &client.environment);
    Programs { npm: find("npm"), git: find("git"), environment: client.environment.clone() }
}

/// Looks something up in the library, and again if it needed ECC.
pub(crate) async fn with_ecc<T>(client: &Client, find: impl Fn() -> Result<T, Refusal>) -> Result<T, Error> {
    match find() {
        Err(refusal) if refusal.missing.as_deref() == Some(ECC) => {
            fetch_ecc(client).await?;
            Ok(find()?)
        }
        found => Ok(found?),
    }
}

/// Unless it is installed.
async fn fetch_ecc(client: &Client) -> Result<(), Error> {
    check_can_install(client, "The library `ecc`", "crew library add ecc").await?;
    if client.origin.by_person {
        crate::terminal::status("Installing", format_args!("{} (5 MB, once)", crew_library::ECC_PACKAGE));
    }
    let (library, programs) = (library(client), programs(client));
    Ok(blocking(move || library.ensure_ecc(&programs)).await??)
}

async fn check_can_install(client: &Client, package: &str, install_command: &str) -> Result<(), Refusal> {
    if crew_api::proof::is_sandboxed(&client.home).await {
        return Err(Refusal::unavailable(format!(
            "{package} is not installed, and a sandboxed process cannot install it.\n\
             hint: ask the user to run `{install_command}`"
        )));
    }
    Ok(())
}
