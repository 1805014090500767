//! Turning the messages that answer one HTTP request into its response: JSON, or an event stream.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use mcp_server_native::protocol::Message;
use tokio::sync::mpsc;
use tokio::time::timeout;

pub const JSON: &str = "application/json";
pub const EVENTS: &str = "text/event-stream";

/// How long a client may take to send a request's headers or its body, or to read a message.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Messages that may wait for a slow reader.
const BACKLOG: usize = 16;

/// After this much silence a response becomes a stream, so that the client hears that it is alive.
const HEARTBEAT: Duration = Duration::from_secs(10);

/// Where the messages for one HTTP response go. The response ends when every clone is dropped.
#[derive(Clone)]
pub struct Outlet {
    sender: mpsc::Sender<Message>,
    streams: bool,
}

/// The other end of an outlet.
pub struct Reply {
    receiver: mpsc::Receiver<Message>,
    streams: bool,
}

/// The two ends of the response to a request that has these headers.
pub fn channel(headers: &HeaderMap) -> (Outlet, Reply) {
    let (sender, receiver) = mpsc::channel(BACKLOG);
    let streams = accepts(headers, EVENTS);
    (Outlet { sender, streams }, Reply { receiver, streams })
}

impl Outlet {
    /// Whether the message was taken. A client that does not read is waited for only so long.
    pub async fn send(&self, message: Message) -> bool {
        let wanted = self.streams || matches!(message, Message::Response { .. });
        !wanted || self.sender.send_timeout(message, PATIENCE).await.is_ok()
    }

    /// Whether it can still carry more than responses.
    pub fn is_streaming(&self) -> bool {
        self.streams && self.is_open()
    }

    pub fn is_open(&self) -> bool {
        !self.sender.is_closed()
    }

    pub async fn closed(&self) {
        self.sender.closed().await;
    }
}

impl Reply {
    /// Answers one request: with plain JSON if its response comes first and soon.
    pub async fn single(mut self, status: impl FnOnce(&Message) -> StatusCode) -> Response {
        let first = if self.streams {
            timeout(HEARTBEAT, self.receiver.recv())
                .await
                .ok()
                .flatten()
        } else {
            self.receiver.recv().await
        };
        match first {
            Some(response @ Message::Response { .. }) => json(status(&response), text(&response)),
            None if !self.streams => StatusCode::NO_CONTENT.into_response(),
            first => self.events(first),
        }
    }

    pub async fn batch(mut self) -> Response {
        if self.streams {
            return self.events(None);
        }
        let mut responses = Vec::new();
        while let Some(response) = self.receiver.recv().await {
            responses.push(text(&response));
        }
        json(StatusCode::OK, format!("[{}]", responses.join(",")))
    }

    /// A stream of the messages in `first`, and then of those to come.
    pub fn events(
        mut self,
        first: impl IntoIterator<Item = Message, IntoIter: Send + 'static>,
    ) -> Response {
        let rest = stream::poll_fn(move |context| self.receiver.poll_recv(context));
        let events = stream::iter(first).chain(rest).map(|message| {
            Ok::<_, Infallible>(Event::default().event("message").data(text(&message)))
        });
        let stream = Sse::new(events).keep_alive(KeepAlive::new().interval(HEARTBEAT));
        ([("x-accel-buffering", "no")], stream).into_response()
    }
}

pub fn json(status: StatusCode, body: impl Into<Body>) -> Response {
    (status, [(header::CONTENT_TYPE, JSON)], body.into()).into_response()
}

/// Whether the Accept header admits `wanted`. Without the header, anything goes.
pub fn accepts(headers: &HeaderMap, wanted: &str) -> bool {
    let mut ranges = (headers.get_all(header::ACCEPT).iter())
        .flat_map(|value| value.to_str().unwrap_or_default().split(','))
        .map(media_type);
    !headers.contains_key(header::ACCEPT)
        || ranges.any(|range| range == "*/*" || wanted.starts_with(range.trim_end_matches('*')))
}

/// A media type in lower case, without its parameters.
pub fn media_type(text: &str) -> String {
    text.split(';')
        .next()
        .unwrap_or_default()
        .trim()
        .to_ascii_lowercase()
}

fn text(message: &Message) -> String {
    serde_json::to_string(message).expect("JSON values always serialise")
}
