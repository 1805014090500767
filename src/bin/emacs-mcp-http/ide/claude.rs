//! Claude Code's editor protocol, MCP over a WebSocket. opencode speaks the half that follows the user.

use std::fs;
use std::time::Duration;

use axum::Router;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{Message as Frame, WebSocket, WebSocketUpgrade};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use futures_util::{SinkExt, StreamExt};
use mcp_server_native::hosts;
use mcp_server_native::protocol::{Incoming, Json, Message, Rejected, RpcError, decode};
use mcp_server_native::transport::framing::MAX_MESSAGE_BYTES;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc;

use super::diagnostics::Diagnostics;
use super::editor::Place;
use super::host::{self, Call, Connection, Host, Protocol, tool};
use super::review::Verdict;
use crate::serve::access;
use crate::serve::refusal::Refusal;
use crate::serve::token::Token;
use crate::serve::upstream::Upstream;

const TOKEN_HEADER: &str = "x-claude-code-ide-authorization";

const OPENCODE: &str = hosts::Host::Opencode.client_name();

/// Claude Code starts to heed the selection a moment after it connects, and does not say when.
const SETTLING: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Claude {
    diagnostics: Diagnostics,
}

#[derive(Deserialize)]
struct Mention {
    file: String,
    first_line: u64,
    last_line: u64,
    whole: bool,
}

pub fn router(token: Token, upstream: Upstream) -> Router {
    let admit = move |headers: HeaderMap, upgrade| async move {
        check(&headers, &token).map(|()| open(upgrade, upstream))
    };
    Router::new().route("/", get(admit))
}

fn check(headers: &HeaderMap, token: &Token) -> Result<(), Refusal> {
    access::check_local(headers)?;
    let offered = headers.get(TOKEN_HEADER).and_then(|it| it.to_str().ok());
    if offered.is_some_and(|offered| token.matches(offered)) {
        return Ok(());
    }
    let problem = format!("Send the lock file's authToken in the header {TOKEN_HEADER}.");
    Err(Refusal::new(StatusCode::UNAUTHORIZED, problem))
}

fn open(
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
    upstream: Upstream,
) -> Response {
    match upgrade {
        Ok(upgrade) => upgrade
            .protocols(["mcp"])
            .max_message_size(MAX_MESSAGE_BYTES)
            .max_frame_size(MAX_MESSAGE_BYTES)
            .on_upgrade(move |socket| carry(socket, host::connect::<Claude>(upstream))),
        Err(rejection) => rejection.into_response(),
    }
}

/// Carries one message in each frame, until either side leaves.
async fn carry(socket: WebSocket, Connection { inbox, mut outbox }: Connection) {
    let (mut sink, mut frames) = socket.split();
    let (refuse, mut refusals) = mpsc::channel(1);
    let receive = async {
        while let Some(Ok(frame)) = frames.next().await {
            let (Frame::Text(_) | Frame::Binary(_)) = frame else {
                continue;
            };
            let _ = match one_message(&frame.into_data()) {
                Ok(message) => inbox.send(message).await,
                Err(rejected) => refuse.send(rejected.into_response()).await,
            };
        }
    };
    let send = async {
        while let Some(message) =
            tokio::select! { it = outbox.recv() => it, it = refusals.recv() => it }
        {
            let text = json!(message).to_string();
            if sink.send(Frame::text(text)).await.is_err() {
                break;
            }
        }
        let _ = sink.close().await;
    };
    tokio::select! {
        () = receive => {}
        () = send => {}
    }
}

fn one_message(bytes: &[u8]) -> Result<Message, Rejected> {
    match decode(bytes)? {
        Incoming::One(message) => Ok(message),
        Incoming::Batch(_) => Err(Rejected {
            id: None,
            error: RpcError::new(RpcError::INVALID_REQUEST, "Send one message in each frame."),
        }),
    }
}

impl Protocol for Claude {
    fn tools() -> Vec<Json> {
        let diff = ["new_file_path", "new_file_contents", "tab_name"];
        let diagnostics = "Get the errors and warnings that Emacs has for the project's open \
            files, or for the one at uri. A file that is not open in Emacs is not checked.";
        vec![
            tool("openDiff", "Have the user review an edit.", &diff, 3),
            tool("close_tab", "Close a review.", &["tab_name"], 1),
            tool("closeAllDiffTabs", "Close all reviews.", &[], 0),
            tool("getDiagnostics", diagnostics, &["uri"], 0),
        ]
    }

