//! One server on HTTP: stateless, with a session, or on the older SSE transport.

use std::sync::Arc;
use std::time::Duration;

use mcp_server_native::protocol::{Id, Json, Message, RpcError};
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{RequestBuilder, Response, StatusCode, Url};
use serde_json::json;
use tokio::sync::Notify;
use tokio::task::JoinHandle;

use super::http::{self, EVENT_STREAM, Failure, Http};
use super::mirrors::{Mirrors, stateless_version};
use super::old_sse;
use super::streams::{self, Outcome, Position, print};

const SESSION: &str = "mcp-session-id";
const VERSION: &str = "mcp-protocol-version";
/// How often in a row a stream is opened again without bringing an event.
const MAX_FRUITLESS_RETRIES: u32 = 3;
/// Pages of tools read for their HTTP headers, since cursors may never end.
const MAX_TOOL_PAGES: usize = 100;
/// For what gets no reply: later messages wait behind it.
const ACCEPT_TIMEOUT: Duration = Duration::from_secs(10);
const FAREWELL_TIMEOUT: Duration = Duration::from_millis(800);
/// What a new session must be told again.
const SETUP: [&str; 5] = [
    "initialize",
    "notifications/initialized",
    "logging/setLevel",
    "resources/subscribe",
    "resources/unsubscribe",
];

pub struct Remote {
    http: Http,
    state: Mutex<State>,
    mirrors: Mutex<Mirrors>,
    /// Where to post, once the server has turned out to use the older transport.
    old_endpoint: OnceCell<Url>,
    renewing: tokio::sync::Mutex<()>,
    /// Signalled when the older transport's one stream ends.
    pub lost: Notify,
}

#[derive(Default)]
struct State {
    /// The session's id and revision.
    headers: HeaderMap,
    setup: Vec<Message>,
    /// Follows the stream for what belongs to no request.
    listener: Option<JoinHandle<()>>,
    offers_no_stream: bool,
}

impl Remote {
    pub fn new(http: Http) -> Self {
        Self {
            http,
            state: Mutex::default(),
            mirrors: Mutex::default(),
            old_endpoint: OnceCell::new(),
            renewing: tokio::sync::Mutex::default(),
            lost: Notify::new(),
        }
    }

    pub fn is_initialized(&self) -> bool {
        !self.state.lock().setup.is_empty()
    }

    /// Sends `message` and prints its reply. A request that fails gets an error.
    pub async fn deliver(self: &Arc<Self>, message: &Message) {
        let outcome = match message {
            Message::Request { id, method, params } if stateless_version(params).is_some() => {
                self.stateless(message, id, method, params).await
            }
            _ => self.stateful(message).await,
        };
        let outcome = outcome.unwrap_or_else(|failure| Some(Err(failure.error)));
        match (message, outcome) {
            (Message::Request { id, .. }, Some(outcome)) => print(&Message::Response {
                id: Some(id.clone()),
                outcome,
            }),
            (_, Some(Err(error))) => eprintln!("a message was not delivered: {error}"),
            _ => {}
        }
    }

    pub async fn end_session(&self) {
        let headers = self.session_headers();
        if headers.contains_key(SESSION) {
            let request = self.http.client.delete(self.http.url.clone());
            let request = request.headers(headers).timeout(FAREWELL_TIMEOUT);
            // A server may refuse, and then lets the session expire.
            let _ = request.send().await;
        }
    }

    async fn stateless(
        &self,
        message: &Message,
        id: &Id,
        method: &str,
        params: &Json,
    ) -> Result<Option<Outcome>, Failure> {
        let attempt = || self.ask_stateless(message, id, method, params);
        match attempt().await {
            Err(failure)
                if failure.error.code == RpcError::HEADER_MISMATCH && method == "tools/call" =>
            {
                self.learn_tools(&params["_meta"]).await?;
                attempt().await.map(Some)
            }
            outcome => outcome.map(Some),
        }
    }

