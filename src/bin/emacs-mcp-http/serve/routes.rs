//! Which of a session's open HTTP responses a message from the server belongs on.

use std::collections::VecDeque;

use mcp_server_native::protocol::{Id, Json, Message, meta};

use super::reply::Outlet;

/// Requests that one session may have open.
const MAX_OPEN: usize = 1024;

/// Notifications kept for a session that has no stream to hear them on yet.
/// It may never open one, so the oldest is dropped.
const MAX_UNHEARD: usize = 16;

#[derive(Default)]
pub struct Routes {
    /// Oldest first.
    open: Vec<Route>,
    /// The stream that a GET opened.
    listener: Option<Outlet>,
    unheard: VecDeque<Message>,
}

struct Route {
    id: Id,
    progress_token: Option<Json>,
    outlet: Outlet,
}

impl Routes {
    /// Notes a POST's messages, all or none, so that what answers them goes to `outlet`.
    pub fn expect(&mut self, messages: &[Message], outlet: &Outlet) -> Result<(), String> {
        let before = self.open.len();
        if let Err(problem) = messages
            .iter()
            .try_for_each(|message| self.add(message, outlet))
        {
            self.open.truncate(before);
            return Err(problem);
        }
        // A cancelled request gets no response, so its stream has to end here.
        for id in messages.iter().filter_map(Message::cancelled_request) {
            self.open.retain(|route| route.id != id);
        }
        Ok(())
    }

    /// Makes `outlet` the session's only listener, and gives what it has missed.
    pub fn listen(&mut self, outlet: Outlet) -> VecDeque<Message> {
        self.listener = Some(outlet);
        std::mem::take(&mut self.unheard)
    }

    /// The outlet for a message from the server.
    pub fn find(&mut self, message: &Message) -> Option<Outlet> {
        match message {
            Message::Response { id, .. } => {
                let index = self
                    .open
                    .iter()
                    .position(|route| Some(&route.id) == id.as_ref())?;
                Some(self.open.remove(index).outlet)
            }
            Message::Notification { method, params } if method == "notifications/progress" => {
                let token = params.get(meta::PROGRESS_TOKEN)?;
                let route = self
                    .open
                    .iter()
                    .find(|route| route.progress_token.as_ref() == Some(token));
                route.map(|route| route.outlet.clone())
            }
            _ if announces_change(message) => self.listening().cloned(),
            // The socket does not say which call logs or asks. Calls run in order, so guess the oldest.
            _ => (self.open.iter().map(|route| &route.outlet))
                .find(|outlet| outlet.is_streaming())
                .or(self.listening())
                .cloned(),
        }
    }

    /// Keeps a message that had no outlet, if it will still be news to a later listener.
    pub fn keep(&mut self, message: Message) {
        if announces_change(&message) && !self.unheard.contains(&message) {
            if self.unheard.len() == MAX_UNHEARD {
                self.unheard.pop_front();
            }
            self.unheard.push_back(message);
        }
    }

    /// Whether a client is waiting on any response.
    pub fn in_use(&self) -> bool {
        self.listening().is_some() || self.open.iter().any(|route| route.outlet.is_open())
    }

    /// The requests that were never answered.
    pub fn into_unanswered(self) -> impl Iterator<Item = (Id, Outlet)> {
        self.open.into_iter().map(|route| (route.id, route.outlet))
    }

    fn listening(&self) -> Option<&Outlet> {
        self.listener
            .as_ref()
            .filter(|outlet| outlet.is_streaming())
    }

    fn add(&mut self, message: &Message, outlet: &Outlet) -> Result<(), String> {
        let Message::Request { id, params, .. } = message else {
            return Ok(());
        };
        if self.open.len() == MAX_OPEN {
            return Err(format!(
                "A session may have {MAX_OPEN} requests open. Wait for some to end."
            ));
        }
        if self.open.iter().any(|route| route.id == *id) {
            return Err("Another open request has this id. Give each request its own.".into());
        }
        self.open.push(Route {
            id: id.clone(),
            progress_token: params["_meta"].get(meta::PROGRESS_TOKEN).cloned(),
            outlet: outlet.clone(),
        });
        Ok(())
    }
}

fn announces_change(message: &Message) -> bool {
    matches!(message, Message::Notification { method, .. }
        if method.ends_with("/list_changed")
            || method == "notifications/resources/updated"
            || method.starts_with("ide/"))
}
