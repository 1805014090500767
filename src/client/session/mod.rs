//! The client's half of the protocol, for every revision: commands and messages in, output out.

mod calls;
mod handshake;
mod lists;
mod questions;
mod subscriptions;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::{Value as Json, json};

use super::{Command, Event, Settings};
use crate::protocol::{Id, Message, Rejected};
use calls::{Call, Purpose};

/// A server that prints this many lines in a row that are not MCP is given up.
const MAX_JUNK_LINES: usize = 10_000;
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

/// One line, or one member of a batch, from the server.
pub enum Heard {
    Message(Message),
    /// With the start of the text.
    Junk(Rejected, String),
    Oversized(Rejected),
}

pub enum Output {
    Send(Message),
    Event(Event),
    Log(String),
}

#[derive(Default)]
pub struct Session {
    timeout: Duration,
    roots: Vec<Json>,
    handshake: handshake::Handshake,
    lists: lists::Lists,
    questions: questions::Questions,
    subscriptions: subscriptions::Subscriptions,
    /// The requests that the server owes a reply, by their id.
    calls: HashMap<u64, Call>,
    last_id: u64,
    /// No call runs out before this.
    earliest_deadline: Option<Instant>,
    /// The latest of the lines that are not MCP since the last that was, and their number.
    junk: Option<(String, usize)>,
    output: Vec<Output>,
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

    fn notify(&mut self, method: &str, params: Json) {
        self.send(Message::notification(method, params));
    }

    fn send(&mut self, message: Message) {
        self.output.push(Output::Send(message));
    }

    fn emit(&mut self, event: Event) {
        self.output.push(Output::Event(event));
    }

    fn log(&mut self, text: &str) {
        self.output.push(Output::Log(format!("[client] {text}")));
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
