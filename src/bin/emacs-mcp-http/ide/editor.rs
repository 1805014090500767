//! Emacs as one host sees it: an ordinary connection to the server.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use mcp_server_native::protocol::{Id, Json, Message, Revision, RpcError};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::{Notify, mpsc, oneshot};

use crate::serve::upstream::{Link, Reader};

const GONE: &str = "Emacs closed the connection.";

pub struct Editor {
    /// No longer than the list of open requests, which the host's connection bounds.
    outbox: mpsc::UnboundedSender<Message>,
    last_id: AtomicU64,
    waiting: Mutex<HashMap<Id, oneshot::Sender<Result<Json, RpcError>>>>,
    changes: Mutex<HashMap<String, Arc<Notify>>>,
}

/// Cancels a request that nobody waits for any more.
struct Asked<'a>(&'a Editor, Id);

/// A resource that is subscribed to.
pub struct Watch<'a> {
    editor: &'a Editor,
    uri: String,
    changed: Arc<Notify>,
}

/// Where the user is. The default stands for a place that the host may not know of.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Place {
    /// A file, or else the name of a buffer.
    pub name: String,
    pub region: Option<Region>,
    /// Lines count from 1 and columns from 0.
    pub line: u64,
    pub column: u64,
    /// The other open files, the latest first.
    pub files: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Region {
    pub start_line: u64,
    pub start_column: u64,
    pub end_line: u64,
    pub end_column: u64,
    text: String,
    truncated: bool,
}

impl Editor {
    /// Also gives the far end of the outbox, for `run`.
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Message>) {
        let (outbox, unsent) = mpsc::unbounded_channel();
        let editor = Self {
            outbox,
            last_id: AtomicU64::default(),
            waiting: Mutex::default(),
            changes: Mutex::default(),
        };
        (editor, unsent)
    }

    /// Carries the messages both ways, until the server closes `link`.
    pub async fn run(&self, mut link: Link, mut unsent: mpsc::UnboundedReceiver<Message>) {
        let send = async {
            while let Some(message) = unsent.recv().await {
                let _ = link.writer.send(&message).await;
            }
        };
        tokio::select! {
            () = self.listen(link.reader) => {}
            () = send => {}
        }
    }

    async fn listen(&self, mut reader: Reader) {
        while let Ok(message) = reader.message().await {
            match message {
                Message::Response {
                    id: Some(id),
                    outcome,
                } => {
                    if let Some(caller) = self.waiting.lock().remove(&id) {
                        let _ = caller.send(outcome);
                    }
                }
                Message::Notification { method, params }
                    if method == "notifications/resources/updated" =>
                {
                    let uri = params["uri"].as_str().unwrap_or_default();
                    if let Some(changed) = self.changes.lock().get(uri) {
                        changed.notify_one();
                    }
                }
                _ => {}
            }
        }
    }

    /// Tells the server whose connection this is.
    pub async fn introduce(&self, client: &Json) -> Result<(), String> {
        let params = json!({
            "protocolVersion": Revision::LATEST_STATEFUL.name(),
            "capabilities": {},
            "clientInfo": client,
        });
        self.request("initialize", params).await?;
        let initialized = Message::notification("notifications/initialized", Json::Null);
        self.send(initialized);
        Ok(())
    }

    /// The structured result of `tool`, or the text of its failure.
    pub async fn call(&self, tool: &str, arguments: Json) -> Result<Json, String> {
        let params = json!({"name": tool, "arguments": arguments});
        let mut result = self.request("tools/call", params).await?;
        if result["isError"] == true {
            let text = result["content"][0]["text"].as_str();
            return Err(text.unwrap_or_default().to_owned());
        }
        Ok(result["structuredContent"].take())
    }

    /// Returns once Emacs has taken up all earlier calls. A ping would not get as far as Lisp.
    pub async fn catch_up(&self) {
        let params = json!({"uri": "emacs://ide/selection"});
        let _ = self.request("resources/read", params).await;
    }

    /// Subscribes to a part of `emacs://ide/`.
    pub async fn watch(&self, part: &str) -> Watch<'_> {
        let uri = format!("emacs://ide/{part}");
        let changed = Arc::new(Notify::new());
        changed.notify_one();
        self.changes.lock().insert(uri.clone(), changed.clone());
        // Without the resource there is nothing to tell, and the host's calls still work.
        let _ = self
            .request("resources/subscribe", json!({"uri": uri}))
            .await;
        Watch {
            editor: self,
            uri,
            changed,
        }
    }

    async fn request(&self, method: &str, params: Json) -> Result<Json, String> {
        let id = Id::from(self.last_id.fetch_add(1, Ordering::Relaxed));
        let (caller, answer) = oneshot::channel();
        self.waiting.lock().insert(id.clone(), caller);
        let _asked = Asked(self, id.clone());
        let method = method.to_owned();
        self.send(Message::Request { id, method, params });
        let outcome = answer.await.map_err(|_| GONE)?;
        outcome.map_err(|error| error.message)
    }

    pub fn send(&self, message: Message) {
        // This fails only once `run` has ended, and the host's connection with it.
        let _ = self.outbox.send(message);
    }
}

impl Drop for Asked<'_> {
    fn drop(&mut self) {
        if self.0.waiting.lock().remove(&self.1).is_some() {
            self.0.send(Message::cancellation(&self.1));
        }
    }
}

impl Watch<'_> {
    /// The resource at once, and from then on after a change. Null if it is refused, as in a pause.
    pub async fn next(&self) -> Json {
        self.changed.notified().await;
        let params = json!({"uri": self.uri});
        let result = self.editor.request("resources/read", params).await;
        let result = result.unwrap_or_default();
        let text = result["contents"][0]["text"].as_str();
        serde_json::from_str(text.unwrap_or_default()).unwrap_or_default()
    }

    pub async fn next_place(&self) -> Place {
        serde_json::from_value(self.next().await).unwrap_or_default()
    }

    /// Makes the resource count as changed.
    pub fn repeat(&self) {
        self.changed.notify_one();
    }
}

impl Region {
    pub fn text(&self) -> String {
        let rest = "\n[The rest of the selection is left out.]";
        format!("{}{}", self.text, if self.truncated { rest } else { "" })
    }
}
