//! The one endpoint: checks an HTTP request, and hands it to a session or serves it statelessly.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequest, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use mcp_server_native::protocol::{Id, Incoming, Message, Revision, RpcError, decode, meta};
use mcp_server_native::transport::framing::MAX_MESSAGE_BYTES;

use super::refusal::Refusal;
use super::reply::{self, EVENTS, JSON};
use super::session::{Session, Sessions};
use super::stateless::Stateless;
use super::token::Token;
use super::upstream::Upstream;
use super::{access, mirrored};

pub const PATH: &str = "/mcp";

const SESSION: &str = "mcp-session-id";

pub struct Gateway {
    token: Token,
    sessions: Arc<Sessions>,
    stateless: Arc<Stateless>,
}

type Shared = State<Arc<Gateway>>;

impl Gateway {
    pub fn new(token: Token, upstream: Upstream, idle_timeout: Duration) -> Self {
        Self {
            token,
            sessions: Sessions::new(upstream.clone(), idle_timeout),
            stateless: Stateless::new(upstream),
        }
    }

    pub fn into_router(self) -> Router {
        let gateway = Arc::new(self);
        Router::new()
            .route(PATH, post(receive).get(listen).delete(end_session))
            .fallback(async || {
                Refusal::new(StatusCode::NOT_FOUND, format!("MCP is served at {PATH}."))
            })
            .layer(DefaultBodyLimit::max(MAX_MESSAGE_BYTES))
            .layer(middleware::from_fn_with_state(gateway.clone(), admit))
            .with_state(gateway)
    }

    async fn one(&self, headers: &HeaderMap, message: Message) -> Result<Response, Refusal> {
        match message {
            Message::Request { id, method, params }
                if params["_meta"].get(meta::PROTOCOL_VERSION).is_some() =>
            {
                self.stateless.request(headers, id, method, params).await
            }
            Message::Request {
                ref method,
                ref params,
                ..
            } if method == "initialize" => {
                let revision = Revision::negotiate(params);
                self.initialize(headers, revision, message).await
            }
            Message::Request { .. } if claims_stateless(headers) => {
                let problem = format!(
                    "A request of this revision needs {} in _meta.",
                    meta::PROTOCOL_VERSION
                );
                Err(Refusal::bad_request(RpcError::invalid_params(problem)))
            }
            // That revision has no notification that means anything over HTTP.
            Message::Notification { .. } if claims_stateless(headers) => {
                Ok(StatusCode::ACCEPTED.into_response())
            }
            _ => exchange(&*self.session(headers)?, headers, Form::One, vec![message]).await,
        }
    }

    async fn initialize(
        &self,
        headers: &HeaderMap,
        revision: Revision,
        message: Message,
    ) -> Result<Response, Refusal> {
        let session = self.sessions.open(revision).await?;
        let response = exchange(&session, headers, Form::One, vec![message]).await?;
        Ok(([(SESSION, session.id.clone())], response).into_response())
    }

    async fn batch(
        &self,
        headers: &HeaderMap,
        messages: Vec<Message>,
    ) -> Result<Response, Refusal> {
        let session = self.session(headers)?;
        if !session.revision.accepts_batches() {
            let problem = format!(
                "MCP {} has no batches. Post one message at a time.",
                session.revision.name()
            );
            return Err(Refusal::new(StatusCode::BAD_REQUEST, problem));
        }
        exchange(&session, headers, Form::Batch, messages).await
    }

    fn session(&self, headers: &HeaderMap) -> Result<Arc<Session>, Refusal> {
        if let Some(version) =
            text(headers, mirrored::VERSION).filter(|name| Revision::parse(name).is_none())
        {
            let problem = format!(
                "The {} header names {version}, which is not supported.",
                mirrored::VERSION
            );
            return Err(Refusal::new(StatusCode::BAD_REQUEST, problem));
        }
        let id = text(headers, SESSION).ok_or_else(|| {
            let problem = "Send \"initialize\" first, and then repeat its Mcp-Session-Id header.";
            Refusal::new(StatusCode::BAD_REQUEST, problem)
        })?;
        self.sessions.get(id)
    }
}

