//! What crew's tests run in: a sealed world with a scripted model, the pinned real agents and a fake one.
//!
//! ```no_run
//! use crew_testkit::{Agent, Step, run, sealed};
//!
//! sealed(|world| {
//!     world.install(Agent::Claude);
//!     world.model.script("greet", [Step::text("hello")]);
//!     let answer = run(world.command("claude").args(["-p", "@@greet"])).success();
//!     assert_eq!(answer.stdout.trim(), "hello");
//! });
//! ```

#![expect(clippy::expect_used, clippy::print_stderr, reason = "a test kit reports trouble by failing the test")]

mod agents;
mod browser;
mod crew;
mod dsh_web;
pub mod fake;
pub mod fake_agy;
pub mod fake_workbuddy;
pub mod fuzz;
mod generated;
mod mcp;
pub mod model;
pub mod pictures;
pub mod pins;
pub mod platform;
mod process;
pub mod programs;
mod seal;
pub mod soak;
pub mod system;
mod tmux;
mod wait;
mod web;
mod world;

pub use browser::Browser;
pub use crew::{Crew, assert_says, check_has, compact_store, id_of};
pub use dsh_web::DshWeb;
pub use fake::{FakeScript, fake_agent_path};
pub use generated::check_generated;
pub use mcp::Mcp;
pub use model::{API_KEY, Gate, Model, Request, Response, Step, Usage};
pub use pins::Agent;
pub use process::{Finished, Process, run, run_with_input};
pub use programs::get_program_path;
pub use seal::{is_sealed, seal_program, sealed, sealed_as_user, sealed_within};
pub use tmux::Tmux;
pub use wait::{wait_for, wait_until};
pub use web::{HttpReply, Web, WebLink};
pub use world::World;
