//! The dashboard's server: a client of the daemon that a logged-in browser drives. It holds no policy about jobs.

pub mod api;
mod assets;
mod guard;
mod logins;
mod routes;
mod server;
mod sockets;

pub use routes::Answerer;
pub use server::serve;
