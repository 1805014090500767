//! Gemini CLI's editor protocol, MCP over Streamable HTTP, which the gateway's endpoint speaks for it.

use std::time::{Duration, SystemTime};

use axum::Router;
use mcp_server_native::hosts;
use mcp_server_native::protocol::Json;
use serde_json::json;

use super::editor::Place;
use super::host::{self, Call, Connection, Host, Protocol, tool};
use super::review::Verdict;
use crate::serve::endpoint::Gateway;
use crate::serve::token::Token;
use crate::serve::upstream::{Link, Upstream};

/// Gemini CLI keeps a stream open, and leaves without ending its session.
const IDLE_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Default)]
struct Gemini;

pub fn router(token: Token, upstream: Upstream) -> Router {
    let adapter = Upstream::adapter(move |link| {
        tokio::spawn(carry(link, host::connect::<Gemini>(upstream.clone())));
    });
    Gateway::new(token, adapter, IDLE_TIMEOUT).into_router()
}

/// Carries a session's messages, until either side leaves.
async fn carry(mut link: Link, Connection { inbox, mut outbox }: Connection) {
    let receive = async {
        while let Ok(message) = link.reader.message().await {
            let _ = inbox.send(message).await;
        }
    };
    let send = async {
        while let Some(message) = outbox.recv().await {
            let _ = link.writer.send(&message).await;
        }
    };
    tokio::select! {
        () = receive => {}
        () = send => {}
    }
}

impl Protocol for Gemini {
    /// As its other connections are called, so that its changes are listed together.
    const NAME: Option<&str> = Some(hosts::Host::Gemini.client_name());

    fn tools() -> Vec<Json> {
        let diff = ["filePath", "newContent"];
        vec![
            tool("openDiff", "Have the user review an edit.", &diff, 2),
            tool("closeDiff", "Close a review.", &["filePath"], 1),
        ]
    }

    async fn call(&self, host: &Host, call: Call<'_>) -> Result<(), String> {
        match call.tool {
            "openDiff" => {
                let (file, content) = (call.text("filePath")?, call.text("newContent")?);
                let id = call.id.clone();
                let review = host.reviews.hold(&host.editor, id, file, file, content);
                match tokio::join!(review, host.reply(&call, &[])).0 {
                    Ok(Verdict::Accepted(text)) => {
                        let params = json!({"filePath": file, "content": text});
                        host.notify("ide/diffAccepted", params).await;
                    }
                    Ok(Verdict::Rejected) => {
                        let params = json!({"filePath": file});
                        host.notify("ide/diffRejected", params).await;
                    }
                    // If Emacs cannot show the edit, the terminal still asks.
                    Ok(Verdict::Closed) | Err(_) => {}
                }
            }
            "closeDiff" => {
                let text = host.reviews.close(call.text("filePath")?).await;
                let answer = json!({"content": text}).to_string();
                host.reply(&call, &[&answer]).await;
            }
            _ => return Err(call.unknown()),
        }
        Ok(())
    }

    async fn follow(&self, host: &Host) {
        let cursor = host.editor.watch("cursor").await;
        loop {
            let files = open_files(cursor.next_place().await);
            let params = json!({"workspaceState": {"openFiles": files}});
            host.notify("ide/contextUpdate", params).await;
        }
    }
}

/// The host sorts the files by their time stamps, and has no other use for those.
fn open_files(place: Place) -> Vec<Json> {
    let active = (!place.name.is_empty()).then(|| {
        let cursor = json!({"line": place.line, "character": place.column + 1});
        let mut file = json!({"path": place.name, "isActive": true, "cursor": cursor});
        if let Some(region) = &place.region {
            file["selectedText"] = region.text().into();
        }
        file
    });
    let others = place.files.iter().map(|file| json!({"path": file}));
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let mut files: Vec<_> = active.into_iter().chain(others).collect();
    for (age, file) in (0..).zip(&mut files) {
        file["timestamp"] = (now.as_millis() as u64).saturating_sub(age).into();
    }
    files
}
