//! Reading messages from a response: one JSON body, or server-sent events.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::stream::{BoxStream, StreamExt};
use mcp_server_native::client::members;
use mcp_server_native::protocol::{Id, Json, Message, RpcError, decode};
use mcp_server_native::transport::framing::MAX_MESSAGE_BYTES;
use reqwest::Response;
use sse_stream::{Sse, SseByteStream};

use super::http::{self, Failure};

const DEFAULT_RETRY: Duration = Duration::from_secs(1);
const SHORTEST_RETRY: Duration = Duration::from_millis(50);

pub type Outcome = Result<Json, RpcError>;
pub type Events = BoxStream<'static, Result<Sse, sse_stream::Error>>;

/// The events of `response`, none of which may exceed the limit on a message.
pub fn events(response: Response) -> Events {
    let unparsed = Arc::new(AtomicUsize::new(0));
    let counted = unparsed.clone();
    let chunks = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| io::Error::other(error.without_url()))?;
        // Keep-alive comments make no event, however long a stream stays open.
        let size = if chunk.len() < 100 && chunk.starts_with(b":") {
            0
        } else {
            chunk.len()
        };
        if counted.fetch_add(size, Ordering::Relaxed) > MAX_MESSAGE_BYTES {
            return Err(io::Error::other(http::too_large()));
        }
        Ok(chunk)
    });
    let events = SseByteStream::new(chunks);
    Box::pin(events.inspect(move |_| unparsed.store(0, Ordering::Relaxed)))
}

/// How far a stream has come, for resuming it.
pub struct Position {
    pub last_event: Option<String>,
    pub retry: Duration,
    pub events: usize,
}

impl Default for Position {
    fn default() -> Self {
        Self {
            last_event: None,
            retry: DEFAULT_RETRY,
            events: 0,
        }
    }
}

impl Position {
    /// Prints the messages in `events` until they end, or the reply to `awaited` comes.
    pub async fn follow(
        &mut self,
        mut events: Events,
        awaited: Option<&Id>,
    ) -> Result<Option<Outcome>, Failure> {
        while let Some(event) = events.next().await {
            let event = match event {
                Ok(event) => event,
                Err(error) if error.to_string().contains(&http::too_large()) => {
                    return Err(Failure::new(http::too_large()));
                }
                Err(error) => {
                    eprintln!("a stream broke: {}", Failure::caused_by(&error).error);
                    break;
                }
            };
            self.events += 1;
            self.last_event = event.id.or(self.last_event.take());
            if let Some(milliseconds) = event.retry {
                self.retry = Duration::from_millis(milliseconds).max(SHORTEST_RETRY);
            }
            if matches!(event.event.as_deref(), None | Some("" | "message"))
                && let Some(reply) = sift(event.data.unwrap_or_default().as_bytes(), awaited)
            {
                return Ok(Some(reply));
            }
        }
        Ok(None)
    }
}

/// Returns the reply to `awaited` if `text` holds it, and prints its other messages.
pub fn sift(text: &[u8], awaited: Option<&Id>) -> Option<Outcome> {
    let mut reply = None;
    if text.trim_ascii().is_empty() {
        return None;
    }
    for member in members(decode(text)) {
        match member {
            // An error without an id, in the response to one request, is about that request.
            Ok(Message::Response { id, outcome })
                if awaited.is_some() && (id.is_none() || id.as_ref() == awaited) =>
            {
                reply = Some(outcome);
            }
            Ok(message) => print(&message),
            Err(rejected) if awaited.is_some() && rejected.id.as_ref() == awaited => {
                reply = Some(Err(rejected.error));
            }
            Err(_) => eprintln!("not MCP: {}", http::quote(text)),
        }
    }
    reply
}

/// Writing blocks on purpose: a reader that lags holds back the server.
pub fn print(message: &Message) {
    let mut output = io::stdout().lock();
    // If the reader has gone, the end of the input follows.
    let _ = (output.write_all(&message.to_line())).and_then(|()| output.flush());
}
