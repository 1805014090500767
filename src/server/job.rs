//! A request that needs the editor, checked against the catalog.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;

use super::budget::{prefix, quoted};
use super::catalog::{Catalog, Definition};
use super::{Origin, Section, Selection};
use crate::hosts::{Event, Hook};
use crate::protocol::{Json, Object, Revision, RpcError};

pub type CallId = u64;

/// A hook's title is shown in lists, so a longer one is cut.
const MAX_TITLE_CHARS: usize = 80;

#[derive(Clone)]
pub enum Work {
    Tool(Arc<Definition>),
    Prompt(Arc<Definition>),
    Resource {
        resource: Arc<Definition>,
        uri: String,
    },
    /// Of an argument of this prompt or resource template.
    Completion(Arc<Definition>),
    /// The projects that are open, for the bridge's choice among several Emacsen.
    Directories,
    /// What a host does with a tool of its own, or its prompt.
    Hook {
        event: Event,
        title: String,
    },
}

pub struct Job {
    pub work: Work,
    pub arguments: Json,
}

impl Job {
    /// Takes the arguments out of `params`. `None` means that `method` is no job.
    pub(super) fn parse(
        catalog: &Catalog,
        selection: Option<&Selection>,
        revision: Revision,
        method: &str,
        params: &mut Json,
    ) -> Option<Result<Self, RpcError>> {
        Some(match method {
            "tools/call" => Self::tool(catalog, selection, params),
            "prompts/get" => Self::prompt(catalog, params),
            "resources/read" => Self::resource(catalog, revision, params),
            "completion/complete" => Self::completion(catalog, params),
            "emacs-mcp/directories" => Ok(Self {
                work: Work::Directories,
                arguments: json!({}),
            }),
            Hook::METHOD => Self::hook(params),
            _ => return None,
        })
    }

    pub fn kind(&self) -> &'static str {
        match self.work {
            Work::Tool(_) => "tool",
            Work::Prompt(_) => "prompt",
            Work::Resource { .. } => "resource",
            Work::Completion(_) => "completion",
            Work::Directories => "directories",
            Work::Hook { .. } => "hook",
        }
    }

    /// The name under which Lisp has the handler.
    pub fn name(&self) -> &str {
        match &self.work {
            Work::Tool(definition) | Work::Prompt(definition) | Work::Completion(definition) => {
                &definition.key
            }
            Work::Resource { resource, .. } => &resource.key,
            Work::Directories => "directories",
            Work::Hook { title, .. } => title,
        }
    }

    /// A hook does not wait for a busy Emacs, which must still hear of what has been done.
    pub(super) fn outlives_its_client(&self) -> bool {
        matches!(self.work, Work::Hook { event, .. } if event == Event::After)
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        (self.kind(), self.name(), &self.arguments)
            == (other.kind(), other.name(), &other.arguments)
    }

    /// Checks a tool's arguments against its schema.
    pub(super) fn check_arguments(&self) -> Result<(), String> {
        match &self.work {
            Work::Tool(tool) => tool.check_arguments(&self.arguments),
            _ => Ok(()),
        }
    }

    fn tool(
        catalog: &Catalog,
        selection: Option<&Selection>,
        params: &mut Json,
    ) -> Result<Self, RpcError> {
        let tool = catalog.named(Section::Tools, string(params, "name")?)?;
        if !tool.is_in(selection) {
            return Err(RpcError::invalid_params(format!(
                "{} is not offered to this client. The user decides with --tools, among the arguments of emacs-mcp.",
                tool.key
            )));
        }
        let mut arguments = take_arguments(params)?.into();
        tool.interpret_arguments(&mut arguments, Origin::Json);
        Ok(Self {
            work: Work::Tool(tool),
            arguments,
        })
    }

    fn prompt(catalog: &Catalog, params: &mut Json) -> Result<Self, RpcError> {
        let prompt = catalog.named(Section::Prompts, string(params, "name")?)?;
        let mut arguments = take_arguments(params)?;
        arguments.retain(|_, value| !value.is_null());
        if let Some((name, _)) = arguments.iter().find(|(_, value)| !value.is_string()) {
            return Err(RpcError::invalid_params(format!(
                "The argument {} must be a string.",
                quoted(name)
            )));
        }
        let declared = prompt.description["arguments"]
            .as_array()
            .into_iter()
            .flatten();
        let required: Vec<_> = declared
            .filter(|argument| argument["required"] == true)
            .filter_map(|it| it["name"].as_str())
            .collect();
        arguments.retain(|name, value| value != "" || required.contains(&name.as_str()));
        if let Some(name) = required.iter().find(|name| !arguments.contains_key(**name)) {
            return Err(RpcError::invalid_params(format!(
                "The prompt {} needs the argument {name}.",
                prompt.key
            )));
        }
        Ok(Self {
            work: Work::Prompt(prompt),
            arguments: arguments.into(),
        })
    }

    fn resource(catalog: &Catalog, revision: Revision, params: &Json) -> Result<Self, RpcError> {
        let uri = string(params, "uri")?;
        let (resource, arguments) = catalog
            .resource(uri)
            .ok_or_else(|| unknown_resource(revision, uri))?;
        Ok(Self {
            work: Work::Resource {
                resource,
                uri: uri.to_owned(),
            },
            arguments,
        })
    }

    fn hook(params: &Json) -> Result<Self, RpcError> {
        let hook = Hook::deserialize(params).map_err(|_| {
            RpcError::invalid_params("A hook has an event, and a list of the names of files.")
        })?;
        let title = prefix(&hook.title(), MAX_TITLE_CHARS).replace(char::is_control, " ");
        let event = hook.event;
        Ok(Self {
            work: Work::Hook { event, title },
            arguments: json!(hook),
        })
    }

    fn completion(catalog: &Catalog, params: &Json) -> Result<Self, RpcError> {
        let (reference, argument) = (&params["ref"], &params["argument"]);
        let (kind, owner) = match string(reference, "type")? {
            "ref/prompt" => (
                "prompt",
                catalog.named(Section::Prompts, string(reference, "name")?)?,
            ),
            "ref/resource" => (
                "resource",
                catalog.named(Section::Resources, string(reference, "uri")?)?,
            ),
            _ => {
                return Err(RpcError::invalid_params(
                    "ref.type must be ref/prompt or ref/resource.",
                ));
            }
        };
        let mut context = params["context"]["arguments"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        context.retain(|_, value| value.is_string());
        let (name, value) = (string(argument, "name")?, string(argument, "value")?);
        let arguments = json!({"of": kind, "argument": name, "value": value, "context": context});
        Ok(Self {
            work: Work::Completion(owner),
            arguments,
        })
    }
}

pub(super) fn unknown_resource(revision: Revision, uri: &str) -> RpcError {
    let message = format!(
        "Resource not found: {}. See resources/list and resources/templates/list.",
        quoted(uri)
    );
    revision.resource_not_found(uri, message)
}

pub(super) fn string<'a>(object: &'a Json, key: &str) -> Result<&'a str, RpcError> {
    object[key]
        .as_str()
        .ok_or_else(|| RpcError::invalid_params(format!("The parameter {key} must be a string.")))
}

fn take_arguments(params: &mut Json) -> Result<Object, RpcError> {
    match params.get_mut("arguments").map(Json::take) {
        None | Some(Json::Null) => Ok(Object::new()),
        Some(Json::Object(arguments)) => Ok(arguments),
        Some(_) => Err(RpcError::invalid_params(
            "The parameter arguments must be an object.",
        )),
    }
}