    async fn call(&self, host: &Host, call: Call<'_>) -> Result<(), String> {
        match call.tool {
            "openDiff" => {
                let (tab, file) = (call.text("tab_name")?, call.text("new_file_path")?);
                let (id, content) = (call.id.clone(), call.text("new_file_contents")?);
                let review = host.reviews.hold(&host.editor, id, tab, file, content);
                // Checks run while the user reads, so that the host knows the file's old faults.
                let check = self.diagnostics.fetch(&host.editor, Duration::ZERO);
                // The protocol's answer for a closed diff, TAB_CLOSED, would accept the edit.
                match tokio::join!(review, check).0? {
                    Verdict::Accepted(text) => host.reply(&call, &["FILE_SAVED", &text]).await,
                    _ => host.reply(&call, &["DIFF_REJECTED", tab]).await,
                }
            }
            "close_tab" => {
                host.reviews.close(call.text("tab_name")?).await;
                host.reply(&call, &["TAB_CLOSED"]).await;
            }
            "closeAllDiffTabs" => {
                host.reviews.close_all();
                host.reply(&call, &["CLOSED_ALL_DIFF_TABS"]).await;
            }
            "getDiagnostics" => {
                let found = match call.text("uri") {
                    Ok("") | Err(_) => self.diagnostics.of_all(&host.editor).await?,
                    Ok(uri) => self.diagnostics.of_one(&host.editor, uri).await?,
                };
                host.reply(&call, &[&found.to_string()]).await;
            }
            _ => return Err(call.unknown()),
        }
        Ok(())
    }

    fn hear(&self, host: &Host, method: &str, params: &Json) {
        // Where there is no /proc, the server goes by the project that the user is in.
        if method == "ide_connected"
            && let Some(pid) = params["pid"].as_u64()
            && let Ok(directory) = fs::read_link(format!("/proc/{pid}/cwd"))
            && let Some(directory) = directory.to_str()
        {
            host.editor.send(Message::directory(directory));
        }
    }

    async fn follow(&self, host: &Host) {
        let from_one = host.name() == OPENCODE;
        let mentions = host.editor.watch("mentions").await;
        let selection = host.editor.watch("selection").await;
        let mention = async {
            loop {
                let due = Vec::<Mention>::deserialize(&mentions.next().await["mentions"]);
                for mention in due.unwrap_or_default() {
                    let params = mention.params(from_one);
                    host.notify("at_mentioned", params).await;
                }
            }
        };
        let select = async {
            loop {
                let params = selection_params(selection.next_place().await, from_one);
                host.notify("selection_changed", params).await;
            }
        };
        let settle = async {
            tokio::time::sleep(SETTLING).await;
            selection.repeat();
        };
        tokio::join!(mention, select, settle);
    }

    fn ready_at(name: &str) -> &'static str {
        match name {
            OPENCODE => "notifications/initialized",
            _ => "tools/list",
        }
    }
}

impl Mention {
    /// opencode counts `from_one`, and takes no mention without lines.
    fn params(&self, from_one: bool) -> Json {
        if self.whole && !from_one {
            return json!({"filePath": self.file});
        }
        let line = |number: u64| number.saturating_sub((!from_one).into());
        let (start, end) = (line(self.first_line), line(self.last_line));
        json!({"filePath": self.file, "lineStart": start, "lineEnd": end})
    }
}

fn selection_params(place: Place, from_one: bool) -> Json {
    let position = |line: u64, column: u64| {
        let shift = u64::from(from_one);
        json!({"line": line.saturating_sub(1) + shift, "character": column + shift})
    };
    let point = || position(place.line, place.column);
    let (text, start, end) = match &place.region {
        None => (String::new(), point(), point()),
        Some(region) => {
            let text = region.text();
            let end = match text.strip_suffix('\n') {
                // Unlike Claude Code, opencode would count the line that the selection stops before.
                Some(lines) if from_one && region.end_column == 0 => {
                    let last = lines.rsplit('\n').next().unwrap_or_default();
                    let length = last.chars().count() as u64;
                    position(region.end_line.saturating_sub(1), length)
                }
                _ => position(region.end_line, region.end_column),
            };
            (text, position(region.start_line, region.start_column), end)
        }
    };
    let selection = json!({"start": start, "end": end, "isEmpty": text.is_empty()});
    json!({"text": text, "filePath": place.name, "selection": selection})
}
