//! The last known lists of tools, resources and prompts, kept for a host that starts before Emacs.

use std::fs;
use std::path::{Path, PathBuf};

use mcp_server_native::protocol::{Json, Revision};
use mcp_server_native::transport::discovery::{state_directory, write_privately};
use serde_json::json;

/// What a bare Emacs offers, as `make docs` records it. Some hosts ask only once.
const BUILT_IN: &str = include_str!("built-in.json");

/// A list that a host may ask for.
#[derive(Clone, Copy)]
pub struct List {
    /// What the protocol calls it in `notifications/FAMILY/list_changed`.
    pub family: &'static str,
    member: &'static str,
}

impl List {
    pub fn asked_by(method: &str) -> Option<Self> {
        let (family, member) = match method {
            "tools/list" => ("tools", "tools"),
            "prompts/list" => ("prompts", "prompts"),
            "resources/list" => ("resources", "resources"),
            "resources/templates/list" => ("resources", "resourceTemplates"),
            _ => return None,
        };
        Some(Self { family, member })
    }

    fn built_in(self, revision: Revision) -> Vec<Json> {
        let lists: Json = serde_json::from_str(BUILT_IN).unwrap_or_default();
        let entries = lists[self.member].as_array().into_iter().flatten();
        entries
            .map(|entry| revision.shape_description(entry))
            .collect()
    }
}

pub struct Lists {
    directory: PathBuf,
}

impl Lists {
    pub fn new(home: &Path, socket_name: &str) -> Self {
        Self {
            directory: state_directory(home).join("lists").join(socket_name),
        }
    }

    /// The result that was last seen, or else the built-in entries.
    pub fn recall(&self, list: List, revision: Revision) -> Json {
        let entries = self.read(list, revision);
        json!({list.member: entries.unwrap_or_else(|| list.built_in(revision))})
    }

    pub fn remember(&self, list: List, revision: Revision, result: &Json) {
        let entries = &result[list.member];
        if self.read(list, revision).as_ref() != entries.as_array() {
            // A home that cannot be written costs only the lists of a stopped Emacs.
            let _ = write_privately(&self.file(list, revision), entries.to_string().as_bytes());
        }
    }

    fn read(&self, list: List, revision: Revision) -> Option<Vec<Json>> {
        serde_json::from_slice(&fs::read(self.file(list, revision)).ok()?).ok()
    }

    fn file(&self, list: List, revision: Revision) -> PathBuf {
        let name = format!("{}-{}.json", list.member, revision.name());
        self.directory.join(name)
    }
}
