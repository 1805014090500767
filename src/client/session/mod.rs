//! The client's half of the protocol, for every revision: commands and messages in, output out.
//!
//! This file hands each to the part that it concerns. The parts share `state`.

mod call;
mod handshake;
mod lists;
mod outcomes;
mod questions;
mod state;
mod subscriptions;

use std::collections::hash_map::Entry;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::{Command, Event, Settings, Ticket};
use crate::protocol::{Id, Message, Rejected, RpcError};
use call::{Call, Kind, LONGEST_TIMEOUT, Problem, Purpose};

pub use state::{Output, Session};

/// A server that prints this many lines in a row that are not MCP is given up.
const MAX_JUNK_LINES: usize = 10_000;
/// One line, or one member of a batch, from the server.
pub enum Heard {
    Message(Message),
    /// With the start of the text.
    Junk(Rejected, String),
    Oversized(Rejected),
}

impl Session {
    /// A session whose first output opens the handshake.
    pub fn new(settings: &Settings) -> Result<Self, String> {
        let mut session = Self {
            timeout: seconds(settings.timeout),
            roots: settings.roots.clone(),
            ..Self::default()
        };
        session.greet(settings)?;
        Ok(session)
    }

    pub fn take_output(&mut self) -> Vec<Output> {
        std::mem::take(&mut self.output)
    }

    pub fn command(&mut self, command: Command) {
        match command {
            Command::Request {
                ticket,
                method,
                params,
                timeout,
                max_time,
            } => {
                let call = Call::new(Purpose::User(ticket), &method, params, seconds(timeout));
                self.request(call.within(seconds(max_time)));
            }
            Command::Cancel(ticket) => self.cancel(ticket),
            Command::Answer(number, result) => self.answer(number, result),
            Command::SetRoots(roots) => {
                self.roots = roots;
                if self.handshake.is_stateful() {
                    self.notify("notifications/roots/list_changed", json!({}));
                }
            }
        }
    }

    pub fn hear(&mut self, heard: Heard) {
        match heard {
            Heard::Message(message) => {
                self.junk = None;
                match message {
                    Message::Response { id, outcome } => self.replied(id, outcome),
                    Message::Request { id, method, params } => self.asked(id, &method, params),
                    Message::Notification { method, params } => self.notified(method, params),
                }
            }
            Heard::Junk(rejected, text) => {
                self.reject(&rejected);
                self.heard_junk(text);
            }
            Heard::Oversized(rejected) if rejected.id.is_some() => self.reject(&rejected),
            Heard::Oversized(rejected) => self.fail_replies(&unusable(&rejected)),
        }
    }

    /// Starts a request from Lisp.
    fn request(&mut self, mut call: Call) {
        if !self.handshake.is_stateless() {
            return self.start(call);
        }
        self.listen_again();
        // What the stateless revision dropped is done in its way.
        match call.method.as_str() {
            "resources/subscribe" | "resources/unsubscribe" => {
                if let Err(problem) = self.subscribe(&call) {
                    self.fail(call, problem);
                }
                return;
            }
            "logging/setLevel" => {
                self.handshake.log_level = call.params.remove("level");
                return self.succeed(call, json!({}));
            }
            "ping" => call.method = "server/discover".into(),
            _ => {}
        }
        self.start(call);
    }

    fn replied(&mut self, id: Option<Id>, outcome: Result<Json, RpcError>) {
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
                Some(kind) => self.paged(kind, call, result),
                None => self.succeed(call, result),
            },
        }
    }

    fn cancel(&mut self, ticket: Ticket) {
        self.abandon("the user cancelled it", |_, call| {
            call.ticket() == Some(ticket)
        });
        self.unpark(ticket);
    }

    /// The server may end a stream by cancelling it, as well as by a result.
    fn stream_cancelled(&mut self, id: &Json) {
        if let Some(Entry::Occupied(open)) = id.as_u64().map(|id| self.calls.entry(id))
            && let Purpose::Listen(_) = open.get().purpose
        {
            let call = open.remove();
            self.succeed(call, json!({}));
        }
    }

    fn paged(&mut self, kind: &'static Kind, mut call: Call, page: Json) {
        match self.turn_page(kind, &mut call, page) {
            Ok(Some(whole)) => self.succeed(call, whole),
            Ok(None) => self.start(call),
            Err(problem) => self.fail(call, problem),
        }
    }

    /// Fails the call, if any, that `rejected` was meant to answer.
    fn reject(&mut self, rejected: &Rejected) {
        let id = rejected.id.as_ref().and_then(number);
        if let Some(call) = id.and_then(|id| self.calls.remove(&id)) {
            self.fail(call, unusable(rejected).into());
        }
    }

    fn heard_junk(&mut self, text: String) {
        self.output.push(Output::Log(format!("[not MCP] {text}")));
        let count = self.junk.take().map_or(1, |(_, count)| count + 1);
        self.junk = Some((text, count));
        if count >= MAX_JUNK_LINES {
            self.emit(Event::Closed("what it prints is not MCP".into()));
        }
    }

    fn notified(&mut self, method: String, params: Json) {
        match method.as_str() {
            "notifications/progress" => self.progressed(params),
            Message::CANCELLED if self.handshake.is_stateless() => {
                self.stream_cancelled(&params["requestId"])
            }
            Message::CANCELLED => self.withdrawn(&params["requestId"]),
            "notifications/subscriptions/acknowledged" => self.acknowledged(&params),
            _ if self.lists_changed(&method) => {}
            _ => {
                if method == "notifications/message" {
                    let (level, data) = (plain(&params["level"]), plain(&params["data"]));
                    self.output.push(Output::Log(format!("[{level}] {data}")));
                }
                self.emit(Event::Notification(method, params));
            }
        }
    }
}

fn unusable(rejected: &Rejected) -> String {
    format!("its reply is unusable. {}", rejected.error)
}

fn seconds(seconds: f64) -> Duration {
    let asked = Duration::try_from_secs_f64(seconds.max(0.0));
    asked.map_or(LONGEST_TIMEOUT, |asked| asked.min(LONGEST_TIMEOUT))
}

/// One of our ids, which are all numbers.
fn number(id: &Id) -> Option<u64> {
    json!(id).as_u64()
}

/// A value as text, with no quotes around a string.
fn plain(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
