//! From what a handler returned to the result that its client is sent.
//!
//! Every result passes through here, where it is first redacted and then cut:
//! the other way round, half a secret would no longer be recognised.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::json;

use super::catalog::Definition;
use super::request::Request;
use super::session::Profile;
use super::{Budget, Work, quirks};
use crate::protocol::{Json, Revision, RpcError, weigh};
use crate::security::redaction::{known, redact, redact_json};

const MAX_COMPLETIONS: usize = 100;

pub enum Payload {
    Text(String),
    /// A tool's content, a resource's contents or a prompt's messages.
    Items(Vec<Json>),
    Listing(Json),
    Failure(String),
    NotFound(String),
}

pub struct Reply {
    pub payload: Payload,
    /// One word, for the audit log.
    pub outcome: &'static str,
    pub budget: Budget,
}

impl Reply {
    pub(super) fn failed(outcome: &'static str, message: String) -> Self {
        Self {
            payload: Payload::Failure(message),
            outcome,
            budget: Budget::default(),
        }
    }

    pub(super) fn failure(&self) -> Option<&str> {
        match &self.payload {
            Payload::Failure(message) | Payload::NotFound(message) => Some(message),
            _ => None,
        }
    }

    pub(super) fn send(self, request: Request, work: &Work) {
        let weight = match &self.payload {
            Payload::Text(text) | Payload::Failure(text) | Payload::NotFound(text) => text.len(),
            Payload::Items(items) => items.iter().map(weigh).sum(),
            Payload::Listing(listing) => weigh(listing),
        };
        let (work, profile) = (work.clone(), Arc::clone(&request.profile));
        let render = known::as_released_now(move || self.render(&work, &profile));
        request.answer_later(weight, render);
    }

    fn render(self, work: &Work, client: &Profile) -> Result<Json, RpcError> {
        let revision = client.revision;
        let Self {
            payload, budget, ..
        } = self;
        let mut payload = redacted(payload);
        if let Work::Tool(tool) = work {
            payload = structured_as_declared(tool, payload);
        }
        payload = fitted(payload, &budget, &client.name);
        if let Work::Tool(tool) = work {
            payload = unless_cut_out_of_shape(tool, payload);
        }
        match (work, payload) {
            (Work::Tool(_), Payload::Failure(message) | Payload::NotFound(message)) => {
                Ok(tool_error(message))
            }
            (Work::Hook { .. }, Payload::Text(text)) => Ok(wrap("context", text)),
            (Work::Hook { .. }, Payload::Failure(message)) => {
                let reason = message.strip_prefix(ERROR_PREFIX).unwrap_or(&message);
                Ok(wrap("refusal", reason))
            }
            (Work::Hook { .. }, _) => Ok(json!({})),
            (Work::Resource { uri, .. }, Payload::NotFound(message)) => {
                Err(revision.resource_not_found(uri, message))
            }
            (_, Payload::NotFound(message)) => Err(RpcError::invalid_params(message)),
            (_, Payload::Failure(message)) => Err(RpcError::new(RpcError::INTERNAL, message)),
            (Work::Tool(_), payload) => Ok(tool_result(payload, client)),
            (Work::Resource { resource, uri }, payload) => {
                Ok(revision.uncached(contents(payload, resource, uri)))
            }
            (Work::Prompt(prompt), payload) => Ok(messages(payload, prompt, revision)),
            (Work::Completion(_), payload) => Ok(completion(payload)),
            (Work::Directories, Payload::Listing(listing)) => Ok(listing),
            (Work::Directories, _) => Ok(json!({"directories": []})),
        }
    }
}

/// The answer to a call whose arguments do not fit the tool's schema.
pub(super) fn bad_arguments(revision: Revision, problem: &str) -> Result<Json, RpcError> {
    let problem = redact(problem);
    if revision.reports_bad_arguments_in_result() {
        Ok(tool_error(format!("{ERROR_PREFIX}{problem}")))
    } else {
        Err(RpcError::invalid_params(problem))
    }
}

/// Some clients read only the text, and not `isError`.
const ERROR_PREFIX: &str = "Error: ";

fn redacted(mut payload: Payload) -> Payload {
    match &mut payload {
        Payload::Text(text) | Payload::Failure(text) | Payload::NotFound(text) => {
            if let Cow::Owned(clean) = redact(text) {
                *text = clean;
            }
        }
        Payload::Items(items) => items.iter_mut().for_each(redact_item),
        Payload::Listing(listing) => redact_json(listing),
    }
    payload
}

/// Base64 data is left whole: it can look like a token by chance.
fn redact_item(item: &mut Json) {
    for (key, value) in item.as_object_mut().into_iter().flatten() {
        match key.as_str() {
            "data" | "blob" => {}
            "content" | "resource" if value.is_object() => redact_item(value),
            _ => redact_json(value),
        }
    }
}

