//! `subscriptions/listen`, by which changes arrive in the stateless revision.

use serde_json::{Map, Value as Json, json};

use super::Session;
use super::call::{Call, Problem, Purpose};
use crate::client::{Event, Ticket};
use crate::protocol::{RpcError, meta};

impl Session {
    /// Opens a stream for all that we follow. It replaces the last once it is acknowledged.
    pub(super) fn listen(&mut self, ticket: Option<Ticket>) {
        let capabilities = &self.handshake.info["capabilities"];
        let mut filter: Map<_, _> = ["tools", "prompts", "resources"]
            .into_iter()
            .filter(|list| capabilities[list]["listChanged"] == true)
            .map(|list| (format!("{list}ListChanged"), true.into()))
            .collect();
        if ticket.is_some() || !self.subscriptions.uris.is_empty() {
            let uris = json!(self.subscriptions.uris);
            filter.insert("resourceSubscriptions".into(), uris);
        }
        if !filter.is_empty() {
            let (purpose, params) = (Purpose::Listen(ticket), json!({"notifications": filter}));
            let call = Call::new(purpose, "subscriptions/listen", params, self.timeout);
            self.start(call);
        }
    }

    /// Does the work of `resources/subscribe` or `resources/unsubscribe`.
    pub(super) fn subscribe(&mut self, call: &Call) -> Result<(), Problem> {
        let offered = self.handshake.info["capabilities"]["resources"]["subscribe"] == true;
        let uri = call.params.get("uri").and_then(Json::as_str);
        let Some(uri) = uri.filter(|_| offered) else {
            return Err(String::from("it offers no such subscription").into());
        };
        match call.method.as_str() {
            "resources/subscribe" => self.subscriptions.uris.insert(uri.into()),
            _ => self.subscriptions.uris.remove(uri),
        };
        self.listen(call.ticket());
        Ok(())
    }

    pub(super) fn acknowledged(&mut self, params: &Json) {
        let id = params["_meta"][meta::SUBSCRIPTION_ID].as_u64();
        let Some((id, call)) = id.and_then(|id| Some((id, self.calls.get_mut(&id)?))) else {
            return;
        };
        let Purpose::Listen(ticket) = call.purpose else {
            return;
        };
        (call.purpose, call.deadline) = (Purpose::Listen(None), None);
        self.abandon("a newer stream replaces it", |older, call| {
            older < id && call.purpose == Purpose::Listen(None)
        });
        match ticket {
            Some(ticket) => self.emit(Event::Result(ticket, json!({}))),
            // A list may have changed while nobody was listening.
            None => self.refresh_idle_lists(),
        }
    }

    pub(super) fn listening_ended(&mut self, problem: &Problem) {
        self.log(&format!("not told of changes: {}", problem.text()));
        self.subscriptions.lapsed =
            !matches!(problem, Problem::Refused(error) if error.code == RpcError::METHOD_NOT_FOUND);
    }

    pub(super) fn listen_again(&mut self) {
        if std::mem::take(&mut self.subscriptions.lapsed) {
            self.listen(None);
        }
    }
}
