//! The server's lists: gathered from all their pages, and fetched again when they change.

use serde_json::{Value as Json, json};

use super::Session;
use super::call::{Call, KINDS, Kind, Problem, Purpose};
use crate::client::Event;

/// A server's cursors may never end. Past this, listing fails.
const MAX_PAGES: usize = 10_000;

impl Session {
    pub(super) fn load_lists(&mut self) {
        self.refresh_idle_lists();
        self.lists.awaited = self.lists.fetching.keys().copied().collect();
        if self.lists.awaited.is_empty() {
            self.emit(Event::Ready(self.handshake.info.clone()));
        }
    }

    pub(super) fn refresh_idle_lists(&mut self) {
        for kind in &KINDS {
            let offered = self.handshake.info["capabilities"][kind.capability].is_object();
            if offered && !self.lists.fetching.contains_key(kind) {
                self.refresh(kind);
            }
        }
    }

    /// Acts on the notification `method` if it says that a list has changed.
    pub(super) fn lists_changed(&mut self, method: &str) -> bool {
        let subject = method.strip_prefix("notifications/");
        let Some(subject) = subject.and_then(|rest| rest.strip_suffix("/list_changed")) else {
            return false;
        };
        // Until the handshake is over nothing may be asked, and the first fetch is still to come.
        if !self.handshake.info.is_null() {
            let changed = KINDS.iter().filter(|kind| kind.capability == subject);
            changed.for_each(|kind| self.refresh(kind));
        }
        true
    }

    fn refresh(&mut self, kind: &'static Kind) {
        let already = self.lists.fetching.contains_key(kind);
        self.lists.fetching.insert(kind, already);
        if !already {
            let call = Call::new(Purpose::List(kind), kind.method, json!({}), self.timeout);
            self.start(call);
        }
    }

    pub(super) fn refreshed(&mut self, kind: &'static Kind) {
        if self.lists.fetching.remove(kind) == Some(true) {
            self.refresh(kind);
        }
        if self.lists.awaited.remove(kind) && self.lists.awaited.is_empty() {
            self.emit(Event::Ready(self.handshake.info.clone()));
        }
    }

    /// Adds `page` to `call`. Gives the whole list, or else makes `call` ask for the next page.
    pub(super) fn turn_page(
        &mut self,
        kind: &'static Kind,
        call: &mut Call,
        mut page: Json,
    ) -> Result<Option<Json>, Problem> {
        let mut items: Vec<Json> =
            serde_json::from_value(page[kind.key].take()).unwrap_or_default();
        items.retain(|item| item["name"].is_string());
        // An empty cursor is a cursor, but a server that meant "no more" by it starts again.
        let started_again = call.params.get("cursor").is_some_and(|cursor| cursor == "")
            && items.first() == call.pages.items.first();
        if !started_again {
            call.pages.items.extend(items);
        }
        match page["nextCursor"].take() {
            Json::String(cursor) if !started_again => {
                let cursors = &mut call.pages.cursors;
                if !cursors.insert(cursor.clone()) || cursors.len() >= MAX_PAGES {
                    return Err(format!("the pages of {} never end", kind.method).into());
                }
                call.params.insert("cursor".into(), cursor.into());
                Ok(None)
            }
            _ => {
                let items = Json::from(std::mem::take(&mut call.pages.items));
                if self.lists.known.get(kind) != Some(&items) {
                    self.lists.known.insert(kind, items.clone());
                    self.emit(Event::List(kind.name, items.clone()));
                }
                Ok(Some(json!({kind.key: items})))
            }
        }
    }
}
