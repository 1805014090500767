//! Each host's names for itself and for its file tools.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    Claude,
    Codex,
    Gemini,
    Opencode,
    Pi,
}

/// What a tool does with the files that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    /// It gives names, and no text.
    List,
    Search,
    Read,
    Write,
}

impl Host {
    pub const ALL: [Self; 5] = [
        Self::Claude,
        Self::Codex,
        Self::Gemini,
        Self::Opencode,
        Self::Pi,
    ];

    /// Its command, which also names it on our command line.
    pub fn program(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
            Self::Pi => "pi",
        }
    }

    /// What it calls itself as an MCP client, so that all its changes have one author.
    pub const fn client_name(self) -> &'static str {
        match self {
            Self::Claude => "claude-code",
            Self::Codex => "codex-mcp-client",
            Self::Gemini => "gemini-cli-mcp-client",
            Self::Opencode => "opencode",
            Self::Pi => "pi",
        }
    }

    pub fn file_tools(self) -> &'static [(&'static str, Access)] {
        use Access::{List, Read, Search, Write};
        match self {
            Self::Claude => &[
                ("Glob", List),
                ("Grep", Search),
                ("Read", Read),
                ("Edit", Write),
                ("MultiEdit", Write),
                ("NotebookEdit", Write),
                ("Write", Write),
            ],
            // It reads text with shell commands.
            Self::Codex => &[("view_image", Read), ("apply_patch", Write)],
            Self::Gemini => &[
                ("glob", List),
                ("list_directory", List),
                ("grep_search", Search),
                ("read_file", Read),
                ("read_many_files", Read),
                ("replace", Write),
                ("write_file", Write),
            ],
            Self::Opencode => &[
                ("glob", List),
                ("list", List),
                ("grep", Search),
                ("read", Read),
                ("apply_patch", Write),
                ("edit", Write),
                ("multiedit", Write),
                ("write", Write),
            ],
            Self::Pi => &[
                ("find", List),
                ("ls", List),
                ("grep", Search),
                ("read", Read),
                ("edit", Write),
                ("write", Write),
            ],
        }
    }
}

impl FromStr for Host {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|host| host.program() == word);
        known.ok_or_else(|| {
            let names = Self::ALL.map(Self::program).join(", ");
            format!("There is no host called {word:?}. Choose among {names}.")
        })
    }
}
