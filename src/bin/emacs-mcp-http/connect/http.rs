//! Requests to one origin with the user's credentials, and what their failures mean.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use mcp_server_native::protocol::{Json, RpcError};
use mcp_server_native::transport::framing::MAX_MESSAGE_BYTES;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url, redirect};

const TOKEN_VARIABLE: &str = "EMACS_MCP_HTTP_TOKEN";
const HEADERS_VARIABLE: &str = "EMACS_MCP_HTTP_HEADERS";
/// Shorter than a request's default timeout, so that the error names the connection.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// Ends a loop of redirects with an error.
const MAX_REDIRECTS: usize = 5;
const QUOTED_CHARACTERS: usize = 200;

pub const EVENT_STREAM: &str = "text/event-stream";

pub struct Http {
    pub client: Client,
    pub url: Url,
}

/// What went wrong, as the error that answers the request.
pub struct Failure {
    pub status: Option<StatusCode>,
    pub error: RpcError,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            status: None,
            error: RpcError::new(RpcError::INTERNAL, message),
        }
    }

    pub fn caused_by(error: &dyn Error) -> Self {
        let causes = std::iter::successors(Some(error), |&error| error.source());
        let causes: Vec<_> = causes.map(ToString::to_string).collect();
        Self::new(causes.join(": "))
    }
}

impl From<reqwest::Error> for Failure {
    /// The address is left out, since some hold a key.
    fn from(error: reqwest::Error) -> Self {
        Self::caused_by(&error.without_url())
    }
}

impl Http {
    pub fn from_environment(url: &str) -> Result<Self, Box<dyn Error>> {
        let url = (Url::parse(url).ok())
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or("the URL must begin with http:// or https:// and name a host")?;
        let mut builder = Client::builder()
            .user_agent(concat!("emacs-mcp-http/", env!("CARGO_PKG_VERSION")))
            .default_headers(credentials()?)
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(same_origin(url.clone()));
        if is_loopback(&url) {
            builder = builder.no_proxy();
        }
        let client = builder.build()?;
        Ok(Self { client, url })
    }
}

/// Sends `request`. Any status but success is a failure.
pub async fn send(request: RequestBuilder) -> Result<Response, Failure> {
    let response = request.send().await?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let body = read_body(response).await.unwrap_or_default();
    Err(Failure {
        status: Some(status),
        error: explain(status, &body),
    })
}

pub async fn read_body(mut response: Response) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_MESSAGE_BYTES {
            return Err(Failure::new(too_large()));
        }
    }
    Ok(body)
}

pub fn too_large() -> String {
    let mebibytes = MAX_MESSAGE_BYTES >> 20;
    format!("its reply is too large: the limit is {mebibytes} MiB")
}

pub fn is_event_stream(response: &Response) -> bool {
    let kind = response.headers().get(CONTENT_TYPE);
    kind.and_then(|kind| kind.to_str().ok())
        .is_some_and(|kind| kind.to_ascii_lowercase().starts_with(EVENT_STREAM))
}

/// The start of `body`, on one line.
pub fn quote(body: &[u8]) -> String {
    let text = String::from_utf8_lossy(body);
    let words = text.split_whitespace().flat_map(|word| [" ", word]).skip(1);
    words.flat_map(str::chars).take(QUOTED_CHARACTERS).collect()
}

fn explain(status: StatusCode, body: &[u8]) -> RpcError {
    let given = (serde_json::from_slice::<Json>(body).ok())
        .and_then(|body| serde_json::from_value::<RpcError>(body["error"].clone()).ok());
    let detail = match given {
        _ if status == StatusCode::UNAUTHORIZED => {
            "it wants a valid token or header; OAuth sign-in is not supported".into()
        }
        _ if status.is_redirection() => "it redirects to another site; use that URL".into(),
        Some(error) => return error,
        None => quote(body),
    };
    let message = format!("HTTP {status}: {detail}");
    RpcError::new(RpcError::INTERNAL, message.trim_end_matches([':', ' ']))
}

/// The headers from the environment. No error quotes a value.
fn credentials() -> Result<HeaderMap, String> {
    let variable = |name| std::env::var(name).unwrap_or_default();
    let mut lines = variable(HEADERS_VARIABLE);
    if let token = variable(TOKEN_VARIABLE).trim()
        && !token.is_empty()
    {
        if token.contains(char::is_control) {
            return Err("the token holds a control character".into());
        }
        lines += &format!("\n{AUTHORIZATION}: Bearer {token}");
    }
    let mut headers = HeaderMap::new();
    for line in lines.lines().filter(|line| !line.trim().is_empty()) {
        let (name, mut value) = header(line)
            .ok_or_else(|| format!("a line of {HEADERS_VARIABLE} is not a valid NAME: VALUE"))?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}

fn header(line: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = line.split_once(':')?;
    Some((name.trim().parse().ok()?, value.trim().parse().ok()?))
}

/// Headers may hold secrets under any name, so they go to no other origin.
fn same_origin(url: Url) -> redirect::Policy {
    redirect::Policy::custom(move |attempt| {
        if attempt.previous().len() > MAX_REDIRECTS {
            attempt.error("too many redirects")
        } else if attempt.url().origin() == url.origin() {
            attempt.follow()
        } else {
            attempt.stop()
        }
    })
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
