//! Who hears of changes: through `resources/subscribe`, or through `subscriptions/listen`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::json;

use super::catalog::Catalog;
use super::job::{string, unknown_resource};
use super::notices::Notices;
use super::request::Request;
use super::{ClientId, Notice, Section, Session};
use crate::protocol::{Id, Json, Message, RpcError, meta};

/// Of resources, and of listening requests, per client.
pub const MAX_SUBSCRIPTIONS: usize = 256;
const MAX_URI_BYTES: usize = 4096;

/// An open `subscriptions/listen` request.
struct Listener {
    request: Request,
    lists: Vec<Section>,
    uris: BTreeSet<String>,
}

impl Listener {
    fn tagged(&self, mut params: Json) -> Json {
        params["_meta"][meta::SUBSCRIPTION_ID] = json!(self.request.id);
        params
    }

    fn notify(&self, method: &str, params: Json) {
        self.request
            .session()
            .send(&Message::notification(method, self.tagged(params)));
    }
}

fn list_flag(section: Section) -> String {
    format!("{}ListChanged", section.name())
}

fn too_many() -> RpcError {
    RpcError::invalid_params(format!(
        "A client may have {MAX_SUBSCRIPTIONS} subscriptions. End some first."
    ))
}

fn is_resource(catalog: &Catalog, uri: &str) -> bool {
    uri.len() <= MAX_URI_BYTES && catalog.resource(uri).is_some()
}

/// What one client follows, in either way.
#[derive(Default)]
struct Interests {
    uris: BTreeSet<String>,
    listeners: Vec<Listener>,
}

impl Interests {
    fn listened_uris(&self) -> impl Iterator<Item = &String> {
        self.listeners.iter().flat_map(|listener| &listener.uris)
    }
}

pub struct Subscriptions {
    clients: Mutex<BTreeMap<ClientId, Interests>>,
    notices: Arc<Notices>,
}

impl Subscriptions {
    pub fn new(notices: Arc<Notices>) -> Self {
        Self {
            clients: Mutex::default(),
            notices,
        }
    }

    pub fn uris(&self) -> BTreeSet<String> {
        let clients = self.clients.lock();
        clients
            .values()
            .flat_map(|interests| interests.uris.iter().chain(interests.listened_uris()))
            .cloned()
            .collect()
    }

    pub fn announce_resource_change(&self, uri: &str, sessions: &[Arc<Session>]) {
        let (method, params) = ("notifications/resources/updated", json!({"uri": uri}));
        let clients = self.clients.lock();
        for session in sessions {
            let Some(interests) = clients.get(&session.id) else {
                continue;
            };
            if interests.uris.contains(uri) {
                session.send(&Message::notification(method, params.clone()));
            }
            for listener in &interests.listeners {
                if listener.uris.contains(uri) {
                    listener.notify(method, params.clone());
                }
            }
        }
    }

    pub fn announce_list_change(&self, section: Section, sessions: &[Arc<Session>]) {
        let method = format!("notifications/{}/list_changed", section.name());
        for session in sessions {
            if session.state().initialized {
                session.send(&Message::notification(&method, Json::Null));
            }
        }
        for listener in self.clients.lock().values().flat_map(|it| &it.listeners) {
            if listener.lists.contains(&section) {
                listener.notify(&method, json!({}));
            }
        }
    }

    pub fn subscribe(
        &self,
        catalog: &Catalog,
        request: &Request,
        params: &Json,
    ) -> Result<Json, RpcError> {
        let uri = string(params, "uri")?;
        if uri.len() > MAX_URI_BYTES {
            return Err(RpcError::invalid_params(format!(
                "The URI is too long to subscribe to: the limit is {MAX_URI_BYTES} bytes."
            )));
        }
        if !is_resource(catalog, uri) {
            return Err(unknown_resource(request.revision(), uri));
        }
        let mut clients = self.clients.lock();
        let uris = &mut clients.entry(request.session().id).or_default().uris;
        if uris.len() >= MAX_SUBSCRIPTIONS && !uris.contains(uri) {
            return Err(too_many());
        }
        uris.insert(uri.to_owned());
        self.notices.flag(Notice::SubscriptionsChanged);
        Ok(json!({}))
    }

    pub fn unsubscribe(&self, client: ClientId, params: &Json) -> Result<Json, RpcError> {
        let uri = string(params, "uri")?;
        if let Some(interests) = self.clients.lock().get_mut(&client) {
            interests.uris.remove(uri);
        }
        self.notices.flag(Notice::SubscriptionsChanged);
        Ok(json!({}))
    }

    pub fn listen(&self, catalog: &Catalog, request: Request, params: &Json) {
        let wanted = &params["notifications"];
        if !wanted.is_object() {
            return request.answer(Err(RpcError::invalid_params(
                "The parameter notifications must be an object.",
            )));
        }
        let asked = wanted["resourceSubscriptions"]
            .as_array()
            .map_or(&[][..], Vec::as_slice);
        let mut clients = self.clients.lock();
        let interests = clients.entry(request.session().id).or_default();
        if interests.listeners.len() >= MAX_SUBSCRIPTIONS
            || interests.listened_uris().count() + asked.len() > MAX_SUBSCRIPTIONS
        {
            return request.answer(Err(too_many()));
        }
        let listener = Listener {
            request,
            lists: Section::ALL
                .into_iter()
                .filter(|section| wanted[list_flag(*section)] == true)
                .collect(),
            uris: asked
                .iter()
                .filter_map(Json::as_str)
                .filter(|uri| is_resource(catalog, uri))
                .map(String::from)
                .collect(),
        };
        let mut granted: Json = listener
            .lists
            .iter()
            .map(|section| (list_flag(*section), true))
            .collect();
        if !asked.is_empty() {
            granted["resourceSubscriptions"] = json!(listener.uris);
        }
        listener.notify(
            "notifications/subscriptions/acknowledged",
            json!({"notifications": granted}),
        );
        interests.listeners.push(listener);
        self.notices.flag(Notice::SubscriptionsChanged);
    }

    pub fn stop_listening(&self, client: ClientId, id: &Id) {
        if let Some(Interests { listeners, .. }) = self.clients.lock().get_mut(&client)
            && listeners.extract_if(.., |it| it.request.id == *id).count() > 0
        {
            self.notices.flag(Notice::SubscriptionsChanged);
        }
    }

    /// Forgets all that `client` follows, and answers its listening requests.
    pub fn end(&self, client: ClientId) {
        let Some(interests) = self.clients.lock().remove(&client) else {
            return;
        };
        for listener in interests.listeners {
            let result = listener.tagged(json!({}));
            listener.request.answer(Ok(result));
        }
        self.notices.flag(Notice::SubscriptionsChanged);
    }
}
