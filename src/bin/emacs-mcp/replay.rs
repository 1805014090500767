//! What the host has set up, which a new Emacs must be told again.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use mcp_server_native::protocol::{Id, Json, Message, Revision, meta};
use mcp_server_native::server::Selection;
use serde_json::json;

use crate::lists::List;

pub const LISTEN: &str = "subscriptions/listen";
pub const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";

const OWN_ID_PREFIX: &str = "emacs-mcp/restore/";

#[derive(Default)]
pub struct Setup {
    introduction: Vec<Message>,
    initialize: Option<Json>,
    log_level: Option<Json>,
    subscriptions: BTreeSet<String>,
    listed: BTreeSet<&'static str>,
    streams: HashMap<Id, Stream>,
}

/// A `subscriptions/listen`, which stays open from one Emacs to the next.
struct Stream {
    params: Json,
    acknowledged: bool,
}

/// What Emacs is told of a client before any request: where it works, and which tools it wants.
pub fn introduction(directory: Option<&Path>, tools: Option<&Selection>) -> Vec<Message> {
    let tools = tools.map(|tools| Message::notification(Selection::METHOD, tools.to_params()));
    directory
        .map(directory_notice)
        .into_iter()
        .chain(tools)
        .collect()
}

pub fn directory_notice(directory: &Path) -> Message {
    Message::directory(&directory.to_string_lossy())
}

/// Whether `id` is that of a request made by [`Setup::replay`].
pub fn is_own(id: &Id) -> bool {
    matches!(id, Id::Text(text) if text.starts_with(OWN_ID_PREFIX))
}

impl Setup {
    pub fn new(introduction: Vec<Message>) -> Self {
        Self {
            introduction,
            ..Self::default()
        }
    }

    /// The revision of requests that name none.
    pub fn revision(&self) -> Revision {
        let params = self.initialize.as_ref();
        params.map_or(Revision::LATEST_STATEFUL, Revision::negotiate)
    }

    /// Takes note of a request that has succeeded.
    pub fn note(&mut self, method: &str, params: Json) {
        let uri = || params["uri"].as_str().unwrap_or_default().to_owned();
        match method {
            "initialize" => self.initialize = Some(params),
            "logging/setLevel" => self.log_level = Some(params),
            "resources/subscribe" => drop(self.subscriptions.insert(uri())),
            "resources/unsubscribe" => drop(self.subscriptions.remove(&uri())),
            _ => self
                .listed
                .extend(List::asked_by(method).map(|list| list.family)),
        }
    }

    /// What brings a new Emacs to where the last one was. No call is among it.
    pub fn replay(&self) -> Vec<Message> {
        let mut count = 0;
        let mut own = |method: &str, params: Json| {
            count += 1;
            request(Id::Text(format!("{OWN_ID_PREFIX}{count}")), method, params)
        };
        let mut messages = self.introduction.clone();
        if let Some(params) = &self.initialize {
            messages.push(own("initialize", params.clone()));
            messages.push(Message::notification(
                "notifications/initialized",
                Json::Null,
            ));
        }
        if let Some(params) = &self.log_level {
            messages.push(own("logging/setLevel", params.clone()));
        }
        for uri in &self.subscriptions {
            messages.push(own("resources/subscribe", json!({"uri": uri})));
        }
        for (id, stream) in &self.streams {
            messages.push(request(id.clone(), LISTEN, stream.params.clone()));
        }
        messages
    }

    /// Tells the host that all it has listed or watches may be different in a new Emacs.
    pub fn changes(&self) -> Vec<Message> {
        let mut messages = Vec::new();
        if self.initialize.is_some() {
            let uris = self.subscriptions.iter().map(String::as_str);
            messages = notices(self.listed.iter().copied(), uris, &json!({}));
        }
        for (id, stream) in &self.streams {
            let wanted = &stream.params["notifications"];
            let families = ["tools", "resources", "prompts"]
                .into_iter()
                .filter(|family| wanted[format!("{family}ListChanged")] == true);
            let uris = wanted["resourceSubscriptions"].as_array();
            let uris = uris.into_iter().flatten().filter_map(Json::as_str);
            messages.extend(notices(families, uris, &tag(id)));
        }
        messages
    }

    pub fn open_stream(&mut self, id: Id, params: Json) {
        let stream = Stream {
            params,
            acknowledged: false,
        };
        self.streams.insert(id, stream);
    }

    pub fn has_stream(&self, id: &Id) -> bool {
        self.streams.contains_key(id)
    }

    pub fn close_stream(&mut self, id: &Id) {
        self.streams.remove(id);
    }

    /// Returns the messages that tell Emacs so.
    pub fn close_streams(&mut self) -> Vec<Message> {
        let streams = self.streams.drain();
        streams.map(|(id, _)| Message::cancellation(&id)).collect()
    }

    /// Returns whether the host is yet to hear this acknowledgement from Emacs.
    pub fn is_first_acknowledgement(&mut self, params: &Json) -> bool {
        Id::from_json(&params["_meta"][meta::SUBSCRIPTION_ID])
            .and_then(|id| self.streams.get_mut(&id))
            .is_none_or(|stream| !std::mem::replace(&mut stream.acknowledged, true))
    }

    /// Acknowledges, in Emacs's stead, the streams that it has not.
    pub fn acknowledge_streams(&mut self) -> Vec<Message> {
        let mut messages = Vec::new();
        for (id, stream) in &mut self.streams {
            if !std::mem::replace(&mut stream.acknowledged, true) {
                let mut params = tag(id);
                params["notifications"] = stream.params["notifications"].clone();
                messages.push(Message::notification(ACKNOWLEDGED, params));
            }
        }
        messages
    }
}

fn request(id: Id, method: &str, params: Json) -> Message {
    let method = method.to_owned();
    Message::Request { id, method, params }
}

fn tag(stream: &Id) -> Json {
    json!({"_meta": {meta::SUBSCRIPTION_ID: stream}})
}

fn notices<'a>(
    families: impl Iterator<Item = &'a str>,
    uris: impl Iterator<Item = &'a str>,
    params: &Json,
) -> Vec<Message> {
    let lists = families.map(|family| {
        let method = format!("notifications/{family}/list_changed");
        Message::notification(&method, params.clone())
    });
    let resources = uris.map(|uri| {
        let mut params = params.clone();
        params["uri"] = uri.into();
        Message::notification("notifications/resources/updated", params)
    });
    lists.chain(resources).collect()
}
