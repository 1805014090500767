//! The tools, resources and prompts that clients can see.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::json;

use super::arguments::{Origin, interpret};
use super::budget::quoted;
use super::schema::Schema;
use super::selection::Selection;
use super::template::Template;
use crate::protocol::{Json, Object, Revision, RpcError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Tools,
    Resources,
    Prompts,
}

impl Section {
    pub const ALL: [Self; 3] = [Self::Tools, Self::Resources, Self::Prompts];

    pub fn name(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Resources => "resources",
            Self::Prompts => "prompts",
        }
    }
}

/// One tool, resource or prompt, known to be fit for every client.
pub struct Definition {
    section: Section,
    /// A tool's or prompt's name, or a resource's URI or URI template.
    pub key: String,
    pub description: Json,
    group: Option<String>,
    input: Option<Schema>,
    output: Option<Schema>,
    template: Option<Template>,
}

impl Definition {
    /// Checks `description`, which is as the section's list has it, but may also name a `group`.
    pub fn new(section: Section, mut description: Json) -> Result<Self, String> {
        let fields = description
            .as_object_mut()
            .ok_or("the description is no object")?;
        fields.retain(|_, value| !value.is_null());
        let group = fields.get("group").and_then(Json::as_str).map(Into::into);
        fields.retain(|name, _| name != "group");
        let is_tool = section == Section::Tools;
        if is_tool {
            fields.entry("inputSchema").or_insert_with(|| json!({}));
        }
        let mut schema = |name: &str| {
            let compiled = fields
                .get_mut(name)
                .filter(|_| is_tool)
                .map(Schema::compile);
            compiled
                .transpose()
                .map_err(|problem| format!("{name}: {problem}"))
        };
        let (input, output) = (schema("inputSchema")?, schema("outputSchema")?);
        check_field_types(fields)?;
        let text = |name: &str| fields.get(name).and_then(Json::as_str);
        let template = text("uriTemplate").map(Template::parse).transpose()?;
        let key = text("uriTemplate")
            .or(text("uri"))
            .or(text("name"))
            .ok_or("it has no name")?
            .to_owned();
        Ok(Self {
            section,
            key,
            description,
            group,
            input,
            output,
            template,
        })
    }

    pub fn check_arguments(&self, arguments: &Json) -> Result<(), String> {
        let Some(Err(problems)) = self.input.as_ref().map(|schema| schema.check(arguments)) else {
            return Ok(());
        };
        let known = self.description["inputSchema"]["properties"]
            .as_object()
            .into_iter()
            .flatten();
        let known = known
            .map(|(name, _)| name.as_str())
            .collect::<Vec<_>>()
            .join(", ");
        let known = if known.is_empty() {
            "no arguments"
        } else {
            &known
        };
        Err(format!(
            "Invalid arguments for {}: {problems}. It takes {known}.",
            self.key
        ))
    }

    /// Makes `arguments` what the tool's schema says that their sender meant.
    pub fn interpret_arguments(&self, arguments: &mut Json, origin: Origin) {
        interpret(&self.description["inputSchema"], arguments, origin);
    }

    /// Whether a client with `selection` is offered this. Only tools are selected.
    pub(super) fn is_in(&self, selection: Option<&Selection>) -> bool {
        self.section != Section::Tools
            || selection.is_none_or(|it| it.has(&self.key, self.group.as_deref()))
    }

    pub(super) fn output_schema(&self) -> Option<&Schema> {
        self.output.as_ref()
    }
}

/// One wrong type would make a strict client reject the whole list.
fn check_field_types(fields: &Object) -> Result<(), String> {
    let hints = fields
        .get("annotations")
        .map(|hints| hints.as_object().ok_or("annotations must be an alist"));
    for (name, value) in fields
        .iter()
        .chain(hints.transpose()?.into_iter().flatten())
    {
        if ["name", "title", "description", "mimeType"].contains(&name.as_str())
            && !value.is_string()
        {
            return Err(format!("{name} must be a string"));
        }
        if name.ends_with("Hint") && !value.is_boolean() {
            return Err(format!("{name} must be t or :false"));
        }
    }
    Ok(())
}

#[derive(Default)]
struct Shelf {
    defined: HashMap<String, Arc<Definition>>,
    listed: Vec<Arc<Definition>>,
}

#[derive(Default)]
pub struct Catalog([Shelf; Section::ALL.len()]);

impl Catalog {
    /// Clients see `definition` once it is published.
    pub fn define(&mut self, definition: Definition) {
        self.0[definition.section as usize]
            .defined
            .insert(definition.key.clone(), Arc::new(definition));
    }

    /// Returns whether the list has changed.
    pub fn publish(&mut self, section: Section, listed: &[String], hidden: &[String]) -> bool {
        let shelf = &mut self.0[section as usize];
        shelf
            .defined
            .retain(|key, _| listed.contains(key) || hidden.contains(key));
        let listed: Vec<_> = listed
            .iter()
            .filter_map(|key| shelf.defined.get(key).cloned())
            .collect();
        let before = std::mem::replace(&mut shelf.listed, listed);
        !before
            .iter()
            .map(|old| &old.description)
            .eq(shelf.listed.iter().map(|new| &new.description))
    }

    /// The result of one of the four list methods.
    pub fn list(&self, method: &str, revision: Revision, selection: Option<&Selection>) -> Json {
        let (section, field) = match method {
            "tools/list" => (Section::Tools, "tools"),
            "prompts/list" => (Section::Prompts, "prompts"),
            "resources/list" => (Section::Resources, "resources"),
            _ => (Section::Resources, "resourceTemplates"),
        };
        let wanted = |definition: &&Arc<Definition>| {
            definition.template.is_some() == (field == "resourceTemplates")
                && definition.is_in(selection)
        };
        let entries = self.listed(section).iter().filter(wanted);
        json!({field: entries.map(|entry| revision.shape_description(&entry.description)).collect::<Json>()})
    }

    pub fn named(&self, section: Section, key: &str) -> Result<Arc<Definition>, RpcError> {
        self.listed(section).iter().find(|definition| definition.key == key).cloned().ok_or_else(|| {
            let (list, key_shown) = (section.name(), quoted(key));
            RpcError::invalid_params(if self.0[section as usize].defined.contains_key(key) {
                format!(
                    "{key_shown} is turned off in this Emacs, or needs a package that is missing. The user decides with \
                     mcp-server-emacs-tools-enabled, mcp-server-tools-filter and mcp-server-security-read-only."
                )
            } else {
                format!("Unknown {}: {key_shown}. See {list}/list.", list.trim_end_matches('s'))
            })
        })
    }

    /// The resource at `uri`, with its variables. An exact URI wins over a template.
    pub fn resource(&self, uri: &str) -> Option<(Arc<Definition>, Json)> {
        let resources = self.listed(Section::Resources);
        let exact = resources
            .iter()
            .find(|resource| resource.template.is_none() && resource.key == uri);
        exact
            .map(|resource| (Arc::clone(resource), json!({})))
            .or_else(|| {
                resources.iter().find_map(|resource| {
                    Some((Arc::clone(resource), resource.template.as_ref()?.bind(uri)?))
                })
            })
    }

    fn listed(&self, section: Section) -> &[Arc<Definition>] {
        &self.0[section as usize].listed
    }
}