enum Form {
    One,
    Batch,
}

async fn admit(gateway: Shared, request: Request, next: Next) -> Result<Response, Refusal> {
    access::check(request.headers(), &gateway.token)?;
    Ok(next.run(request).await)
}

async fn receive(
    gateway: Shared,
    headers: HeaderMap,
    request: Request,
) -> Result<Response, Refusal> {
    check_media_types(&headers)?;
    let incoming = decode(&read_body(request).await?)?;
    match incoming {
        Incoming::One(message) => {
            let id = request_id(&message).cloned();
            gateway
                .one(&headers, message)
                .await
                .map_err(|refusal| refusal.of(id))
        }
        Incoming::Batch(items) => {
            gateway
                .batch(&headers, items.into_iter().collect::<Result<_, _>>()?)
                .await
        }
    }
}

async fn listen(gateway: Shared, headers: HeaderMap) -> Result<Response, Refusal> {
    if !headers.contains_key(SESSION) {
        return Ok(only_post());
    }
    if !reply::accepts(&headers, EVENTS) {
        return Err(Refusal::new(
            StatusCode::NOT_ACCEPTABLE,
            format!("Accept {EVENTS}."),
        ));
    }
    let (outlet, reply) = reply::channel(&headers);
    Ok(reply.events(gateway.session(&headers)?.listen(outlet)?))
}

async fn end_session(gateway: Shared, headers: HeaderMap) -> Result<Response, Refusal> {
    if !headers.contains_key(SESSION) {
        return Ok(only_post());
    }
    gateway.sessions.end(&*gateway.session(&headers)?);
    Ok(StatusCode::OK.into_response())
}

async fn exchange(
    session: &Session,
    headers: &HeaderMap,
    form: Form,
    messages: Vec<Message>,
) -> Result<Response, Refusal> {
    let awaits_response = messages.iter().any(|message| request_id(message).is_some());
    let (outlet, reply) = reply::channel(headers);
    session.post(messages, outlet).await?;
    Ok(match form {
        _ if !awaits_response => StatusCode::ACCEPTED.into_response(),
        Form::One => reply.single(|_| StatusCode::OK).await,
        Form::Batch => reply.batch().await,
    })
}

fn check_media_types(headers: &HeaderMap) -> Result<(), Refusal> {
    if text(headers, header::CONTENT_TYPE.as_str())
        .map(reply::media_type)
        .as_deref()
        != Some(JSON)
    {
        return Err(Refusal::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            format!("Send Content-Type: {JSON}."),
        ));
    }
    if !reply::accepts(headers, JSON) {
        return Err(Refusal::new(
            StatusCode::NOT_ACCEPTABLE,
            format!("Accept {JSON} and {EVENTS}."),
        ));
    }
    Ok(())
}

async fn read_body(request: Request) -> Result<Bytes, Refusal> {
    match tokio::time::timeout(reply::PATIENCE, Bytes::from_request(request, &())).await {
        Ok(Ok(body)) => Ok(body),
        Ok(Err(rejection)) if rejection.status() == StatusCode::PAYLOAD_TOO_LARGE => {
            let limit = MAX_MESSAGE_BYTES >> 20;
            let problem = format!(
                "The body is too large: the limit is {limit} MiB. Send it in smaller parts."
            );
            Err(Refusal::new(rejection.status(), problem))
        }
        Ok(Err(rejection)) => Err(Refusal::new(rejection.status(), rejection.body_text())),
        Err(_) => Err(Refusal::new(
            StatusCode::REQUEST_TIMEOUT,
            "The body took too long to arrive.",
        )),
    }
}

fn only_post() -> Response {
    let refusal = Refusal::new(
        StatusCode::METHOD_NOT_ALLOWED,
        "Without a session, only POST is served.",
    );
    ([(header::ALLOW, "POST")], refusal).into_response()
}

fn claims_stateless(headers: &HeaderMap) -> bool {
    text(headers, mirrored::VERSION)
        .and_then(Revision::parse)
        .is_some_and(Revision::is_stateless)
}

fn request_id(message: &Message) -> Option<&Id> {
    match message {
        Message::Request { id, .. } => Some(id),
        _ => None,
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
