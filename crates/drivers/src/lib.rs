//! One module for each protocol that agents speak. Vendor types stop here: a driver takes a [`Turn`],
//! reports through a [`Link`] in crew's own words, and ends with an [`Outcome`].

mod acp;
mod agy;
mod approved_step;
mod blocked;
mod chat;
mod claude;
mod codebuddy;
mod codex;
mod confinement;
pub mod custom;
mod descriptors;
mod dsh;
mod grok;
pub mod history;
mod http;
mod json_lines;
mod launch;
mod lenient;
mod lines;
mod link;
mod pacing;
mod process;
mod records;
mod turn;
mod workbuddy;

use std::path::Path;
use std::rc::Rc;

use crew_core::{Catalog, Driver, Failure, JobId};
use futures::future::LocalBoxFuture;

use self::launch::{Profile, Skills};

pub use approved_step::UnconfinedShell;
pub use chat::history::files as chat_files;
pub use confinement::{SandboxScope, create_base_policy, create_unavailable_error};
pub use dsh::{Showing, managed as managed_dsh, terms as dsh_terms};
pub use launch::{Launch, Natives, Sharing, find_program, home as user_home};
pub use lines::MAX_LINE_BYTES;
pub use link::{Control, Link, Signal};
pub use process::Spawner;
pub use turn::{Outcome, PackageCache, Resume, ToolServer, Turn};

/// A worker as one runner holds it. It starts its agent on first use, and again if the agent has died.
pub trait Runtime {
    /// Takes one turn. A shared runtime is given many at once.
    fn run<'a>(&'a self, turn: &'a Turn, link: &'a Link) -> LocalBoxFuture<'a, Result<Outcome, Failure>>;

    /// Asks the agent for its version and models, without calling a model.
    fn describe(&self) -> LocalBoxFuture<'_, Result<Catalog, Failure>>;
}

pub fn open(launch: Launch, spawner: Spawner) -> Rc<dyn Runtime> {
    (profile(launch.driver).open)(launch, spawner)
}

/// Whether a catalog of this driver's can say that it needs a grant. Asking the others would only start them.
pub fn may_need_grant(driver: Driver) -> bool {
    matches!(driver, Driver::Agy | Driver::Codebuddy | Driver::Workbuddy)
}

/// Undoes what drivers left outside crew for jobs whose runner died. `folder` is the one in [`Launch`].
pub fn recover(folder: &Path, live: &[JobId]) {
    for driver in Driver::ALL {
        (profile(*driver).recover)(folder, live);
    }
}

fn profile(driver: Driver) -> &'static Profile {
    match driver {
        Driver::Dsh => &dsh::PROFILE,
        Driver::Acp => &acp::PROFILE,
        Driver::Agy => &agy::PROFILE,
        Driver::Chat => &chat::PROFILE,
        Driver::Claude => &claude::PROFILE,
        Driver::Codebuddy => &codebuddy::PROFILE,
        Driver::Codex => &codex::PROFILE,
        Driver::Grok => &grok::PROFILE,
        Driver::Workbuddy => &workbuddy::PROFILE,
    }
}
