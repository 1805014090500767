//! Sessions, the catalog and the queue of calls. No sockets, no Emacs.

mod arguments;
mod asking;
mod budget;
mod calls;
mod catalog;
pub mod identity;
mod inquiry;
mod job;
mod lifecycle;
mod load;
mod notices;
mod open_calls;
mod peer;
mod progress;
mod queue;
mod quirks;
mod readiness;
mod reply;
mod reporting;
mod request;
pub mod rescue;
mod router;
mod schema;
mod selection;
mod session;
mod subscriptions;
mod template;
mod traffic;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crossbeam_channel::Receiver;
use parking_lot::{Mutex, RwLock};

pub use arguments::Origin;
pub use budget::Budget;
pub use calls::Started;
pub use catalog::{Definition, Section};
pub use inquiry::{Question, QuestionKind};
pub use job::{CallId, Job, Work};
pub use notices::Notice;
pub use peer::{ClientId, Peer, Render};
pub use reply::{Payload, Reply};
pub use selection::Selection;
pub use session::{Level, Session};

use crate::protocol::Json;
use crate::threads::Ticker;
use catalog::Catalog;
use notices::Notices;
use open_calls::Calls;
use rescue::Rescue;
use subscriptions::Subscriptions;
use traffic::Traffic;

pub const MAX_CLIENTS: usize = 128;

pub struct Server {
    catalog: RwLock<Catalog>,
    sessions: Mutex<BTreeMap<ClientId, Arc<Session>>>,
    calls: Mutex<Calls>,
    /// The main thread's end of the channel that announces calls.
    turns: Receiver<ClientId>,
    subscriptions: Subscriptions,
    notices: Arc<Notices>,
    traffic: Arc<Traffic>,
    expiry: Ticker,
    readiness: readiness::Readiness,
    pub rescue: Rescue,
}

impl Server {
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

    /// Returns a function by which any thread says that files have changed.
    pub fn disk_announcer(&self) -> impl Fn() + Send + Sync + use<> {
        let notices = Arc::clone(&self.notices);
        move || notices.flag(Notice::DiskChanged)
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
        if self.catalog.write().publish(section, listed, hidden) && self.readiness.is_ready() {
            self.subscriptions
                .announce_list_change(section, &self.sessions());
        }
    }

    /// Says that the catalog has been filled for the first time.
    pub fn announce_ready(&self) {
        self.readiness.announce();
    }

    /// Every URI that someone wants to hear of.
    pub fn subscribed(&self) -> BTreeSet<String> {
        self.subscriptions.uris()
    }

    pub fn announce_resource_change(&self, uri: &str) {
        self.subscriptions
            .announce_resource_change(uri, &self.sessions());
    }

    /// The resource that `uri` names, and the values of its template's variables.
    pub fn resolve_resource(&self, uri: &str) -> Option<(String, Json)> {
        self.catalog
            .read()
            .resource(uri)
            .map(|(resource, variables)| (resource.key.clone(), variables))
    }
}
