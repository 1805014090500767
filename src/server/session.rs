//! One client's connection, and what it has told us.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use once_cell::sync::OnceCell;
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::budget::prefix;
use super::peer::{ClientId, Peer};
use super::selection::Selection;
use super::traffic::Traffic;
use crate::protocol::{Json, Message, Revision};

/// A client's name is shown in questions and lists, so a longer one is cut.
const MAX_NAME_CHARS: usize = 80;

/// What a client said of itself: in `initialize`, or with each stateless request.
#[derive(PartialEq)]
pub struct Profile {
    pub revision: Revision,
    pub name: String,
    pub version: String,
    pub capabilities: Json,
}

impl Profile {
    pub fn new(revision: Revision, info: &Json, capabilities: &Json) -> Self {
        // Names are shown in prompts, where they must stay one short line.
        let field = |key: &str| {
            Some(prefix(info[key].as_str()?, MAX_NAME_CHARS).replace(char::is_control, " "))
        };
        Self {
            revision,
            name: field("name").unwrap_or_else(|| "unnamed client".to_owned()),
            version: field("version").unwrap_or_default(),
            capabilities: capabilities.clone(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}

impl Level {
    pub const EXPECTED: &str =
        "The level must be debug, info, notice, warning, error, critical, alert or emergency.";

    pub fn from_json(name: &Json) -> Option<Self> {
        name.is_string().then(|| Self::deserialize(name).ok())?
    }
}

pub(super) struct State {
    /// Serves requests that name no revision.
    pub profile: Arc<Profile>,
    /// The profile of the latest request, of either kind.
    pub latest: Arc<Profile>,
    pub initialized: bool,
    pub directory: Option<Arc<str>>,
    pub log_level: Level,
    pub calls: u64,
}

pub struct Session {
    pub id: ClientId,
    /// Set once, so that nothing can widen it.
    pub(super) selection: OnceCell<Selection>,
    pid: Option<i32>,
    peer: Box<dyn Peer>,
    traffic: Arc<Traffic>,
    state: Mutex<State>,
    /// One for each unanswered request, and one until the input ends. At zero the peer is closed.
    holds: AtomicUsize,
    input_ended: AtomicBool,
}

impl Session {
    pub(super) fn new(peer: Box<dyn Peer>, pid: Option<i32>, traffic: Arc<Traffic>) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let profile = Arc::new(Profile::new(
            Revision::LATEST_STATEFUL,
            &Json::Null,
            &Json::Null,
        ));
        Arc::new(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            selection: OnceCell::new(),
            pid,
            peer,
            traffic,
            state: Mutex::new(State {
                latest: Arc::clone(&profile),
                profile,
                initialized: false,
                directory: None,
                log_level: Level::Info,
                calls: 0,
            }),
            holds: AtomicUsize::new(1),
            input_ended: AtomicBool::new(false),
        })
    }

    pub fn send(&self, message: &Message) {
        let line = message.to_line();
        self.send_later(line.len(), move || line);
    }

    pub fn abort(&self) {
        self.peer.abort();
    }

    pub fn summary(&self) -> Json {
        let state = self.state();
        let mut summary = json!({
            "id": self.id,
            "name": state.latest.name,
            "version": state.latest.version,
            "protocol": state.latest.revision.name(),
            "calls": state.calls,
        });
        if let Some(pid) = self.pid {
            summary["pid"] = pid.into();
        }
        if let Some(directory) = &state.directory {
            summary["directory"] = (**directory).into();
        }
        summary
    }

    pub(super) fn send_later(
        &self,
        weight: usize,
        render: impl FnOnce() -> Vec<u8> + Send + 'static,
    ) {
        if !self.traffic.is_enabled() {
            return self.peer.send(weight, Box::new(render));
        }
        let (traffic, id) = (Arc::clone(&self.traffic), self.id);
        self.peer.send(
            weight,
            Box::new(move || {
                let line = render();
                traffic.record(id, "<-", &line);
                line
            }),
        );
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub(super) fn hold(self: &Arc<Self>) -> Hold {
        self.holds.fetch_add(1, Ordering::SeqCst);
        Hold(Arc::clone(self))
    }

    pub(super) fn open_requests(&self) -> usize {
        self.holds.load(Ordering::SeqCst).saturating_sub(1)
    }

    pub(super) fn has_input_ended(&self) -> bool {
        self.input_ended.load(Ordering::SeqCst)
    }

    pub(super) fn end_input(&self) {
        if !self.input_ended.swap(true, Ordering::SeqCst) {
            self.release();
        }
    }

    fn release(&self) {
        if self.holds.fetch_sub(1, Ordering::SeqCst) == 1 {
            self.peer.finish();
        }
    }
}

/// Keeps a half-closed connection open for a reply.
pub(super) struct Hold(pub Arc<Session>);

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.release();
    }
}
