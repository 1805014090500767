//! What a server asks of us: by a request of its own, or by an `input_required` result.

use std::time::Instant;

use serde_json::{Map, Value as Json, json};

use super::Session;
use super::call::Call;
use super::state::{Asker, Parked, Question};
use crate::client::{Event, Ticket};
use crate::protocol::{Id, Message, RpcError};

/// Each waits for the user, so further ones are refused.
const MAX_OPEN_QUESTIONS: usize = 64;
/// How often one request may be sent back for more input.
/// A server could otherwise ask for ever.
const MAX_ROUNDS: usize = 100;

impl Session {
    pub(super) fn asked(&mut self, id: Id, method: &str, params: Json) {
        self.ask(Asker::Request(id), method, params);
    }

    pub(super) fn gather_input(&mut self, mut call: Call, mut result: Json) {
        call.rounds += 1;
        let Some(ticket) = call.ticket().filter(|_| call.rounds <= MAX_ROUNDS) else {
            let problem = format!("it keeps asking for input to {}", call.method);
            return self.fail(call, problem.into());
        };
        call.params.remove("inputResponses");
        match result["requestState"].take() {
            Json::Null => call.params.remove("requestState"),
            state => call.params.insert("requestState".into(), state),
        };
        let requests = match result["inputRequests"].take() {
            Json::Object(requests) if !requests.is_empty() => requests,
            _ => return self.start(call),
        };
        let parked = Parked {
            call,
            inputs: Map::new(),
            wanted: requests.len(),
            since: Instant::now(),
        };
        self.questions.parked.insert(ticket, parked);
        for (key, request) in requests {
            if self.questions.parked.contains_key(&ticket) {
                let method = request["method"].as_str().unwrap_or_default();
                self.ask(Asker::Input(ticket, key), method, request["params"].clone());
            }
        }
    }

    fn ask(&mut self, asker: Asker, method: &str, params: Json) {
        let kind = match method {
            "ping" => return self.settle(asker, Ok(json!({}))),
            "roots/list" => return self.settle(asker, Ok(json!({"roots": self.roots}))),
            "elicitation/create" if self.handshake.offers("elicitation") => "elicitation",
            "sampling/createMessage" if self.handshake.offers("sampling") => "sampling",
            _ => {
                let text = format!("this client does not offer {method}");
                return self.settle(asker, Err(RpcError::new(RpcError::METHOD_NOT_FOUND, text)));
            }
        };
        if self.questions.open.len() >= MAX_OPEN_QUESTIONS {
            return self.settle(asker, Err(refusal("too many questions are open")));
        }
        let fields = params["requestedSchema"]["properties"].as_object().cloned();
        self.questions.last_number += 1;
        let number = self.questions.last_number;
        if let Asker::Request(_) = asker {
            self.questions.held_since.get_or_insert_with(Instant::now);
        }
        let question = Question { asker, fields };
        self.questions.open.insert(number, question);
        self.emit(Event::Question(number, kind, params));
    }

    pub(super) fn answer(&mut self, number: u64, result: Json) {
        let Some(Question { asker, fields }) = self.questions.open.remove(&number) else {
            return;
        };
        let mut result = Some(result).filter(Json::is_object);
        if let (Some(result), Some(fields)) = (&mut result, fields)
            && result["action"] == "accept"
        {
            result["content"] = with_defaults(result["content"].take(), &fields);
        }
        self.release();
        let outcome = result.ok_or_else(|| refusal("the user did not answer its question"));
        self.settle(asker, outcome);
    }

    fn settle(&mut self, asker: Asker, outcome: Result<Json, RpcError>) {
        match (asker, outcome) {
            (Asker::Request(id), outcome) => self.send(Message::Response {
                id: Some(id),
                outcome,
            }),
            (Asker::Input(ticket, key), Ok(input)) => self.supply(ticket, key, input),
            (Asker::Input(ticket, _), Err(error)) => {
                if let Some(call) = self.unpark(ticket) {
                    self.fail(call, error.message.into());
                }
            }
        }
    }

    fn supply(&mut self, ticket: Ticket, key: String, input: Json) {
        let Some(mut parked) = self.questions.parked.remove(&ticket) else {
            return;
        };
        parked.inputs.insert(key, input);
        if parked.inputs.len() < parked.wanted {
            self.questions.parked.insert(ticket, parked);
        } else {
            let params = &mut parked.call.params;
            params.insert("inputResponses".into(), parked.inputs.into());
            parked.call.discount(parked.since);
            self.start(parked.call);
        }
    }

    /// Takes out the parked call for `ticket`, and withdraws its questions.
    pub(super) fn unpark(&mut self, ticket: Ticket) -> Option<Call> {
        self.withdraw(|asker| matches!(asker, Asker::Input(owner, _) if *owner == ticket));
        Some(self.questions.parked.remove(&ticket)?.call)
    }

    /// The server has cancelled its request `id`.
    pub(super) fn withdrawn(&mut self, id: &Json) {
        self.withdraw(|asker| matches!(asker, Asker::Request(own) if json!(own) == *id));
    }

    fn withdraw(&mut self, chosen: impl Fn(&Asker) -> bool) {
        let open = &mut self.questions.open;
        let gone: Vec<_> = open.extract_if(|_, it| chosen(&it.asker)).collect();
        for (number, _) in gone {
            self.emit(Event::Withdrawn(number));
        }
        self.release();
    }

    /// Lets time run again, if the server has no request left that waits for the user.
    fn release(&mut self) {
        let mut open = self.questions.open.values();
        if !open.any(|question| matches!(question.asker, Asker::Request(_)))
            && let Some(since) = self.questions.held_since.take()
        {
            self.resume(since);
        }
    }
}

fn refusal(text: &str) -> RpcError {
    RpcError::new(RpcError::INTERNAL, text)
}

fn with_defaults(content: Json, fields: &Map<String, Json>) -> Json {
    let mut content = content.as_object().cloned().unwrap_or_default();
    for (name, field) in fields {
        if let Some(default) = field.get("default") {
            content.entry(name).or_insert_with(|| default.clone());
        }
    }
    content.into()
}