    async fn ask_stateless(
        &self,
        message: &Message,
        id: &Id,
        method: &str,
        params: &Json,
    ) -> Result<Outcome, Failure> {
        let version = stateless_version(params).unwrap_or_default();
        let headers = self.mirrors.lock().headers(version, method, params);
        let response = http::send(self.post(message).headers(headers)).await?;
        let mut outcome = self.read_reply(response, id, false).await?;
        if let ("tools/list", Ok(page)) = (method, &mut outcome) {
            self.mirrors.lock().learn(page);
        }
        Ok(outcome)
    }

    async fn learn_tools(&self, meta: &Json) -> Result<(), Failure> {
        let (id, method) = (Id::Text("emacs-mcp-http".into()), "tools/list");
        let mut params = json!({"_meta": meta});
        for _ in 0..MAX_TOOL_PAGES {
            let request = Message::Request {
                id: id.clone(),
                method: method.into(),
                params: params.clone(),
            };
            match self.ask_stateless(&request, &id, method, &params).await? {
                Ok(page) if page["nextCursor"].is_string() => {
                    params["cursor"] = page["nextCursor"].clone();
                }
                _ => break,
            }
        }
        Ok(())
    }

    /// The reply is none if `message` is no request, or the older transport's stream brings it.
    async fn stateful(self: &Arc<Self>, message: &Message) -> Result<Option<Outcome>, Failure> {
        drop(self.renewing.lock().await);
        let session = self.session_headers().remove(SESSION);
        let outcome = match self.exchange(message).await {
            Err(failure) if method_of(message) == "initialize" && is_unknown_place(&failure) => {
                self.switch_to_old_transport(failure).await?;
                self.exchange(message).await
            }
            Err(failure) if session.is_some() && is_unknown_session(&failure) => {
                self.renew_session(session).await?;
                self.exchange(message).await
            }
            outcome => outcome,
        }?;
        if SETUP.contains(&method_of(message)) && !matches!(outcome, Some(Err(_))) {
            self.state.lock().setup.push(message.clone());
        }
        if method_of(message) != "initialize" {
            self.keep_listening();
        }
        Ok(outcome)
    }

    async fn exchange(&self, message: &Message) -> Result<Option<Outcome>, Failure> {
        let greeting = method_of(message) == "initialize";
        let headers = if greeting {
            HeaderMap::new()
        } else {
            self.session_headers()
        };
        let request = self.post(message).headers(headers);
        let (Message::Request { id, .. }, None) = (message, self.old_endpoint.get()) else {
            // Some servers on the older transport hold a post until its request is done.
            let request = match message {
                Message::Request { .. } => request,
                _ => request.timeout(ACCEPT_TIMEOUT),
            };
            return http::send(request).await.map(|_| None);
        };
        let response = http::send(request).await?;
        if greeting {
            let session = response.headers().get(SESSION).cloned();
            let named = session.map(|id| (reqwest::header::HeaderName::from_static(SESSION), id));
            self.state.lock().headers = named.into_iter().collect();
        }
        let outcome = self.read_reply(response, id, true).await?;
        if greeting
            && let Ok(result) = &outcome
            && let Some(Ok(version)) = result["protocolVersion"].as_str().map(str::parse)
        {
            self.state.lock().headers.insert(VERSION, version);
        }
        Ok(Some(outcome))
    }

    async fn read_reply(
        &self,
        response: Response,
        id: &Id,
        resumable: bool,
    ) -> Result<Outcome, Failure> {
        if !http::is_event_stream(&response) {
            let body = http::read_body(response).await?;
            let unusable = || Failure::new(format!("its reply is not MCP: {}", http::quote(&body)));
            return streams::sift(&body, Some(id)).ok_or_else(unusable);
        }
        let mut position = Position::default();
        let mut reply = position.follow(streams::events(response), Some(id)).await?;
        if reply.is_none() && resumable && position.last_event.is_some() {
            tokio::time::sleep(position.retry).await;
            reply = self.pull(position, Some(id)).await?;
        }
        reply.ok_or_else(|| Failure::new("it closed the stream without a reply"))
    }

