//! One host's connection. Each protocol is a small MCP server, and this is what they share.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use mcp_server_native::protocol::{Id, Json, Message, Revision, RpcError};
use once_cell::sync::OnceCell;
use serde_json::json;
use tokio::sync::{Notify, mpsc};

use super::editor::Editor;
use super::review::Reviews;
use crate::serve::upstream::Upstream;

/// A host has a review and a few short calls open. With more, its next message waits.
const MAX_UNDER_WAY: usize = 64;

/// Messages that may wait in each direction.
const IN_TRANSIT: usize = 16;

/// How long the reviews of a host that has left get to be withdrawn.
const FAREWELL: Duration = Duration::from_secs(5);

pub trait Protocol: Default + Send + Sync + 'static {
    /// What Emacs calls the host, if its own name says nothing.
    const NAME: Option<&str> = None;

    fn tools() -> Vec<Json>;

    /// Answers a call of a tool through `host`. An error is the answer instead.
    fn call(&self, host: &Host, call: Call<'_>) -> impl Future<Output = Result<(), String>> + Send;

    /// Takes note of a notification.
    fn hear(&self, _host: &Host, _method: &str, _params: &Json) {}

    /// Keeps the host up with the user, for as long as it is connected.
    fn follow(&self, host: &Host) -> impl Future<Output = ()> + Send;

    /// The message from which on the host called `name` heeds notifications.
    fn ready_at(_name: &str) -> &'static str {
        "tools/list"
    }
}

pub struct Host {
    pub editor: Editor,
    pub reviews: Reviews,
    name: OnceCell<String>,
    outbox: mpsc::Sender<Message>,
    ready: Notify,
}

pub struct Call<'a> {
    pub id: &'a Id,
    pub tool: &'a str,
    pub arguments: &'a Json,
}

/// The transport's end of a connection. The host has left when `inbox` is dropped.
pub struct Connection {
    pub inbox: mpsc::Sender<Message>,
    pub outbox: mpsc::Receiver<Message>,
}

/// Starts to serve a host. The connection's `outbox` closes if Emacs is not there.
pub fn connect<P: Protocol>(upstream: Upstream) -> Connection {
    let (inbox, incoming) = mpsc::channel(IN_TRANSIT);
    let (outgoing, outbox) = mpsc::channel(IN_TRANSIT);
    tokio::spawn(async move {
        let Ok(link) = upstream.connect().await else {
            return;
        };
        let (editor, unsent) = Editor::new();
        let host = Host {
            editor,
            reviews: Reviews::default(),
            name: OnceCell::new(),
            outbox: outgoing,
            ready: Notify::new(),
        };
        let protocol = P::default();
        let follow = async {
            host.ready.notified().await;
            protocol.follow(&host).await;
        };
        tokio::select! {
            () = host.editor.run(link, unsent) => {}
            () = host.serve(&protocol, incoming) => {}
            () = follow => {}
        }
    });
    Connection { inbox, outbox }
}

/// The description of a tool that takes strings, of which the first `required` must be given.
pub fn tool(name: &str, description: &str, arguments: &[&str], required: usize) -> Json {
    let properties: Json = (arguments.iter())
        .map(|name| (*name, json!({"type": "string"})))
        .collect();
    let schema =
        json!({"type": "object", "properties": properties, "required": &arguments[..required]});
    json!({"name": name, "description": description, "inputSchema": schema})
}

impl<'a> Call<'a> {
    pub fn text(&self, name: &str) -> Result<&'a str, String> {
        (self.arguments[name].as_str())
            .ok_or_else(|| format!("{} needs the string {name}.", self.tool))
    }

    pub fn unknown(&self) -> String {
        format!("Unknown tool: {:.200}. See tools/list.", self.tool)
    }
}

impl Host {
    pub fn name(&self) -> &str {
        self.name.get().map_or("", String::as_str)
    }

    pub async fn notify(&self, method: &str, params: Json) {
        let notification = Message::notification(method, params);
        let _ = self.outbox.send(notification).await;
    }

    /// Answers `call` with an item of content for each of `texts`.
    pub async fn reply(&self, call: &Call<'_>, texts: &[&str]) {
        self.respond(call.id, Ok(content(texts))).await;
    }

    async fn respond(&self, id: &Id, outcome: Result<Json, RpcError>) {
        let id = Some(id.clone());
        let _ = self.outbox.send(Message::Response { id, outcome }).await;
    }

    async fn serve<P: Protocol>(&self, protocol: &P, mut incoming: mpsc::Receiver<Message>) {
        let mut open = FuturesUnordered::new();
        loop {
            tokio::select! {
                // A review is begun before the message that closes it is looked at.
                biased;
                Some(()) = open.next() => {}
                message = incoming.recv(), if open.len() < MAX_UNDER_WAY => match message {
                    Some(message) => open.push(self.take(protocol, message)),
                    None => break,
                },
            }
        }
        self.reviews.close_all();
        let _ = tokio::time::timeout(FAREWELL, open.count()).await;
    }

    async fn take<P: Protocol>(&self, protocol: &P, message: Message) {
        if let Some(request) = message.cancelled_request() {
            return self.reviews.cancel(&request);
        }
        let method = match &message {
            Message::Request { id, method, params } => {
                self.answer(protocol, id, method, params).await;
                method
            }
            Message::Notification { method, params } => {
                protocol.hear(self, method, params);
                method
            }
            Message::Response { .. } => return,
        };
        if self.name.get().is_some_and(|it| P::ready_at(it) == method) {
            self.ready.notify_one();
        }
    }

    async fn answer<P: Protocol>(&self, protocol: &P, id: &Id, method: &str, params: &Json) {
        let outcome = match method {
            "initialize" => self.initialize(P::NAME, params).await,
            "ping" => Ok(json!({})),
            "tools/list" => Ok(json!({"tools": P::tools()})),
            "tools/call" => {
                let call = Call {
                    id,
                    tool: params["name"].as_str().unwrap_or_default(),
                    arguments: &params["arguments"],
                };
                let Err(problem) = protocol.call(self, call).await else {
                    return;
                };
                let mut result = content(&[&problem]);
                result["isError"] = true.into();
                Ok(result)
            }
            _ => Err(RpcError::new(
                RpcError::METHOD_NOT_FOUND,
                format!("Method not found: {method:.200}"),
            )),
        };
        self.respond(id, outcome).await;
    }

    async fn initialize(&self, name: Option<&str>, params: &Json) -> Result<Json, RpcError> {
        let given = &params["clientInfo"];
        let name = name.or(given["name"].as_str()).unwrap_or("unnamed host");
        let name = self.name.get_or_init(|| name.to_owned());
        let client = json!({"name": name, "version": given["version"]});
        (self.editor.introduce(&client).await)
            .map_err(|problem| RpcError::new(RpcError::INTERNAL, problem))?;
        Ok(json!({
            "protocolVersion": Revision::negotiate(params).name(),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "Emacs", "version": env!("CARGO_PKG_VERSION")},
        }))
    }
}

fn content(texts: &[&str]) -> Json {
    let items = (texts.iter()).map(|text| json!({"type": "text", "text": text}));
    json!({"content": items.collect::<Json>()})
}
