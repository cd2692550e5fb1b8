//! The server's life: its port, the daemon's orders, and leaving when nobody has come for a day.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use crew_api::web::{Login, Order};
use crew_api::wire::{self, Reader};
use crew_api::{Client, Error, Home, Origin};
use crew_platform::{Listener, Stream};
use jiff::SignedDuration;
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::logins::Secrets;
use crate::routes::{self, Answerer};

const IDLE_LIMIT: Duration = Duration::from_hours(24);

pub(crate) struct Server {
    /// Has no environment to lend. Each login brings its own.
    pub(crate) own: Client,
    pub(crate) codes: Secrets,
    pub(crate) tokens: Secrets,
    pub(crate) answerer: Answerer,
    /// Has a receiver for each request or WebSocket that is open.
    visits: watch::Sender<()>,
}

/// Serves until the daemon tells it to leave, or nobody has used it for a day.
pub async fn serve(own: Client, answerer: Answerer) -> Result<(), Error> {
    let bound = bind(&own.home).await.map_err(Error::from);
    crew_api::announce(bound.as_ref().map(drop));
    let (port, orders) = bound?;
    let address = port.local_addr()?;
    let (codes, tokens) = (SignedDuration::from_mins(10), SignedDuration::from_hours(30 * 24));
    let (codes, tokens) = (Secrets::lasting(codes), Secrets::lasting(tokens));
    let server = Arc::new(Server { own, codes, tokens, answerer, visits: watch::Sender::default() });
    // Or the echo of a key would wait for the last frame to be acknowledged.
    let port = port.tap_io(|stream| _ = stream.set_nodelay(true));
    let last_caller = tokio::select! {
        outcome = axum::serve(port, routes::router(server.clone())).into_future() => outcome.map(|()| None)?,
        caller = server.take_orders(&orders, address) => Some(caller),
        () = server.is_idle() => None,
    };
    // The daemon may start a successor as soon as it is hung up on.
    drop(orders);
    drop(last_caller);
    Ok(())
}

/// The port is remembered, so that a bookmark and the browser's own storage stay good.
async fn bind(home: &Home) -> io::Result<(TcpListener, Listener)> {
    let file = home.state().join("web.port");
    let remembered = fs_err::read_to_string(&file).ok().and_then(|port| port.trim().parse().ok());
    let port = match TcpListener::bind((Ipv4Addr::LOCALHOST, remembered.unwrap_or(0))).await {
        Ok(port) => port,
        Err(_) => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?,
    };
    crew_platform::write_atomically(&file, port.local_addr()?.port().to_string().as_bytes())?;
    Ok((port, Listener::bind(&home.web_socket())?))
}

impl Server {
    /// Keeps the server from leaving until it is dropped.
    pub(crate) fn visit(&self) -> watch::Receiver<()> {
        self.visits.send_replace(());
        self.visits.subscribe()
    }

    async fn is_idle(&self) {
        loop {
            self.visits.closed().await;
            if tokio::time::timeout(IDLE_LIMIT, self.visits.subscribe().changed()).await.is_err() {
                return;
            }
        }
    }

    /// Returns the connection of the order to leave.
    async fn take_orders(&self, orders: &Listener, address: SocketAddr) -> Stream {
        loop {
            let mut daemon = self.own.home.next_daemon(orders).await;
            match Reader::new(&mut daemon, wire::MAX_REQUEST_BYTES).next().await {
                Ok(Some(Order::Admit { build, folder, environment })) if build == self.own.build => {
                    let origin = Origin { by_person: true, source: "web".to_owned(), folder, ..Origin::default() };
                    let Ok(code) = self.codes.issue(Arc::new(Client { origin, environment, ..self.own.clone() }))
                    else {
                        return daemon;
                    };
                    let url = format!("http://{address}/#login={code}");
                    let login = Login { url, address: address.to_string(), code, pid: std::process::id() };
                    drop(self.visit());
                    _ = wire::send(&mut daemon, &login).await;
                }
                Ok(Some(_)) => return daemon,
                Ok(None) | Err(_) => {}
            }
        }
    }
}
