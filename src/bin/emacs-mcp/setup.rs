//! Connects a host to Emacs, with its hooks, or disconnects it.
//!
//! All is read and planned before anything is changed, so what cannot be read changes nothing.

mod bridge;
mod hooks_file;
mod plan;
mod server_entry;

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use mcp_server_native::hosts::{Event, Host};
use serde_json::json;

use bridge::Bridge;
use plan::{Plan, SIGNATURE};

#[derive(Default)]
pub struct Switches {
    pub dry_run: bool,
    pub remove: bool,
    /// The values of `--tools`, which the host is to give the bridge.
    pub tools: Vec<String>,
}

/// `patience` is how long the hooks are to wait for a busy Emacs, if not their usual time.
pub fn run(
    host: Host,
    switches: &Switches,
    socket: Option<&str>,
    home: &Path,
    patience: Option<Duration>,
) -> io::Result<()> {
    let bridge = Bridge::new(host, socket, &switches.tools, patience)?;
    let mut plan = Plan::new(switches.remove);
    let planned = match host {
        Host::Claude => claude(&mut plan, &bridge, home),
        Host::Codex => codex(&mut plan, &bridge, home),
        Host::Gemini => gemini(&mut plan, &bridge, home),
        Host::Opencode => opencode(&mut plan, &bridge, home),
        Host::Pi => pi(&mut plan, &bridge, home),
    };
    planned.map_err(|error| io::Error::other(format!("{error}\nNothing was changed.")))?;
    let name = host.program();
    let ending = match (plan.is_empty(), switches.remove, host) {
        (true, true, _) => format!("There is nothing to remove from {name}."),
        (true, false, _) => format!("{name} is already set up."),
        _ if switches.dry_run => "Nothing was changed.".to_owned(),
        (_, true, _) => format!("{name} is disconnected from its next session on."),
        (_, _, Host::Codex) => {
            "codex is set up. Start it, and trust the new hooks when it asks, or in /hooks.".into()
        }
        _ => format!("{name} is set up from its next session on."),
    };
    plan.carry_out(switches.dry_run)?;
    writeln!(io::stdout(), "{ending}")
}

/// The hooks are a plug-in. The server is not in it, since its tools would get other names.
fn claude(plan: &mut Plan, bridge: &Bridge, home: &Path) -> io::Result<()> {
    let chosen = directory_in("CLAUDE_CONFIG_DIR");
    let state = chosen.as_deref().unwrap_or(home).join(".claude.json");
    server_entry::claude(plan, bridge, &state)?;
    let plugin = chosen
        .unwrap_or(home.join(".claude"))
        .join("skills/emacs-mcp");
    let hooks = json!({"description": SIGNATURE, "hooks": hooks_file::hooks(bridge)});
    plan.own_json(&plugin, "hooks/hooks.json", &hooks)?;
    plan.own_json(&plugin, ".claude-plugin/plugin.json", &manifest())
}

fn codex(plan: &mut Plan, bridge: &Bridge, home: &Path) -> io::Result<()> {
    let directory = directory_in("CODEX_HOME").unwrap_or(home.join(".codex"));
    server_entry::codex(plan, bridge, &directory.join("config.toml"))?;
    hooks_file::merge(plan, bridge, &directory.join("hooks.json"))
}

fn gemini(plan: &mut Plan, bridge: &Bridge, home: &Path) -> io::Result<()> {
    let home = directory_in("GEMINI_CLI_HOME").unwrap_or(home.into());
    let extension = home.join(".gemini/extensions/emacs-mcp");
    let hooks = json!({"description": SIGNATURE, "hooks": hooks_file::hooks(bridge)});
    plan.own_json(&extension, "hooks/hooks.json", &hooks)?;
    let mut manifest = manifest();
    manifest["mcpServers"] =
        json!({"emacs": {"command": bridge.server[0], "args": bridge.server[1..]}});
    plan.own_json(&extension, "gemini-extension.json", &manifest)
}

fn opencode(plan: &mut Plan, bridge: &Bridge, home: &Path) -> io::Result<()> {
    let directory = directory_in("XDG_CONFIG_HOME").unwrap_or(home.join(".config"));
    let text = script(bridge, include_str!("setup/opencode.js"));
    plan.own(&directory.join("opencode/plugins/emacs-mcp.js"), text)
}

/// Pi gives an extension its own packages to import when it compiles it, as it does TypeScript.
fn pi(plan: &mut Plan, bridge: &Bridge, home: &Path) -> io::Result<()> {
    let directory = directory_in("PI_CODING_AGENT_DIR").map(|path| match path.strip_prefix("~") {
        Ok(rest) => home.join(rest),
        Err(_) => path,
    });
    let directory = directory.unwrap_or(home.join(".pi/agent"));
    let text = script(bridge, include_str!("setup/pi.js"));
    plan.own(&directory.join("extensions/emacs-mcp.ts"), text)
}

fn manifest() -> serde_json::Value {
    json!({"name": "emacs-mcp", "version": env!("CARGO_PKG_VERSION"), "description": SIGNATURE})
}

/// A plug-in in one file: its settings, what all plug-ins share, and `body`.
fn script(bridge: &Bridge, body: &str) -> String {
    let tools = |event: Event| Vec::from_iter(event.tools(bridge.host).map(|(name, _)| name));
    let settings = json!({
        "bridge": bridge.plain,
        "server": bridge.server,
        "hook": bridge.hook,
        "tools": {"PreToolUse": tools(Event::Before), "PostToolUse": tools(Event::After)},
    });
    let shared = include_str!("setup/hook.js");
    format!("// {SIGNATURE}\n\nconst SETTINGS = {settings:#};\n\n{shared}\n{body}")
}

fn directory_in(variable: &str) -> Option<PathBuf> {
    let value = env::var_os(variable).filter(|value| !value.is_empty());
    value.map(PathBuf::from)
}
