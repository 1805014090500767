//! Requests in flight: their ids, deadlines, progress and ends.

use std::time::{Duration, Instant};

use serde_json::{Map, Value as Json, json};

use super::lists::{Kind, Pages};
use super::{LONGEST_TIMEOUT, Session, number};
use crate::client::{Event, Ticket};
use crate::protocol::{Id, Message, RpcError};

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

    fn restart_deadline(&mut self) {
        self.deadline = Some(self.end().min(Instant::now() + self.timeout));
    }

    fn end(&self) -> Instant {
        self.began + self.max_time
    }

    fn lateness(&self) -> String {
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

impl Session {
    /// Starts a request from Lisp.
    pub(super) fn request(&mut self, mut call: Call) {
        if !self.handshake.is_stateless() {
            return self.start(call);
        }
        self.listen_again();
        // What the stateless revision dropped is done in its way.
        match call.method.as_str() {
            "resources/subscribe" | "resources/unsubscribe" => return self.subscribe(call),
            "logging/setLevel" => {
                self.handshake.log_level = call.params.remove("level");
                return self.succeed(call, json!({}));
            }
            "ping" => call.method = "server/discover".into(),
            _ => {}
        }
        self.start(call);
    }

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

    pub(super) fn replied(&mut self, id: Option<Id>, outcome: Result<Json, RpcError>) {
        let call = id.as_ref().and_then(number);
        match (call.and_then(|id| self.calls.remove(&id)), outcome) {
            (None, Ok(_)) => {}
            (None, Err(error)) => {
                self.log(&format!("error for no open request: {}", error.message))
            }
            (Some(call), Err(error)) => self.fail(call, Problem::Refused(error)),
            (Some(call), Ok(result)) if !result.is_object() => {
                let problem = format!("its result for {} is not an object", call.method);
                self.fail(call, problem.into());
            }
            (Some(call), Ok(result)) if result["resultType"] == "input_required" => {
                self.gather_input(call, result);
            }
            (Some(call), Ok(result))
                if !result["resultType"].is_null() && result["resultType"] != "complete" =>
            {
                let problem = format!("its result is of the unknown type {}", result["resultType"]);
                self.fail(call, problem.into());
            }
            (Some(call), Ok(result)) => match Kind::listed_by(&call.method) {
                Some(kind) => self.turn_page(kind, call, result),
                None => self.succeed(call, result),
            },
        }
    }

    pub(super) fn succeed(&mut self, call: Call, result: Json) {
        match call.purpose {
            Purpose::User(ticket) => self.emit(Event::Result(ticket, result)),
            Purpose::Discover => self.discovered(result),
            Purpose::Initialize => self.initialized(result),
            Purpose::List(kind) => self.refreshed(kind),
            Purpose::Listen(_) => self.fail(call, String::from("it ended the subscription").into()),
        }
    }

    pub(super) fn fail(&mut self, call: Call, problem: Problem) {
        match call.purpose {
            Purpose::Discover => return self.discovery_failed(&problem),
            Purpose::Initialize => return self.initialization_failed(&problem),
            Purpose::User(_) => {}
            Purpose::List(kind) => {
                self.log(&format!("{} failed: {}", call.method, problem.text()));
                self.refreshed(kind);
            }
            Purpose::Listen(_) => self.listening_ended(&problem),
        }
        if let Some(ticket) = call.ticket() {
            let text = problem.text().into();
            let details = match problem {
                Problem::Refused(error) => [json!(error.code)]
                    .into_iter()
                    .chain(error.data.map(|data| *data))
                    .collect(),
                Problem::Other(_) => Vec::new(),
            };
            self.emit(Event::Failure(ticket, text, details));
        }
    }

    /// Fails every call that expects a reply soon, when one reply was lost and none can tell which.
    pub(super) fn fail_replies(&mut self, problem: &str) {
        self.log(problem);
        for (_, call) in self.abandon(problem, |_, call| call.deadline.is_some()) {
            self.fail(call, String::from(problem).into());
        }
    }

    pub(super) fn cancel(&mut self, ticket: Ticket) {
        self.abandon("the user cancelled it", |_, call| {
            call.ticket() == Some(ticket)
        });
        self.unpark(ticket);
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

    pub(super) fn progressed(&mut self, params: Json) {
        let token = params["progressToken"].as_u64();
        if let Some(call) = token.and_then(|id| self.calls.get_mut(&id))
            && let Purpose::User(ticket) = call.purpose
        {
            call.restart_deadline();
            self.emit(Event::Progress(ticket, params));
        }
    }

    /// When to call `expire`. Time stands still while the server waits for the user.
    pub fn next_deadline(&self) -> Option<Instant> {
        let counting = !self.calls.is_empty() && !self.questions.hold_up_the_server();
        self.earliest_deadline.filter(|_| counting)
    }

    pub fn expire(&mut self, now: Instant) {
        let is_late = |_, call: &Call| call.deadline.is_some_and(|deadline| deadline <= now);
        for (id, mut call) in self.abandon("it timed out", is_late) {
            let mut problem = call.lateness();
            if let Some((text, _)) = &self.junk {
                problem += &format!("; it printed what is not MCP: {text}");
            }
            if call.purpose == Purpose::Discover {
                // A server that is merely slow to start may still answer the probe.
                call.deadline = None;
                self.track(id, call);
                self.discovery_failed(&problem.into());
            } else {
                self.fail(call, problem.into());
            }
        }
        self.earliest_deadline = self.calls.values().filter_map(|call| call.deadline).min();
    }

    /// Counts afresh, after the server has waited for the user from `since` until now.
    pub(super) fn resume(&mut self, since: Instant) {
        for call in self.calls.values_mut() {
            call.discount(since);
            if call.deadline.is_some() {
                call.restart_deadline();
            }
        }
    }
}
