//! The host's session, which lasts longer than any one Emacs. No sockets and no threads:
//! each method takes what came in, and returns the lines to send on.

use std::collections::HashMap;
use std::mem;

use mcp_server_native::protocol::{Id, Json, Message, Revision, RpcError};

use crate::lists::{List, Lists};
use crate::offline;
use crate::packet::{Packet, encode};
use crate::questions::Questions;
use crate::replay::{self, ACKNOWLEDGED, LISTEN, Setup};

const CUT_OFF: &str = "The connection to Emacs was lost before this call ended. It may or may not \
    have taken effect, and is not repeated. If Emacs has stopped, start it and run \
    M-x mcp-server-start-unix; then check the state before calling again.";

pub struct Session {
    setup: Setup,
    lists: Lists,
    questions: Questions,
    /// The method and parameters of each request that Emacs has yet to answer.
    open: HashMap<Id, (String, Json)>,
}

/// What becomes of a message on its way through.
enum Passage {
    Unchanged,
    Replaced(Message),
    Dropped,
}

impl Session {
    pub fn new(lists: Lists, introduction: Vec<Message>) -> Self {
        Self {
            setup: Setup::new(introduction),
            lists,
            questions: Questions::default(),
            open: HashMap::new(),
        }
    }

    /// Returns what Emacs is to get of a line from the host.
    pub fn pass_to_emacs(&mut self, packet: Packet) -> Vec<u8> {
        pass(packet, |message| self.upstream(message))
    }

    /// Returns what the host is to get of a line from Emacs.
    pub fn pass_to_host(&mut self, line: &[u8]) -> Vec<u8> {
        match Packet::parse(line) {
            Ok(packet) => pass(packet, |message| self.downstream(message)),
            // Emacs died in the middle of the line.
            Err(rejected) if rejected.error.code == RpcError::PARSE => Vec::new(),
            // Our limits are for requests; the host may well read this reply.
            Err(rejected) => {
                rejected.id.and_then(|id| self.open.remove(&id));
                [line, b"\n"].concat()
            }
        }
    }

    /// Returns the lines for a new Emacs, and those for the host.
    pub fn connect(&self) -> (Vec<u8>, Vec<u8>) {
        let replay = encode(&self.setup.replay(), false);
        (replay, encode(&self.setup.changes(), false))
    }

    /// Returns the lines with which the host learns what has been cut off.
    pub fn disconnect(&mut self) -> Vec<u8> {
        let mut messages = self.questions.withdraw_all();
        for (id, (method, params)) in mem::take(&mut self.open) {
            messages.push(self.stand_in(id, &method, params, CUT_OFF));
        }
        messages.extend(self.setup.acknowledge_streams());
        encode(&messages, false)
    }

    /// Returns the last lines for Emacs, once the host has said all it will.
    pub fn finish(&mut self) -> Vec<u8> {
        encode(&self.setup.close_streams(), false)
    }

    /// Returns the answer to a line from the host while Emacs is away, for the reason `trouble`.
    pub fn answer(&mut self, packet: Packet, trouble: &str) -> Vec<u8> {
        let mut replies = packet.refusals;
        for message in packet.messages {
            match message {
                Message::Request { id, method, params } if !opens_stream(&method, &params) => {
                    replies.push(self.stand_in(id, &method, params, trouble));
                }
                other => drop(self.upstream(&other)),
            }
        }
        let acknowledgements = encode(&self.setup.acknowledge_streams(), false);
        [encode(&replies, packet.is_batch), acknowledgements].concat()
    }

    fn stand_in(&mut self, id: Id, method: &str, params: Json, trouble: &str) -> Message {
        let revision = self.setup.revision();
        let outcome = offline::answer(method, &params, revision, &self.lists, trouble);
        if outcome.is_ok() {
            self.setup.note(method, params);
        }
        let id = Some(id);
        Message::Response { id, outcome }
    }

    fn upstream(&mut self, message: &Message) -> Passage {
        if let Some(id) = message.cancelled_request() {
            self.open.remove(&id);
            self.setup.close_stream(&id);
        }
        match message {
            Message::Request { id, method, params } if opens_stream(method, params) => {
                self.setup.open_stream(id.clone(), params.clone());
            }
            Message::Request { id, method, params } => {
                let request = (method.clone(), worth_keeping(params));
                self.open.insert(id.clone(), request);
            }
            Message::Response { id, outcome } => {
                return match id.as_ref().and_then(|id| self.questions.answer(id)) {
                    None => Passage::Dropped,
                    id => Passage::Replaced(Message::Response {
                        id,
                        outcome: outcome.clone(),
                    }),
                };
            }
            Message::Notification { .. } => {}
        }
        Passage::Unchanged
    }

    fn downstream(&mut self, message: &Message) -> Passage {
        if let Some(id) = message.cancelled_request() {
            let withdrawn = self.questions.withdraw(&id);
            return withdrawn.map_or(Passage::Dropped, |id| {
                Passage::Replaced(Message::cancellation(&id))
            });
        }
        match message {
            Message::Request { id, method, params } => Passage::Replaced(Message::Request {
                id: self.questions.ask(id.clone()),
                method: method.clone(),
                params: params.clone(),
            }),
            Message::Response {
                id: Some(id),
                outcome,
            } => self.settle(id, outcome.as_ref().ok()),
            Message::Notification { method, params }
                if method == ACKNOWLEDGED && !self.setup.is_first_acknowledgement(params) =>
            {
                Passage::Dropped
            }
            _ => Passage::Unchanged,
        }
    }

    fn settle(&mut self, id: &Id, result: Option<&Json>) -> Passage {
        // A server that stops ends its streams with a result, but ours go on.
        if replay::is_own(id) || (result.is_some() && self.setup.has_stream(id)) {
            return Passage::Dropped;
        }
        self.setup.close_stream(id);
        if let (Some((method, params)), Some(result)) = (self.open.remove(id), result) {
            if let Some(list) = List::asked_by(&method).filter(|_| params["cursor"].is_null()) {
                self.lists.remember(list, self.revision_of(&params), result);
            }
            self.setup.note(&method, params);
        }
        Passage::Unchanged
    }

    fn revision_of(&self, params: &Json) -> Revision {
        let named = Revision::of_request(params).ok().flatten();
        named.unwrap_or(self.setup.revision())
    }
}

/// A line goes on as it came, unless one of its messages may not.
fn pass(packet: Packet, decide: impl FnMut(&Message) -> Passage) -> Vec<u8> {
    let passages: Vec<Passage> = packet.messages.iter().map(decide).collect();
    if passages
        .iter()
        .all(|passage| matches!(passage, Passage::Unchanged))
    {
        return packet.line;
    }
    let pairs = packet.messages.into_iter().zip(passages);
    let passing = pairs.filter_map(|(message, passage)| match passage {
        Passage::Unchanged => Some(message),
        Passage::Replaced(replacement) => Some(replacement),
        Passage::Dropped => None,
    });
    encode(&passing.collect::<Vec<_>>(), packet.is_batch)
}

fn opens_stream(method: &str, params: &Json) -> bool {
    method == LISTEN
        && params["notifications"].is_object()
        && matches!(Revision::of_request(params), Ok(Some(revision)) if revision.is_stateless())
}

/// A call's arguments may be large, and are never sent twice.
fn worth_keeping(params: &Json) -> Json {
    let members = params.as_object().into_iter().flatten();
    members
        .filter(|(key, _)| *key != "arguments")
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}
