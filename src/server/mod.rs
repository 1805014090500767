//! Sessions, the catalog and the queue of calls. No sockets, no Emacs.

mod arguments;
mod budget;
mod calls;
mod catalog;
pub mod identity;
mod inquiry;
mod job;
mod load;
mod notices;
mod progress;
mod queue;
mod quirks;
mod reply;
mod reporting;
mod request;
mod router;
mod schema;
mod session;
mod subscriptions;
mod template;
mod traffic;

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

pub use arguments::Origin;
pub use budget::Budget;
pub use calls::{CallId, Started};
pub use catalog::{Definition, Section};
pub use inquiry::{Question, QuestionKind};
pub use job::{Job, Work};
pub use notices::Notice;
pub use reply::{Payload, Reply};
pub use reporting::Level;
pub use session::{ClientId, Peer, Render, Session};

use crate::protocol::Json;
use crate::threads::Ticker;
use calls::Calls;
use catalog::Catalog;
use notices::Notices;
use traffic::Traffic;

pub const MAX_CLIENTS: usize = 128;

const EXPIRY_PERIOD: Duration = Duration::from_secs(1);

pub struct Server {
    catalog: RwLock<Catalog>,
    sessions: Mutex<BTreeMap<ClientId, Arc<Session>>>,
    calls: Mutex<Calls>,
    notices: Arc<Notices>,
    traffic: Arc<Traffic>,
    expiry: Ticker,
}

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
        let server = Arc::new(Self {
            catalog: RwLock::default(),
            sessions: Mutex::default(),
            calls: Mutex::default(),
            traffic: Arc::new(Traffic::new(Arc::clone(&notices))),
            notices,
            expiry,
        });
        *slot.lock() = Arc::downgrade(&server);
        Ok(server)
    }

    /// Answers all that is still open, and asks every peer to close.
    pub fn stop(&self) {
        self.expiry.stop();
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
        self.end_subscriptions(session);
        self.abandon_inquiries(session.id);
    }

    /// The client is gone.
    pub fn disconnect(&self, session: &Arc<Session>) {
        self.sessions.lock().remove(&session.id);
        self.cancel_calls_of(session.id);
        self.end_input(session);
        self.notices.flag(Notice::ClientsChanged);
    }

    pub fn sessions(&self) -> Vec<Arc<Session>> {
        self.sessions.lock().values().cloned().collect()
    }

    /// A session for a caller inside Emacs. What it is sent arrives as `Notice::LocalReply`.
    pub fn local_session(&self) -> Arc<Session> {
        Session::new(
            Box::new(Arc::clone(&self.notices)),
            None,
            Arc::clone(&self.traffic),
        )
    }

    pub fn next_notice(&self) -> Option<Notice> {
        self.notices.pop()
    }

    pub fn log_traffic(&self, enabled: bool) {
        self.traffic.enable(enabled);
    }

    pub fn take_traffic(&self) -> String {
        self.traffic.take()
    }

    pub fn define(&self, definition: Definition) {
        self.catalog.write().define(definition);
    }

    /// Makes `listed` what clients see of `section`, and forgets all but it and `hidden`.
    pub fn publish(&self, section: Section, listed: &[String], hidden: &[String]) {
        if self.catalog.write().publish(section, listed, hidden) {
            self.announce_list_change(section);
        }
    }

    /// The resource that `uri` names, and the values of its template's variables.
    pub fn resolve_resource(&self, uri: &str) -> Option<(String, Json)> {
        self.catalog
            .read()
            .resource(uri)
            .map(|(resource, variables)| (resource.key.clone(), variables))
    }
}