    /// Reads on from `position` through GET requests, for as long as they bring events.
    async fn pull(
        &self,
        mut position: Position,
        awaited: Option<&Id>,
    ) -> Result<Option<Outcome>, Failure> {
        let mut fruitless = 0;
        while fruitless < MAX_FRUITLESS_RETRIES {
            let mut request = self.http.client.get(self.http.url.clone());
            request = request.headers(self.session_headers());
            if let Some(id) = &position.last_event {
                request = request.header("last-event-id", id);
            }
            let (seen, opened) = (position.events, tokio::time::Instant::now());
            match http::send(request.header(ACCEPT, EVENT_STREAM)).await {
                Ok(response) if http::is_event_stream(&response) => {
                    let reply = position.follow(streams::events(response), awaited).await?;
                    if reply.is_some() {
                        return Ok(reply);
                    }
                }
                Ok(_) => return Err(Failure::new("it offers no event stream")),
                Err(failure) if failure.status.is_some_and(|s| s.is_client_error()) => {
                    return Err(failure);
                }
                Err(failure) => eprintln!("could not open a stream: {}", failure.error),
            }
            // A proxy cuts a quiet stream now and then, which is no fault of the server.
            let lived = position.events > seen || opened.elapsed() > ACCEPT_TIMEOUT;
            fruitless = if lived { 0 } else { fruitless + 1 };
            tokio::time::sleep(position.retry.saturating_mul(1 << fruitless)).await;
        }
        Ok(None)
    }

    /// Opens the stream for what belongs to no request, if it should be open and is not.
    fn keep_listening(self: &Arc<Self>) {
        let mut state = self.state.lock();
        let closed = state.listener.as_ref().is_none_or(JoinHandle::is_finished);
        if closed && !state.offers_no_stream && state.headers.contains_key(VERSION) {
            let remote = self.clone();
            state.listener = Some(tokio::spawn(async move {
                if remote.pull(Position::default(), None).await.is_err() {
                    remote.state.lock().offers_no_stream = true;
                }
            }));
        }
    }

    /// Replaces the session `expired`, unless another request has already done so.
    async fn renew_session(&self, expired: Option<HeaderValue>) -> Result<(), Failure> {
        let _alone = self.renewing.lock().await;
        if self.session_headers().remove(SESSION) != expired {
            return Ok(());
        }
        eprintln!("the session has ended; starting another");
        let setup = {
            let mut state = self.state.lock();
            state.listener.take().inspect(JoinHandle::abort);
            state.offers_no_stream = false;
            state.setup.clone()
        };
        for message in &setup {
            self.exchange(message).await?;
        }
        Ok(())
    }

    async fn switch_to_old_transport(self: &Arc<Self>, failure: Failure) -> Result<(), Failure> {
        let (endpoint, events) = old_sse::open(&self.http).await?.ok_or(failure)?;
        self.old_endpoint.get_or_init(|| endpoint);
        let remote = self.clone();
        tokio::spawn(async move {
            if let Err(failure) = Position::default().follow(events, None).await {
                eprintln!("{}", failure.error);
            }
            remote.lost.notify_one();
        });
        Ok(())
    }

    fn session_headers(&self) -> HeaderMap {
        self.state.lock().headers.clone()
    }

    fn post(&self, message: &Message) -> RequestBuilder {
        let url = self.old_endpoint.get().unwrap_or(&self.http.url);
        (self.http.client.post(url.clone()))
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json, text/event-stream")
            .body(message.to_line())
    }
}

fn method_of(message: &Message) -> &str {
    match message {
        Message::Request { method, .. } | Message::Notification { method, .. } => method,
        Message::Response { .. } => "",
    }
}

fn is_unknown_place(failure: &Failure) -> bool {
    use StatusCode as S;
    matches!(
        failure.status,
        Some(S::BAD_REQUEST | S::NOT_FOUND | S::METHOD_NOT_ALLOWED)
    )
}

/// The specification says 404, and servers modelled on the official examples say 400.
fn is_unknown_session(failure: &Failure) -> bool {
    let about_session = || failure.error.message.to_lowercase().contains("session");
    failure.status == Some(StatusCode::NOT_FOUND)
        || failure.status == Some(StatusCode::BAD_REQUEST) && about_session()
}
