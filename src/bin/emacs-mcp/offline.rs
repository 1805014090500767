//! The answers that the bridge gives in place of an Emacs that is not there.

use mcp_server_native::protocol::{Json, Message, Revision, RpcError};
use mcp_server_native::server::identity::{discover_result, initialize_result, server_info};
use serde_json::json;

use crate::lists::{List, Lists};

/// Whether `message` had better wait for Emacs. A list must not: hosts start without a late one.
pub fn can_wait(message: &Message) -> bool {
    matches!(message, Message::Request { method, .. }
        if List::asked_by(method).is_none() && needs_emacs(method))
}

/// `trouble` says why Emacs cannot answer, and what to do about it.
pub fn answer(
    method: &str,
    params: &Json,
    session: Revision,
    lists: &Lists,
    trouble: &str,
) -> Result<Json, RpcError> {
    let revision = Revision::of_request(params)?.unwrap_or(session);
    if !revision.has_method(method) {
        let message = format!("MCP {} has no method {method}.", revision.name());
        return Err(RpcError::new(RpcError::METHOD_NOT_FOUND, message));
    }
    let mut result = match (method, List::asked_by(method)) {
        (_, Some(list)) => revision.uncached(lists.recall(list, revision)),
        ("initialize", _) => initialize_result(Revision::negotiate(params)),
        ("server/discover", _) => discover_result(),
        ("tools/call", _) => json!({
            "content": [{"type": "text", "text": format!("Error: {trouble}")}],
            "isError": true,
        }),
        _ if needs_emacs(method) => return Err(RpcError::new(RpcError::INTERNAL, trouble)),
        _ => json!({}),
    };
    revision.complete_result(&mut result, server_info);
    Ok(result)
}

fn needs_emacs(method: &str) -> bool {
    !matches!(
        method,
        "initialize"
            | "server/discover"
            | "ping"
            | "logging/setLevel"
            | "resources/subscribe"
            | "resources/unsubscribe"
            | "subscriptions/listen"
    )
}
