//! How calls end: by a result, by a failure, or because their time is up.

use std::time::Instant;

use serde_json::{Value as Json, json};

use super::Session;
use super::call::{Call, Problem, Purpose};
use crate::client::Event;

impl Session {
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
