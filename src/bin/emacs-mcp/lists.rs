//! The last known lists of tools, resources and prompts, kept for a host that starts before Emacs.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

use mcp_server_native::protocol::{Json, Revision};
use mcp_server_native::server::Selection;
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
        let lists = built_in();
        let entries = lists[self.member].as_array().into_iter().flatten();
        entries
            .map(|entry| revision.shape_description(entry))
            .collect()
    }
}

fn built_in() -> Json {
    serde_json::from_str(BUILT_IN).unwrap_or_default()
}

/// The names in `selection` that are neither a built-in tool's nor its group's.
pub fn not_built_in(selection: &Selection) -> Vec<&str> {
    let lists = built_in();
    let is_known = |name: &&str| {
        let mut groups = lists["groups"].as_object().into_iter().flatten();
        groups.any(|(tool, group)| tool == name || group == name)
    };
    selection.names().filter(|name| !is_known(name)).collect()
}

pub struct Lists {
    directory: PathBuf,
    selection: Option<Selection>,
}

impl Lists {
    pub fn new(home: &Path, socket_name: &str, selection: Option<Selection>) -> Self {
        Self {
            selection,
            directory: state_directory(home).join("lists").join(socket_name),
        }
    }

    /// The result that was last seen, or else the built-in entries.
    pub fn recall(&self, list: List, revision: Revision) -> Json {
        let selection = self.selection_of(list);
        let entries = read(&self.file(list, revision, selection)).unwrap_or_else(|| {
            let mut all =
                read(&self.file(list, revision, None)).unwrap_or_else(|| list.built_in(revision));
            if let Some(selection) = selection {
                let groups = built_in()["groups"].take();
                all.retain(|tool| {
                    let name = tool["name"].as_str().unwrap_or_default();
                    selection.has(name, groups[name].as_str())
                });
            }
            all
        });
        json!({list.member: entries})
    }

    pub fn remember(&self, list: List, revision: Revision, result: &Json) {
        let entries = &result[list.member];
        let file = self.file(list, revision, self.selection_of(list));
        if read(&file).as_ref() != entries.as_array() {
            // A home that cannot be written costs only the lists of a stopped Emacs.
            let _ = write_privately(&file, entries.to_string().as_bytes());
        }
    }

    fn selection_of(&self, list: List) -> Option<&Selection> {
        self.selection.as_ref().filter(|_| list.family == "tools")
    }

    /// Each selection has its own file, so that one host's does not narrow another's list.
    fn file(&self, list: List, revision: Revision, selection: Option<&Selection>) -> PathBuf {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let mark = selection.map_or(String::new(), |it| format!("-{:x}", hasher.hash_one(it)));
        let name = format!("{}-{}{mark}.json", list.member, revision.name());
        self.directory.join(name)
    }
}

fn read(file: &Path) -> Option<Vec<Json>> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}
