//! The one server that this Emacs runs.

use std::path::Path;
use std::sync::Arc;

use emacs::{Error, Result};
use parking_lot::{Mutex, RwLock};

use super::wake::Waker;
use super::watchdog::Watchdog;
use crate::server::Server;
use crate::transport::discovery::{self, Published};
use crate::transport::listener::Listener;

static RUNNING: Mutex<Option<Arc<Running>>> = Mutex::new(None);

pub struct Running {
    pub server: Arc<Server>,
    pub waker: Arc<RwLock<Waker>>,
    pub watchdog: Watchdog,
    listening: Mutex<Option<(Listener, Option<Published>)>>,
}

/// The running server. No lock is held while Lisp runs, since Lisp may call back.
pub fn running() -> Option<Arc<Running>> {
    RUNNING.lock().clone()
}

pub fn required() -> Result<Arc<Running>> {
    running().ok_or_else(|| {
        Error::msg("The MCP server is not running; start it with M-x mcp-server-start-unix")
    })
}

/// Starts a server that has no socket yet, so that its catalog can be filled first.
pub fn start(waker: Waker) -> Result<()> {
    stop();
    let waker = Arc::new(RwLock::new(waker));
    let shared = Arc::clone(&waker);
    let server = Server::start(move || shared.read().wake())?;
    let shared = Arc::clone(&waker);
    let watchdog = Watchdog::start(move || shared.read().nudge())?;
    server.rescue.set_breaker(watchdog.breaker());
    let running = Running {
        server,
        waker,
        watchdog,
        listening: Mutex::default(),
    };
    *RUNNING.lock() = Some(Arc::new(running));
    Ok(())
}

pub fn stop() {
    let Some(running) = RUNNING.lock().take() else {
        return;
    };
    if let Some((listener, record)) = running.listening.lock().take() {
        drop(record);
        listener.stop(|| running.server.stop());
    }
    // A reader may have queued a call while it wound down.
    running.server.stop();
}

impl Running {
    /// Returns what kept the bridge's record from being written, if anything: the socket works without it.
    pub fn listen(&self, socket: &Path, home: &Path) -> Result<Option<String>> {
        let listener = Listener::start(socket, Arc::clone(&self.server))?;
        let record = discovery::publish(socket, home);
        let problem = record.as_ref().err().map(ToString::to_string);
        *self.listening.lock() = Some((listener, record.ok()));
        Ok(problem)
    }
}
