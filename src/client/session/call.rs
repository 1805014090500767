//! One request to the server: what it is for, how long it may take, and how it can fail.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use serde_json::{Map, Value as Json};

use crate::client::Ticket;
use crate::protocol::RpcError;

pub const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

/// Who wants a call's outcome.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    User(Ticket),
    Discover,
    Initialize,
    List(&'static Kind),
    /// With the request, if any, that its acknowledgement answers.
    Listen(Option<Ticket>),
}

pub struct Call {
    pub purpose: Purpose,
    pub method: String,
    pub params: Map<String, Json>,
    /// How long the server may be silent.
    pub timeout: Duration,
    /// How long it may take in all, over every page and round, whatever progress it reports.
    max_time: Duration,
    /// When it began, put forward by the time that the user has taken over questions.
    began: Instant,
    pub deadline: Option<Instant>,
    pub pages: Pages,
    /// How often the server has asked for more input.
    pub rounds: usize,
}

impl Call {
    pub fn new(purpose: Purpose, method: &str, params: Json, timeout: Duration) -> Self {
        Self {
            purpose,
            method: method.into(),
            params: match params {
                Json::Object(params) => params,
                _ => Map::new(),
            },
            timeout,
            max_time: LONGEST_TIMEOUT,
            began: Instant::now(),
            deadline: None,
            pages: Pages::default(),
            rounds: 0,
        }
    }

    pub fn within(self, max_time: Duration) -> Self {
        Self { max_time, ..self }
    }

    /// Leaves the time from `since` until now out of what the call has used.
    pub fn discount(&mut self, since: Instant) {
        self.began += since.max(self.began).elapsed();
    }

    pub fn restart_deadline(&mut self) {
        self.deadline = Some(self.end().min(Instant::now() + self.timeout));
    }

    fn end(&self) -> Instant {
        self.began + self.max_time
    }

    pub fn lateness(&self) -> String {
        let (method, timeout, most) = (&self.method, self.timeout, self.max_time);
        match self.deadline == Some(self.end()) {
            true => format!("{method} did not end within {most:?}; :max-time allows more"),
            false => format!("no reply to {method} within {timeout:?}"),
        }
    }

    pub fn ticket(&self) -> Option<Ticket> {
        match self.purpose {
            Purpose::User(ticket) | Purpose::Listen(Some(ticket)) => Some(ticket),
            _ => None,
        }
    }
}

/// Why a call failed: in the server's words, or in ours.
pub enum Problem {
    Refused(RpcError),
    Other(String),
}

impl From<String> for Problem {
    fn from(text: String) -> Self {
        Self::Other(text)
    }
}

impl Problem {
    pub fn text(&self) -> &str {
        match self {
            Self::Refused(error) => &error.message,
            Self::Other(text) => text,
        }
    }
}

/// One of the lists that a server offers.
#[derive(PartialEq, Eq, Hash)]
pub struct Kind {
    pub name: &'static str,
    pub method: &'static str,
    pub key: &'static str,
    pub capability: &'static str,
}

pub static KINDS: [Kind; 4] = [
    Kind::new("tools", "tools/list", "tools", "tools"),
    Kind::new("prompts", "prompts/list", "prompts", "prompts"),
    Kind::new("resources", "resources/list", "resources", "resources"),
    Kind::new(
        "templates",
        "resources/templates/list",
        "resourceTemplates",
        "resources",
    ),
];

impl Kind {
    const fn new(
        name: &'static str,
        method: &'static str,
        key: &'static str,
        capability: &'static str,
    ) -> Self {
        Self {
            name,
            method,
            key,
            capability,
        }
    }

    pub fn listed_by(method: &str) -> Option<&'static Self> {
        KINDS.iter().find(|kind| kind.method == method)
    }
}

/// The pages of a list so far.
#[derive(Default)]
pub struct Pages {
    pub items: Vec<Json>,
    pub cursors: HashSet<String>,
}