/// Clients reject a result that lacks the structured content which the tool declares.
fn structured_as_declared(tool: &Definition, payload: Payload) -> Payload {
    let Some(schema) = tool.output_schema() else {
        return payload;
    };
    let listing = match payload {
        Payload::Listing(listing) => Some(listing),
        Payload::Text(text) => serde_json::from_str(&text).ok(),
        Payload::Items(_) => None,
        failure => return failure,
    };
    let checked = listing
        .ok_or_else(|| "it is no JSON object".to_owned())
        .and_then(|listing| {
            schema.check(&listing)?;
            Ok(Payload::Listing(listing))
        });
    checked.unwrap_or_else(|problem| {
        Payload::Failure(format!(
            "{} ran, but its result does not fit its output schema: {problem}.",
            tool.key
        ))
    })
}

/// Cutting adds a member and drops entries, which the tool's schema may not allow.
fn unless_cut_out_of_shape(tool: &Definition, payload: Payload) -> Payload {
    match (&payload, tool.output_schema()) {
        (Payload::Listing(listing), Some(schema))
            if listing["truncated"] == true && schema.check(listing).is_err() =>
        {
            Payload::Failure(format!(
                "{ERROR_PREFIX}{} ran, but its result is too large, and its output schema allows no part of it. \
                 Ask for less, or have the user raise mcp-server-max-result-chars.",
                tool.key
            ))
        }
        _ => payload,
    }
}

fn fitted(mut payload: Payload, budget: &Budget, client: &str) -> Payload {
    match &mut payload {
        Payload::Text(text) => budget.fit_texts(vec![text]),
        Payload::Failure(text) | Payload::NotFound(text) => {
            if !text.starts_with(ERROR_PREFIX) {
                text.insert_str(0, ERROR_PREFIX);
            }
            budget.fit_texts(vec![text]);
        }
        Payload::Items(items) => budget.fit_texts(items.iter_mut().filter_map(text_in).collect()),
        Payload::Listing(listing) => budget.fit_listing(listing, client),
    }
    payload
}

fn text_in(item: &mut Json) -> Option<&mut String> {
    match item {
        Json::String(text) => Some(text),
        Json::Object(fields) => {
            let (_, inner) = fields
                .iter_mut()
                .find(|(key, _)| ["text", "content", "resource"].contains(&key.as_str()))?;
            text_in(inner)
        }
        _ => None,
    }
}

/// An object with one member, which `json!` would copy.
fn wrap(key: &str, value: impl Into<Json>) -> Json {
    Json::from_iter([(key, value)])
}

fn text_content(text: String) -> Json {
    Json::from_iter([("type", "text".to_owned()), ("text", text)])
}

fn tool_error(message: String) -> Json {
    json!({"content": [text_content(message)], "isError": true})
}

/// The items of `payload`, where `from_text` makes one of plain text.
fn items(payload: Payload, from_text: impl FnOnce(String) -> Json) -> Vec<Json> {
    match payload {
        Payload::Items(items) => items,
        Payload::Listing(listing) => vec![from_text(listing.to_string())],
        Payload::Text(text) | Payload::Failure(text) | Payload::NotFound(text) => {
            vec![from_text(text)]
        }
    }
}

fn tool_result(payload: Payload, client: &Profile) -> Json {
    let revision = client.revision;
    let structured = match &payload {
        Payload::Listing(listing) if listing.is_object() && revision.has_structured_content() => {
            Some(listing.clone())
        }
        _ => quirks::invents_structured_content(&client.name).then(|| json!({})),
    };
    let mut content = items(payload, text_content);
    content
        .iter_mut()
        .for_each(|item| revision.shape_content(item));
    let mut result = wrap("content", content);
    if let Some(structured) = structured {
        result["structuredContent"] = structured;
    }
    result
}

fn contents(payload: Payload, resource: &Definition, uri: &str) -> Json {
    let implied = if matches!(payload, Payload::Listing(_)) {
        "application/json"
    } else {
        "text/plain"
    };
    let mime_type = resource.description["mimeType"].as_str().unwrap_or(implied);
    let mut contents = items(payload, |text| wrap("text", text));
    for fields in contents.iter_mut().filter_map(Json::as_object_mut) {
        fields.entry("uri").or_insert_with(|| uri.into());
        fields.entry("mimeType").or_insert_with(|| mime_type.into());
    }
    wrap("contents", contents)
}

fn messages(payload: Payload, prompt: &Definition, revision: Revision) -> Json {
    let mut messages = items(payload, |text| json!({"role": "user", "content": text}));
    for content in messages
        .iter_mut()
        .filter_map(|message| message.get_mut("content"))
    {
        if let Json::String(text) = content {
            *content = text_content(std::mem::take(text));
        }
        revision.shape_content(content);
    }
    let mut result = wrap("messages", messages);
    if let Some(description) = prompt.description.get("description") {
        result["description"] = description.clone();
    }
    result
}

fn completion(payload: Payload) -> Json {
    let Payload::Listing(Json::Array(mut values)) = payload else {
        return json!({"completion": {"values": []}});
    };
    let total = values.len();
    values.truncate(MAX_COMPLETIONS);
    json!({"completion": {"values": values, "total": total, "hasMore": total > MAX_COMPLETIONS}})
}
