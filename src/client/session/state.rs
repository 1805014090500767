//! All that a session remembers, and how it sends.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use serde_json::{Map, Value as Json, json};

use super::call::{Call, Kind, Purpose};
use crate::client::{Event, Ticket};
use crate::protocol::{Id, Message, Revision, meta};

pub const STATELESS: Revision = Revision::ALL[0];

pub enum Output {
    Send(Message),
    Event(Event),
    Log(String),
}

#[derive(Default)]
pub struct Session {
    pub(super) timeout: Duration,
    pub(super) roots: Vec<Json>,
    pub(super) handshake: Handshake,
    pub(super) lists: Lists,
    pub(super) questions: Questions,
    pub(super) subscriptions: Subscriptions,
    /// The requests that the server owes a reply, by their id.
    pub(super) calls: HashMap<u64, Call>,
    pub(super) last_id: u64,
    /// No call runs out before this.
    pub(super) earliest_deadline: Option<Instant>,
    /// The latest of the lines that are not MCP since the last that was, and their number.
    pub(super) junk: Option<(String, usize)>,
    pub(super) output: Vec<Output>,
}

impl Session {
    /// Sends `call` under a new id.
    pub(super) fn start(&mut self, mut call: Call) {
        self.last_id += 1;
        let id = self.last_id;
        let mut params = call.params.clone();
        let mut meta = self.handshake.meta(call.purpose);
        if let Purpose::User(_) = call.purpose {
            meta.insert("progressToken".into(), id.into());
        }
        if let Some(Json::Object(given)) = params.remove("_meta") {
            meta = given.into_iter().chain(meta).collect();
        }
        if !meta.is_empty() {
            params.insert("_meta".into(), meta.into());
        }
        self.send(Message::Request {
            id: id.into(),
            method: call.method.clone(),
            params: params.into(),
        });
        call.restart_deadline();
        self.track(id, call);
    }

    pub(super) fn track(&mut self, id: u64, call: Call) {
        let deadlines = self.earliest_deadline.into_iter().chain(call.deadline);
        self.earliest_deadline = deadlines.min();
        self.calls.insert(id, call);
    }

    /// Takes out the calls that `chosen` picks, and tells the server to drop them.
    pub(super) fn abandon(
        &mut self,
        reason: &str,
        chosen: impl Fn(u64, &Call) -> bool,
    ) -> Vec<(u64, Call)> {
        let calls: Vec<_> = self
            .calls
            .extract_if(|id, call| chosen(*id, call))
            .collect();
        for (id, call) in &calls {
            if !matches!(call.purpose, Purpose::Discover | Purpose::Initialize) {
                let params = json!({"requestId": id, "reason": reason});
                self.notify(Message::CANCELLED, params);
            }
        }
        calls
    }

    pub(super) fn notify(&mut self, method: &str, params: Json) {
        self.send(Message::notification(method, params));
    }

    pub(super) fn send(&mut self, message: Message) {
        self.output.push(Output::Send(message));
    }

    pub(super) fn emit(&mut self, event: Event) {
        self.output.push(Output::Event(event));
    }

    pub(super) fn log(&mut self, text: &str) {
        self.output.push(Output::Log(format!("[client] {text}")));
    }
}

#[derive(Default)]
pub struct Handshake {
    pub capabilities: Json,
    pub pinned: Option<Revision>,
    pub probes: usize,
    /// Why `initialize` failed, while the probe may still succeed.
    pub refusal: Option<String>,
    pub agreed: Option<Revision>,
    /// What the server said of itself.
    pub info: Json,
    pub log_level: Option<Json>,
}

impl Handshake {
    pub fn is_stateless(&self) -> bool {
        self.agreed.is_some_and(Revision::is_stateless)
    }

    pub fn is_stateful(&self) -> bool {
        self.agreed.is_some() && !self.is_stateless()
    }

    pub fn offers(&self, capability: &str) -> bool {
        self.capabilities.get(capability).is_some()
    }

    /// What a request for `purpose` says about us, in place of a session.
    pub fn meta(&self, purpose: Purpose) -> Map<String, Json> {
        if purpose != Purpose::Discover && !self.is_stateless() {
            return Map::new();
        }
        let always = [
            (meta::PROTOCOL_VERSION, json!(STATELESS.name())),
            (meta::CLIENT_CAPABILITIES, self.capabilities.clone()),
            (meta::CLIENT_INFO, identity()),
        ];
        let level = self.log_level.clone().map(|level| (meta::LOG_LEVEL, level));
        let entries = always.into_iter().chain(level);
        entries.map(|(key, value)| (key.into(), value)).collect()
    }
}

#[derive(Default)]
pub struct Lists {
    /// What Lisp has been given.
    pub known: HashMap<&'static Kind, Json>,
    /// The lists being fetched, and whether each has changed again meanwhile.
    pub fetching: HashMap<&'static Kind, bool>,
    /// Those that the connection waits for before it is ready.
    pub awaited: HashSet<&'static Kind>,
}

#[derive(Default)]
pub struct Subscriptions {
    pub uris: BTreeSet<String>,
    /// The stream ended. The next request opens another, so that an idle client never polls.
    pub lapsed: bool,
}

#[derive(Default)]
pub struct Questions {
    pub open: HashMap<u64, Question>,
    pub parked: HashMap<Ticket, Parked>,
    pub last_number: u64,
    /// Since when a request of the server's has waited for the user.
    pub held_since: Option<Instant>,
}

impl Questions {
    pub fn hold_up_the_server(&self) -> bool {
        self.held_since.is_some()
    }
}

/// Where an answer goes.
#[derive(Clone)]
pub enum Asker {
    Request(Id),
    /// The parked call, and the key among its inputs.
    Input(Ticket, String),
}

pub struct Question {
    pub asker: Asker,
    /// The fields of a form, for their defaults.
    pub fields: Option<Map<String, Json>>,
}

/// A call that is sent again when all its inputs are there.
pub struct Parked {
    pub call: Call,
    pub inputs: Map<String, Json>,
    pub wanted: usize,
    pub since: Instant,
}

pub fn identity() -> Json {
    json!({"name": "emacs-mcp-client", "version": env!("CARGO_PKG_VERSION")})
}
