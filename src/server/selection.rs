//! The tools that one client has confined itself to, with the bridge's `--tools`.

use std::collections::BTreeSet;

use crate::protocol::Json;

/// Names of tools and of groups.
#[derive(Clone, Hash)]
pub struct Selection(BTreeSet<String>);

impl Selection {
    /// The notification by which a client makes its selection. Only the first counts.
    pub const METHOD: &str = "notifications/emacs-mcp/tools";

    /// Reads names that commas or spaces part.
    pub fn parse(text: &str) -> Self {
        let names = text.split(|it: char| it == ',' || it.is_whitespace());
        Self(names.filter(|it| !it.is_empty()).map(Into::into).collect())
    }

    pub fn from_params(params: &Json) -> Self {
        Self::parse(params["tools"].as_str().unwrap_or_default())
    }

    pub fn to_params(&self) -> Json {
        Json::from_iter([("tools", Vec::from_iter(self.names()).join(","))])
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn has(&self, tool: &str, group: Option<&str>) -> bool {
        self.0.contains(tool) || group.is_some_and(|group| self.0.contains(group))
    }
}
