//! The three kinds of JSON-RPC message, and how they are written.

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;

use super::Json;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Id {
    Number(serde_json::Number),
    Text(String),
}

impl Id {
    pub fn from_json(value: &Json) -> Option<Self> {
        match value {
            Json::Number(number) => Some(Self::Number(number.clone())),
            Json::String(text) => Some(Self::Text(text.clone())),
            _ => None,
        }
    }
}

impl From<u64> for Id {
    fn from(number: u64) -> Self {
        Self::Number(number.into())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct RpcError {
    pub code: i64,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Box<Json>>,
}

impl RpcError {
    pub const PARSE: i64 = -32700;
    pub const INVALID_REQUEST: i64 = -32600;
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub const INTERNAL: i64 = -32603;
    pub const RESOURCE_NOT_FOUND: i64 = -32002;
    pub const HEADER_MISMATCH: i64 = -32020;
    pub const MISSING_CAPABILITY: i64 = -32021;
    pub const UNSUPPORTED_VERSION: i64 = -32022;

    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            data: None,
        }
    }

    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(Self::INVALID_PARAMS, message)
    }

    pub fn with_data(self, data: Json) -> Self {
        Self {
            data: Some(Box::new(data)),
            ..self
        }
    }
}

/// `params` is null when the message has none. A response has no id when it
/// refuses a message whose id could not be read.
#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    Request {
        id: Id,
        method: String,
        params: Json,
    },
    Notification {
        method: String,
        params: Json,
    },
    Response {
        id: Option<Id>,
        outcome: Result<Json, RpcError>,
    },
}

impl Message {
    pub const CANCELLED: &str = "notifications/cancelled";
    pub const DIRECTORY: &str = "notifications/emacs-mcp/directory";

    pub fn notification(method: &str, params: Json) -> Self {
        Self::Notification {
            method: method.to_owned(),
            params,
        }
    }

    pub fn cancellation(id: &Id) -> Self {
        Self::notification(Self::CANCELLED, json!({"requestId": id}))
    }

    /// Tells the server the working directory of its client.
    pub fn directory(directory: &str) -> Self {
        Self::notification(Self::DIRECTORY, json!({"directory": directory}))
    }

    /// The id of the request that this cancels, if it does.
    pub fn cancelled_request(&self) -> Option<Id> {
        match self {
            Self::Notification { method, params } if method == Self::CANCELLED => {
                Id::from_json(&params["requestId"])
            }
            _ => None,
        }
    }

    /// The message as one line, with its newline.
    pub fn to_line(&self) -> Vec<u8> {
        line_of(self)
    }

    /// Several messages as one batch line.
    pub fn batch_line(messages: &[Self]) -> Vec<u8> {
        line_of(&messages)
    }
}

fn line_of(value: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).expect("JSON values always serialise");
    line.push(b'\n');
    line
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("jsonrpc", "2.0")?;
        match self {
            Self::Request { id, .. } => map.serialize_entry("id", id)?,
            Self::Response { id, .. } => map.serialize_entry("id", id)?,
            Self::Notification { .. } => {}
        }
        match self {
            Self::Request { method, params, .. } | Self::Notification { method, params } => {
                map.serialize_entry("method", method)?;
                if !params.is_null() {
                    map.serialize_entry("params", params)?;
                }
            }
            Self::Response {
                outcome: Ok(result),
                ..
            } => map.serialize_entry("result", result)?,
            Self::Response {
                outcome: Err(error),
                ..
            } => map.serialize_entry("error", error)?,
        }
        map.end()
    }
}
