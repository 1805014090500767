//! The start and the end of the server, and of each of its sessions.

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

use super::notices::Notices;
use super::open_calls::Calls;
use super::rescue::Rescue;
use super::subscriptions::Subscriptions;
use super::traffic::Traffic;
use super::{MAX_CLIENTS, Notice, Peer, Server, Session};
use crate::threads::Ticker;

const EXPIRY_PERIOD: Duration = Duration::from_secs(1);

impl Server {
    /// `wake` is called, from any thread, when there is work for the main thread.
    pub fn start(wake: impl Fn() + Send + Sync + 'static) -> io::Result<Arc<Self>> {
        let slot = Arc::new(Mutex::new(Weak::<Self>::new()));
        let shared = Arc::clone(&slot);
        let expiry = Ticker::start("mcp-expiry", EXPIRY_PERIOD, move || {
            shared
                .lock()
                .upgrade()
                .is_some_and(|server| server.expire_calls() | server.send_heartbeats())
        })?;
        let notices = Arc::new(Notices::new(wake));
        let calls = Calls::default();
        let server = Arc::new(Self {
            catalog: RwLock::default(),
            sessions: Mutex::default(),
            turns: calls.waiting.turns(),
            calls: Mutex::new(calls),
            subscriptions: Subscriptions::new(Arc::clone(&notices)),
            traffic: Arc::new(Traffic::new(Arc::clone(&notices))),
            notices,
            expiry,
            readiness: Default::default(),
            rescue: Rescue::default(),
        });
        *slot.lock() = Arc::downgrade(&server);
        Ok(server)
    }

    /// Answers all that is still open, and asks every peer to close.
    pub fn stop(&self) {
        self.expiry.stop();
        self.readiness.announce();
        self.fail_all_calls(
            "The server in Emacs was stopped. Ask the user to run M-x mcp-server-start-unix.",
        );
        for session in self.sessions() {
            self.end_input(&session);
        }
    }

    /// Starts a session, unless there are too many.
    pub fn connect(&self, peer: Box<dyn Peer>, pid: Option<i32>) -> Option<Arc<Session>> {
        let mut sessions = self.sessions.lock();
        if sessions.len() >= MAX_CLIENTS {
            return None;
        }
        let session = Session::new(peer, pid, Arc::clone(&self.traffic));
        sessions.insert(session.id, Arc::clone(&session));
        self.notices.flag(Notice::ClientsChanged);
        Some(session)
    }

    /// The client will send no more, but still gets its replies.
    pub fn end_input(&self, session: &Arc<Session>) {
        let _until_wound_up = session.hold();
        session.end_input();
        self.subscriptions.end(session.id);
        self.abandon_inquiries(session.id);
    }

    /// The client is gone.
    pub fn disconnect(&self, session: &Arc<Session>) {
        self.sessions.lock().remove(&session.id);
        self.cancel_calls_of(session.id);
        self.end_input(session);
        self.notices.flag(Notice::ClientsChanged);
    }
}
