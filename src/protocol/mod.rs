//! JSON-RPC and MCP messages. No I/O, no threads, no Emacs.

mod decode;
mod message;
pub mod meta;
mod revision;

pub use decode::{Incoming, MAX_NESTING, MAX_VALUES, Rejected, count_values, decode};
pub use message::{Id, Message, RpcError};
pub use revision::Revision;

pub type Json = serde_json::Value;
pub type Object = serde_json::Map<String, Json>;

/// About how many bytes of memory `json` takes.
pub fn weigh(json: &Json) -> usize {
    let held = match json {
        Json::String(text) => text.len(),
        Json::Array(items) => items.iter().map(weigh).sum(),
        Json::Object(fields) => fields
            .iter()
            .map(|(key, value)| key.len() + weigh(value))
            .sum(),
        _ => 0,
    };
    size_of::<Json>() + held
}
