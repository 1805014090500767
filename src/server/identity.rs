//! What the server says of itself. The bridge says the same while Emacs is down.

use serde_json::json;

use crate::protocol::{Json, Revision};

/// Codex and Pi show a model only the first 250 characters, which end with "looking at."
const INSTRUCTIONS: &str = "The user's live Emacs, with unsaved text that files on disk lack: read and edit open \
files here. If a call is refused, tell the user, and do not look for a way round it. get-context says what they are \
looking at. Prefer the dedicated tools to eval-elisp: they keep the user's place, and make each change one undo \
step. Lines count from 1 and columns from 0. A refusal names the option that would allow the operation.";

pub fn server_info() -> Json {
    json!({"name": "emacs-mcp-server", "title": "Emacs", "version": env!("CARGO_PKG_VERSION")})
}

fn capabilities() -> Json {
    json!({
        "tools": {"listChanged": true},
        "resources": {"listChanged": true, "subscribe": true},
        "prompts": {"listChanged": true},
        "completions": {},
        "logging": {},
    })
}

pub fn initialize_result(revision: Revision) -> Json {
    json!({
        "protocolVersion": revision.name(),
        "capabilities": capabilities(),
        "serverInfo": revision.shape_description(&server_info()),
        "instructions": INSTRUCTIONS,
    })
}

pub fn discover_result() -> Json {
    let revision = Revision::V2026_07_28;
    let mut result = revision.uncached(json!({
        "supportedVersions": Revision::ALL.map(Revision::name),
        "capabilities": capabilities(),
        "instructions": INSTRUCTIONS,
    }));
    revision.complete_result(&mut result, server_info);
    result
}
