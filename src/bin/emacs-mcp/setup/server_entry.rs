//! The MCP server called `emacs`, in the hosts that have a command to add and remove one.

use std::io;
use std::path::Path;

use mcp_server_native::protocol::Json;

use super::bridge::{Bridge, shell_line};
use super::plan::{Plan, failure, output_of, read, read_object};

/// What a host has under that name.
struct Entry {
    command: Vec<String>,
    /// Whether it has no other settings, which the host's command would drop.
    is_plain: bool,
}

/// Claude Code keeps its servers in `state`, which it rewrites all the time and we only read.
pub fn claude(plan: &mut Plan, bridge: &Bridge, state: &Path) -> io::Result<()> {
    let state = read_object(state)?;
    let server = &state["mcpServers"]["emacs"];
    let entry = server.as_object().map(|settings| Entry {
        command: command_of(server),
        is_plain: settings.iter().all(|(key, value)| {
            ["type", "command", "args"].contains(&key.as_str())
                || value.as_object().is_some_and(|table| table.is_empty())
        }),
    });
    let add = "claude mcp add --transport stdio --scope user emacs --";
    let remove = "claude mcp remove --scope user emacs";
    update(plan, bridge, entry, add, remove)
}

pub fn codex(plan: &mut Plan, bridge: &Bridge, config: &Path) -> io::Result<()> {
    let entry = match read(config)? {
        Some(text) => codex_entry(&text)?,
        None => None,
    };
    let (add, remove) = ("codex mcp add emacs --", "codex mcp remove emacs");
    update(plan, bridge, entry, add, remove)
}

/// Codex says what `config` means, or why it cannot, but leaves out some settings.
fn codex_entry(config: &str) -> io::Result<Option<Entry>> {
    let get = words("codex mcp get emacs --json");
    let output = output_of(&get)?;
    if String::from_utf8_lossy(&output.stderr).contains("No MCP server named") {
        return Ok(None);
    }
    let server: Json =
        serde_json::from_slice(&output.stdout).map_err(|_| failure(&get, &output))?;
    let is_plain = config.matches("mcp_servers.emacs").count() == 1
        && (config.split_once("[mcp_servers.emacs]")).is_some_and(|(_, rest)| {
            let lines = rest.lines().map(str::trim);
            lines
                .take_while(|line| !line.starts_with('['))
                .all(|it| it.is_empty() || it.starts_with("command") || it.starts_with("args"))
        });
    let command = command_of(&server["transport"]);
    Ok(Some(Entry { command, is_plain }))
}

fn update(
    plan: &mut Plan,
    bridge: &Bridge,
    entry: Option<Entry>,
    add: &str,
    remove: &str,
) -> io::Result<()> {
    let add = [words(add), bridge.server.clone()].concat();
    let Some(entry) = entry else {
        return if plan.is_removal {
            Ok(())
        } else {
            plan.run(add)
        };
    };
    let is_ours = entry.command.first().is_some_and(|program| {
        *program == bridge.server[0] || Path::new(program).ends_with("emacs-mcp")
    });
    match (plan.is_removal, is_ours) {
        (true, true) => return plan.run(words(remove)),
        (true, false) => plan.say("The server called emacs is not this bridge, and stays.".into()),
        _ if entry.command == bridge.server => {}
        (_, true) if entry.is_plain => {
            plan.run(words(remove))?;
            plan.run(add)?;
        }
        _ => plan.say(format!(
            "Your own server called emacs stays as it is. Unless it reaches the same Emacs, \
             change its command to: {}",
            shell_line(&bridge.server)
        )),
    }
    Ok(())
}

fn command_of(server: &Json) -> Vec<String> {
    let arguments = server["args"].as_array().into_iter().flatten();
    let words = [&server["command"]].into_iter().chain(arguments);
    words.filter_map(Json::as_str).map(String::from).collect()
}

fn words(line: &str) -> Vec<String> {
    line.split(' ').map(String::from).collect()
}
