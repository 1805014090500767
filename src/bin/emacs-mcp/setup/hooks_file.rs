//! The table of hooks that Claude Code, Codex and Gemini CLI read.

use std::io;
use std::path::Path;
use std::time::Duration;

use mcp_server_native::hosts::{Event, Host};
use mcp_server_native::protocol::{Json, Object};
use serde_json::json;

use super::bridge::{Bridge, shell_line};
use super::plan::{Plan, problem, read_object};
use crate::hook::VERDICT_PATIENCE;

/// A host that ended a hook would run the tool that the user is still being asked about.
const HOST_PATIENCE: Duration = VERDICT_PATIENCE.saturating_add(Duration::from_secs(10));

/// For each of the host's events, a list of one group.
pub fn hooks(bridge: &Bridge) -> Object {
    let timeout = match bridge.host {
        Host::Gemini => HOST_PATIENCE.as_millis() as u64,
        _ => HOST_PATIENCE.as_secs(),
    };
    let hook = json!({"type": "command", "command": shell_line(&bridge.hook), "timeout": timeout});
    let mut hooks = Object::new();
    for event in [Event::Before, Event::After, Event::Prompt] {
        let tools = Vec::from_iter(event.tools(bridge.host).map(|(name, _)| name));
        let group = match tools.join("|").as_str() {
            "" => json!({"hooks": [hook]}),
            names => json!({"matcher": format!("^({names})$"), "hooks": [hook]}),
        };
        for name in event.names(bridge.host) {
            hooks.insert((*name).to_owned(), json!([group]));
        }
    }
    hooks
}

/// Plans for our hooks to be in `file`, or not, beside those of the user.
pub fn merge(plan: &mut Plan, bridge: &Bridge, file: &Path) -> io::Result<()> {
    let old = read_object(file)?;
    let misshapen = || problem(file, "its hooks are not a list for each event");
    let mut table = match &old["hooks"] {
        Json::Null => Object::new(),
        table => table.as_object().ok_or_else(misshapen)?.clone(),
    };
    for (event, ours) in hooks(bridge) {
        let before = match table.get(&event) {
            Some(groups) => groups.as_array().ok_or_else(misshapen)?.clone(),
            None => Vec::new(),
        };
        let ours = (!plan.is_removal).then(|| ours[0].clone());
        let groups = with_group(&before, ours, bridge);
        if !groups.is_empty() {
            table.insert(event, groups.into());
        } else if !before.is_empty() {
            table.shift_remove(&event);
        }
    }
    if old["hooks"].as_object().unwrap_or(&Object::new()) == &table {
        return Ok(());
    }
    let mut new = old;
    new["hooks"] = table.into();
    if new == json!({"hooks": {}}) && !file.is_symlink() {
        plan.delete(file);
        return Ok(());
    }
    plan.write(file, format!("{new:#}\n"))
}

/// `groups` with `ours` where an earlier one was, since Codex trusts a hook by its place.
fn with_group(groups: &[Json], mut ours: Option<Json>, bridge: &Bridge) -> Vec<Json> {
    let mut kept = Vec::new();
    for mut group in groups.iter().cloned() {
        if let Some(hooks) = group.get_mut("hooks").and_then(Json::as_array_mut)
            && hooks.extract_if(.., |hook| is_ours(hook, bridge)).count() > 0
            && hooks.is_empty()
        {
            kept.extend(ours.take());
        } else {
            kept.push(group);
        }
    }
    kept.extend(ours);
    kept
}

/// An earlier set-up may have had another socket, or the bridge in another place.
fn is_ours(hook: &Json, bridge: &Bridge) -> bool {
    let command = hook["command"].as_str().unwrap_or_default();
    command.ends_with(&format!(" hook {}", bridge.host.program()))
        && (command.contains("emacs-mcp") || command.starts_with(&shell_line(&bridge.hook[..1])))
}
