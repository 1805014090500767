//! What one call has asked its client, and what it has heard so far.

use std::time::{Duration, Instant};

use serde_json::json;

use super::Reply;
use super::request::Request;
use super::session::Profile;
use crate::protocol::{Id, Json, Message, Object, Revision, RpcError};

/// A stateless client may never return with its input, so further calls get an error.
pub const MAX_PARKED_CALLS: usize = 1024;
pub const MAX_PARKED_TIME: Duration = Duration::from_secs(600);

/// A real key with its answer takes about a hundred.
pub const MAX_LATE_ANSWER_BYTES: usize = 1024;

#[derive(Clone, Copy)]
pub enum QuestionKind {
    Elicitation,
    Sampling,
    Roots,
}

impl QuestionKind {
    pub fn parse(name: &str) -> Option<Self> {
        [Self::Elicitation, Self::Sampling, Self::Roots]
            .into_iter()
            .find(|kind| kind.capability() == name)
    }

    fn capability(self) -> &'static str {
        match self {
            Self::Elicitation => "elicitation",
            Self::Sampling => "sampling",
            Self::Roots => "roots",
        }
    }

    pub(super) fn method(self) -> &'static str {
        match self {
            Self::Elicitation => "elicitation/create",
            Self::Sampling => "sampling/createMessage",
            Self::Roots => "roots/list",
        }
    }

    /// The part of the capability that a question with `params` needs, if any.
    fn feature(self, params: &Json) -> Option<&str> {
        match self {
            Self::Elicitation => Some(params["mode"].as_str().unwrap_or("form")),
            Self::Sampling if params.get("tools").or(params.get("toolChoice")).is_some() => {
                Some("tools")
            }
            _ => None,
        }
    }

    pub(super) fn is_supported_by(self, profile: &Profile, params: &Json) -> bool {
        let Some(features) = profile.capabilities[self.capability()].as_object() else {
            return false;
        };
        // An empty capability stands for forms alone.
        let has = |feature| {
            features.contains_key(feature) || (feature == "form" && !features.contains_key("url"))
        };
        (profile.revision.has_elicitation() || !matches!(self, Self::Elicitation))
            && self.feature(params).is_none_or(has)
    }
}

pub struct Question {
    pub key: String,
    pub kind: QuestionKind,
    pub params: Json,
}

impl Question {
    /// What a client must declare to be asked this. Forms go without saying.
    pub(super) fn requirement(&self) -> (String, Json) {
        let features = match self.kind.feature(&self.params) {
            None | Some("form") => json!({}),
            Some(feature) => json!({feature: {}}),
        };
        (self.kind.capability().to_owned(), features)
    }
}

pub(super) struct Parked {
    pub token: String,
    pub since: Instant,
    /// Set when the call ends before the client is back.
    pub reply: Option<Reply>,
}

#[derive(Default)]
pub(super) struct Inquiry {
    /// Each with the id of its request, once that is sent.
    pub unanswered: Vec<(Question, Option<Id>)>,
    pub answers: Object,
    /// Answers that came with the request, and that no question has claimed yet.
    pub supplied: Object,
    pub parked: Option<Parked>,
    /// What a stateless client is told if the call fails for want of a capability.
    pub refusal: Option<RpcError>,
}

impl Inquiry {
    pub fn new(revision: Revision, params: Json) -> Self {
        let supplied = if revision.is_stateless() {
            responses_in(params)
        } else {
            Object::new()
        };
        Self {
            supplied,
            ..Self::default()
        }
    }

    pub fn is_parked(&self) -> bool {
        self.parked.is_some()
    }

    pub fn is_abandoned(&self) -> bool {
        self.parked
            .as_ref()
            .is_some_and(|parked| parked.since.elapsed() > MAX_PARKED_TIME)
    }

    pub fn has_kept_reply(&self) -> bool {
        self.parked
            .as_ref()
            .is_some_and(|parked| parked.reply.is_some())
    }

    pub fn keep_for_retry(&mut self, reply: Reply) {
        if let Some(parked) = &mut self.parked {
            parked.reply = Some(reply);
        }
    }

    /// Drops the open questions, and tells the client so through `request`.
    pub fn withdraw(&mut self, request: Option<&Request>) {
        self.answers.clear();
        for id in self.unanswered.drain(..).filter_map(|(_, id)| id) {
            if let Some(request) = request {
                request.session().send(&Message::cancellation(&id));
            }
        }
    }

    pub fn claim_supplied(&mut self) {
        self.unanswered.retain(|(question, _)| {
            let answer = self.supplied.remove(&question.key).filter(Json::is_object);
            answer
                .map(|answer| self.answers.insert(question.key.clone(), answer))
                .is_none()
        });
    }

    pub fn take_answers(&mut self) -> Json {
        std::mem::take(&mut self.answers).into()
    }
}

pub(super) fn responses_in(mut params: Json) -> Object {
    match params.get_mut("inputResponses").map(Json::take) {
        Some(Json::Object(responses)) => responses,
        _ => Object::new(),
    }
}
