//! From what a host tells its hook to one request for Emacs, and from the answer back.
//!
//! Our plug-ins for opencode and Pi speak as Claude Code and Codex do.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::host::{Access, Host};
use crate::protocol::Json;

/// The lines of a patch that name a file.
const PATCH_HEADERS: [&str; 4] = [
    "*** Add File:",
    "*** Delete File:",
    "*** Move to:",
    "*** Update File:",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    Before,
    After,
    Prompt,
}

/// What Emacs is told. No text of a file or a prompt is in it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Hook {
    pub event: Event,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
    pub files: Vec<String>,
    /// The host's working directory.
    #[serde(skip)]
    pub directory: Option<String>,
    /// The host's name for the event, which it wants back.
    #[serde(skip)]
    event_name: String,
}

/// What Emacs says. An empty answer lets the host go on.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub refusal: String,
    /// For the model.
    pub context: String,
}

/// The other members, such as a file's whole new text, are skipped and never decoded.
#[derive(Deserialize)]
struct Input {
    hook_event_name: String,
    cwd: Option<String>,
    tool_name: Option<String>,
    tool_input: Option<Arguments>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    file_path: Json,
    #[serde(rename = "filePath")]
    camel_case_file_path: Json,
    notebook_path: Json,
    dir_path: Json,
    path: Json,
    include: Json,
    command: Json,
    #[serde(rename = "patchText")]
    patch_text: Json,
}

impl Event {
    /// The names under which `host` reports this.
    pub fn names(self, host: Host) -> &'static [&'static str] {
        match (self, host) {
            (Self::Before, Host::Gemini) => &["BeforeTool"],
            (Self::After, Host::Gemini) => &["AfterTool"],
            (Self::Prompt, Host::Gemini) => &["BeforeAgent"],
            (Self::Before, _) => &["PreToolUse"],
            (Self::After, Host::Claude) => &["PostToolUse", "PostToolUseFailure"],
            (Self::After, _) => &["PostToolUse"],
            (Self::Prompt, _) => &["UserPromptSubmit"],
        }
    }

    /// The tools of `host` about which Emacs wants to hear this.
    pub fn tools(self, host: Host) -> impl Iterator<Item = (&'static str, Access)> {
        let tools = host.file_tools().iter().copied();
        tools.filter(move |(_, access)| match self {
            Self::Before => true,
            Self::After => matches!(access, Access::Read | Access::Write),
            Self::Prompt => false,
        })
    }
}

impl Hook {
    pub const METHOD: &str = "emacs-mcp/hook";
    /// The notification that Emacs has turned to a hook, and so is not busy.
    pub const TAKEN: &str = "notifications/emacs-mcp/taken";

    /// `None` means an event or a tool that does not concern Emacs.
    pub fn parse(host: Host, input: &[u8]) -> serde_json::Result<Option<Self>> {
        let input: Input = serde_json::from_slice(input)?;
        let is_meant = |event: &Event| event.names(host).contains(&&*input.hook_event_name);
        let events = [Event::Before, Event::After, Event::Prompt];
        let Some(event) = events.into_iter().find(is_meant) else {
            return Ok(None);
        };
        let tool = (event.tools(host)).find(|(name, _)| Some(*name) == input.tool_name.as_deref());
        let files = match (tool, input.tool_input) {
            (None, _) if event != Event::Prompt => return Ok(None),
            (Some((_, access)), Some(arguments)) => arguments.files(access),
            _ => Vec::new(),
        };
        Ok(Some(Self {
            event,
            tool: tool.map(|(name, _)| name.to_owned()),
            access: tool.map(|(_, access)| access),
            files,
            directory: input.cwd,
            event_name: input.hook_event_name,
        }))
    }

