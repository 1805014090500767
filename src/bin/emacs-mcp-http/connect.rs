//! `connect URL`: joins standard input and output to an MCP server on HTTP.

mod http;
mod mirrors;
mod old_sse;
mod remote;
mod streams;

use std::collections::HashMap;
use std::error::Error;
use std::io;
use std::sync::Arc;

use mcp_server_native::client::members;
use mcp_server_native::protocol::{Id, Message, Rejected, decode};
use mcp_server_native::transport::framing::{Line, Lines};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};

use remote::Remote;
use streams::print;

/// Messages queued behind a handshake, notification or answer. The next one waits.
const MAX_UNSENT_MESSAGES: usize = 64;

pub async fn run(url: &str) -> Result<(), Box<dyn Error>> {
    let remote = Arc::new(Remote::new(http::Http::from_environment(url)?));
    let mut terminate = signal(SignalKind::terminate())?;
    let outcome = tokio::select! {
        () = relay(&remote, read_input()) => Ok(()),
        _ = terminate.recv() => Ok(()),
        () = remote.lost.notified() => Err("the server closed its event stream".into()),
    };
    remote.end_session().await;
    outcome
}

/// A request on its way.
struct Open {
    task: AbortHandle,
    stateless: bool,
    endless: bool,
}

/// Sends what `input` brings, and ends when that has closed and the replies are out.
async fn relay(remote: &Arc<Remote>, mut input: mpsc::Receiver<Message>) {
    let mut tasks = JoinSet::new();
    let mut open: HashMap<Id, Open> = HashMap::new();
    while let Some(message) = input.recv().await {
        while let Some(ended) = tasks.try_join_next() {
            ended.ok().and_then(|id| open.remove(&id));
        }
        match &message {
            Message::Request { id, method, params } if method != "initialize" => {
                let (stateless, endless) = (
                    mirrors::stateless_version(params).is_some(),
                    method == "subscriptions/listen",
                );
                let (remote, key, id) = (remote.clone(), id.clone(), id.clone());
                let task = tasks.spawn(async move {
                    remote.deliver(&message).await;
                    id
                });
                let request = Open {
                    task,
                    stateless,
                    endless,
                };
                open.insert(key, request);
            }
            Message::Notification { method, .. } if method == Message::CANCELLED => {
                let id = message.cancelled_request();
                if let Some(request) = id.as_ref().and_then(|id| open.remove(id)) {
                    request.task.abort();
                    // Closing the stream is all that the stateless revision wants.
                    if request.stateless {
                        continue;
                    }
                }
                if remote.is_initialized() {
                    remote.deliver(&message).await;
                }
            }
            // The handshake, notifications and answers keep their order.
            _ => remote.deliver(&message).await,
        }
    }
    let endless = open.values().filter(|request| request.endless);
    endless.for_each(|request| request.task.abort());
    while tasks.join_next().await.is_some() {}
}

fn read_input() -> mpsc::Receiver<Message> {
    let (sender, receiver) = mpsc::channel(MAX_UNSENT_MESSAGES);
    std::thread::spawn(move || {
        let mut lines = Lines::new(io::stdin());
        while let Ok(Some(line)) = lines.next_line() {
            let decoded = match line {
                Line::Whole(bytes) => decode(bytes),
                Line::Oversized(line) => Err(Rejected::oversized(line.limit, line.head, || {
                    line.rest.tail()
                })),
            };
            for member in members(decoded) {
                match member {
                    Ok(message) => drop(sender.blocking_send(message)),
                    Err(rejected) => print(&rejected.into_response()),
                }
            }
        }
    });
    receiver
}
