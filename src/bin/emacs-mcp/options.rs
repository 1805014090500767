//! The command line and the environment.

use std::time::Duration;
use std::{env, io};

use lexopt::prelude::*;
use mcp_server_native::hosts::Host;
use mcp_server_native::protocol::Object;
use mcp_server_native::server::Selection;

use crate::setup::Switches;

pub const HELP: &str = "\
Connects an MCP client to the MCP server in Emacs.

Usage:
  emacs-mcp [SOCKET]                   Relay MCP between stdio and Emacs
  emacs-mcp [SOCKET] setup HOST        Connect claude, codex, gemini, opencode or pi, with hooks
  emacs-mcp [SOCKET] hook HOST         Serve one of that host's hooks, from stdin
  emacs-mcp [SOCKET] tools             List the tools
  emacs-mcp [SOCKET] call TOOL [JSON]  Call a tool; JSON is an object, or - to read stdin
  emacs-mcp [SOCKET] interrupt         Break into an Emacs that hangs; print the backtrace

SOCKET is a path, which may begin with ~ or $HOME, or the value of
mcp-server-socket-name. Without it, the Emacs that has the working directory's
project open is chosen, or else the newest.

Options:
  --list-sockets     Print the sockets of the running servers, newest first
  --test-connection  Check that a server answers
  --tools NAMES      Offer only these groups and tools, as in buffers,compile
  --timeout SECONDS  How long to wait for Emacs (EMACS_MCP_TIMEOUT; default 10)
                     With setup or hook, how long a hook waits for a busy Emacs
  --dry-run          With setup, print the steps and take none
  --remove           With setup, disconnect the host
  --debug            Log all traffic to stderr (EMACS_MCP_DEBUG)
  -h, --help         Print this help
  -V, --version      Print the version

The exit status is 1 if a call fails or no server answers, and 2 for bad usage.
";

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Options {
    pub action: Action,
    pub socket: Option<String>,
    pub tools: Option<Selection>,
    pub timeout: Duration,
    /// From the command line alone: a patient bridge must not make each hook wait.
    pub hook_timeout: Option<Duration>,
    pub switches: Switches,
    pub debug: bool,
}

pub enum Action {
    Relay,
    Setup(Host),
    Hook(Host),
    Help,
    Version,
    ListSockets,
    TestConnection,
    Tools,
    Interrupt,
    Call { tool: String, arguments: Object },
}

impl Options {
    pub fn from_environment() -> Result<Self, lexopt::Error> {
        let mut timeout = None;
        let mut switches = Switches::default();
        let mut debug = variable("EMACS_MCP_DEBUG").is_some_and(|value| value != "0");
        let mut action = None;
        let mut tools = Vec::new();
        let mut words = Vec::new();
        let mut parser = lexopt::Parser::from_env();
        while let Some(argument) = parser.next()? {
            match argument {
                Short('h') | Long("help") => action = Some(Action::Help),
                Short('V') | Long("version") => action = Some(Action::Version),
                Long("list-sockets") => action = Some(Action::ListSockets),
                Long("test-connection") => action = Some(Action::TestConnection),
                Long("timeout") => timeout = Some(parser.value()?.string()?),
                Long("tools") => tools.push(parser.value()?.string()?),
                Long("dry-run") => switches.dry_run = true,
                Long("remove") => switches.remove = true,
                Long("debug") => debug = true,
                Value(word) => words.push(word.string()?),
                _ => return Err(argument.unexpected()),
            }
        }
        let names_socket = |word: &String| {
            !["tools", "interrupt", "call", "setup", "hook"].contains(&word.as_str())
        };
        let socket = words
            .first()
            .is_some_and(names_socket)
            .then(|| words.remove(0));
        let action = action.map_or_else(|| command(&words), Ok)?;
        if (switches.dry_run || switches.remove)
            && !matches!(action, Action::Setup(_) | Action::Help)
        {
            return Err("--dry-run and --remove go with setup HOST.".into());
        }
        let hook_timeout = timeout.as_deref().map(seconds).transpose()?;
        let timeout = timeout.or_else(|| variable("EMACS_MCP_TIMEOUT"));
        Ok(Self {
            action,
            hook_timeout,
            socket,
            tools: selection(&tools)?,
            switches: Switches { tools, ..switches },
            timeout: timeout.as_deref().map_or(Ok(DEFAULT_TIMEOUT), seconds)?,
            debug,
        })
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn command(words: &[String]) -> Result<Action, String> {
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let call = |tool: &str, json| {
        Ok(Action::Call {
            tool: tool.to_owned(),
            arguments: arguments(json)?,
        })
    };
    match words[..] {
        [] => Ok(Action::Relay),
        ["setup", host] => host.parse().map(Action::Setup),
        ["hook", host] => host.parse().map(Action::Hook),
        [name @ ("setup" | "hook"), ..] => Err(format!(
            "{name} takes one of {}.",
            Host::ALL.map(Host::program).join(", ")
        )),
        ["tools"] => Ok(Action::Tools),
        ["interrupt"] => Ok(Action::Interrupt),
        ["call", tool] => call(tool, "{}"),
        ["call", tool, json] => call(tool, json),
        ["call", ..] => Err("call takes a tool's name and one JSON object, in quotes.".into()),
        _ => Err(format!("Unexpected arguments: {}", words.join(" "))),
    }
}

fn arguments(json: &str) -> Result<Object, String> {
    let text = match json {
        "-" => io::read_to_string(io::stdin())
            .map_err(|error| format!("Cannot read the arguments: {error}"))?,
        _ => json.to_owned(),
    };
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| format!("The arguments must be a JSON object: {error}"))
}

fn selection(lists: &[String]) -> Result<Option<Selection>, String> {
    let selection = Selection::parse(&lists.join(","));
    if !lists.is_empty() && selection.names().next().is_none() {
        return Err("--tools takes names of groups and tools, as in buffers,compile.".into());
    }
    Ok((!lists.is_empty()).then_some(selection))
}

fn seconds(text: &str) -> Result<Duration, String> {
    let number = text.trim().parse().ok();
    number
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or_else(|| {
            format!("--timeout and EMACS_MCP_TIMEOUT take a number of seconds, not {text:?}.")
        })
}