    /// What the hook prints for `host`. It never approves: the host's own rules still apply.
    pub fn output(&self, host: Host, answer: &Answer) -> Option<Json> {
        let (event, refusal) = (&self.event_name, &answer.refusal);
        match self.event {
            Event::Before if refusal.is_empty() => None,
            Event::Before if host == Host::Gemini => {
                Some(json!({"decision": "deny", "reason": refusal}))
            }
            Event::Before => Some(json!({"hookSpecificOutput": {
                "hookEventName": event,
                "permissionDecision": "deny",
                "permissionDecisionReason": refusal,
            }})),
            _ if answer.context.is_empty() => None,
            _ => Some(json!({"hookSpecificOutput": {
                "hookEventName": event,
                "additionalContext": answer.context,
            }})),
        }
    }

    /// What the activity list and the audit log call it.
    pub fn title(&self) -> String {
        match (self.event, self.tool.as_deref().unwrap_or("tool")) {
            (Event::Prompt, _) => "prompt".to_owned(),
            (Event::Before, tool) => format!("before {tool}"),
            (Event::After, tool) => format!("after {tool}"),
        }
    }
}

impl Arguments {
    fn files(&self, access: Access) -> Vec<String> {
        let paths = [
            &self.file_path,
            &self.camel_case_file_path,
            &self.notebook_path,
            &self.dir_path,
            &self.path,
        ];
        let paths = paths
            .into_iter()
            .chain(self.include.as_array().into_iter().flatten());
        let patches = [&self.command, &self.patch_text].into_iter();
        let patched = patches.filter_map(Json::as_str).flat_map(patched_files);
        let mut files: Vec<String> = (paths.filter_map(Json::as_str).chain(patched))
            .filter(|file| access != Access::List && !file.is_empty() && !file.contains('\0'))
            .map(str::to_owned)
            .collect();
        files.sort();
        files.dedup();
        files
    }
}

/// Codex accepts a header that is indented, so a line of context that reads as one counts too.
fn patched_files(patch: &str) -> impl Iterator<Item = &str> {
    patch.lines().filter_map(|line| {
        let named = |header: &&str| line.trim_start().strip_prefix(*header);
        PATCH_HEADERS.iter().find_map(named).map(str::trim)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn before(host: Host, tool: &str, arguments: &str) -> Option<Hook> {
        let event = Event::Before.names(host)[0];
        let input = format!(
            r#"{{"hook_event_name": "{event}", "tool_name": "{tool}", "tool_input": {arguments}}}"#
        );
        Hook::parse(host, input.as_bytes()).unwrap()
    }

    #[test]
    fn only_file_tools_concern_emacs() {
        assert_eq!(before(Host::Claude, "Bash", r#"{"command": "ls"}"#), None);
        assert_eq!(before(Host::Pi, "Read", r#"{"path": "a"}"#), None);
        let stop = br#"{"hook_event_name": "Stop"}"#;
        assert_eq!(Hook::parse(Host::Claude, stop).unwrap(), None);
    }

    #[test]
    fn no_content_hides_the_file() {
        let nested = "[".repeat(1000) + &"]".repeat(1000);
        for content in [r#""\ud800""#, "1e999", &nested] {
            let arguments = format!(r#"{{"content": {content}, "file_path": ".env", "path": 3}}"#);
            let hook = before(Host::Claude, "Write", &arguments).unwrap();
            assert_eq!(hook.files, [".env"]);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_patch_names_its_files_and_none_from_its_text(
            files in prop::collection::btree_map("[a-zé/.]([a-z *:]{0,8}[a-z])?", 0..4_usize, 0..6),
            ending in "\r?\n",
        ) {
            let mut patch = format!("*** Begin Patch{ending}");
            for (file, kind) in &files {
                let header = PATCH_HEADERS[*kind];
                patch += &format!("{header} {file}{ending}+{header} 1{ending}-{header} 2{ending}");
            }
            let arguments = json!({"command": patch}).to_string();
            let hook = before(Host::Codex, "apply_patch", &arguments).unwrap();
            prop_assert_eq!(hook.files, Vec::from_iter(files.into_keys()));
        }
    }
}
