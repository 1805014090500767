//! Who may talk to the gateway: a local client that has the token.

use axum::http::uri::{Authority, Uri};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};

use super::refusal::Refusal;
use super::token::Token;

/// Refuses a request that is not local, and then one that lacks the token.
pub fn check(headers: &HeaderMap, token: &Token) -> Result<(), Refusal> {
    check_local(headers)?;
    if !bearer(headers).is_some_and(|offered| token.matches(offered)) {
        let message = "Send the gateway's token in the header \"Authorization: Bearer TOKEN\".";
        return Err(Refusal::new(StatusCode::UNAUTHORIZED, message));
    }
    Ok(())
}

/// Refuses a request that names another host or comes from another site's page, as one does after
/// DNS rebinding.
pub fn check_local(headers: &HeaderMap) -> Result<(), Refusal> {
    let forbidden = |message| Err(Refusal::new(StatusCode::FORBIDDEN, message));
    if !headers.contains_key(header::HOST) || !headers.get_all(header::HOST).iter().all(local_host)
    {
        return forbidden("The Host header must name localhost, 127.0.0.1 or [::1].");
    }
    if !headers.get_all(header::ORIGIN).iter().all(local_origin) {
        return forbidden("Requests from another site's pages are not served.");
    }
    Ok(())
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers
        .get(header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

fn local_host(value: &HeaderValue) -> bool {
    Authority::try_from(value.as_bytes()).is_ok_and(|authority| is_loopback(&authority))
}

fn local_origin(value: &HeaderValue) -> bool {
    Uri::try_from(value.as_bytes()).is_ok_and(|uri| {
        matches!(uri.scheme_str(), Some("http" | "https"))
            && uri.authority().is_some_and(is_loopback)
    })
}

/// Any port will do, since a tunnel or a container's port mapping changes it.
fn is_loopback(authority: &Authority) -> bool {
    !authority.as_str().contains('@')
        && ["localhost", "127.0.0.1", "[::1]"]
            .iter()
            .any(|name| authority.host().eq_ignore_ascii_case(name))
}
