//! From a line of bytes to messages, or to the error that answers it.

use std::fmt;

use once_cell::sync::Lazy;
use regex::bytes::Regex;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};

use super::{Id, Json, Message, RpcError};

/// The depth at which `serde_json` gives up.
pub const MAX_NESTING: usize = 128;
/// A parsed value takes some forty times the memory of `0,`, so size alone bounds too little.
pub const MAX_VALUES: usize = 250_000;

#[derive(Debug, PartialEq)]
pub enum Incoming {
    One(Message),
    Batch(Vec<Result<Message, Rejected>>),
}

/// Input that is no message, with its id where one could be read.
#[derive(Debug, PartialEq)]
pub struct Rejected {
    pub id: Option<Id>,
    pub error: RpcError,
}

impl Rejected {
    fn invalid(id: Option<Id>, message: impl Into<String>) -> Self {
        Self {
            id,
            error: RpcError::new(RpcError::INVALID_REQUEST, message),
        }
    }

    /// Refuses a line of more than `limit` bytes that begins with `head`. The
    /// TypeScript clients write the id last, so `tail` may be asked for the line's end.
    pub fn oversized(limit: usize, head: &[u8], tail: impl FnOnce() -> Vec<u8>) -> Self {
        static LAST_ID: Lazy<Regex> = Lazy::new(|| {
            Regex::new(
                r#",\s*"id"\s*:\s*(-?\d+|"[^"\\]*")\s*(,\s*"jsonrpc"\s*:\s*"2.0"\s*)?\}\s*$"#,
            )
            .expect("the pattern is valid")
        });
        // The head may end within a number, and the start of one id is another id.
        let in_number = |byte: &&u8| b"0123456789.eE+-".contains(byte);
        let whole = head.len() - head.iter().rev().take_while(in_number).count();
        let id = skim(&head[..whole]).id.or_else(|| {
            let tail = head.trim_ascii_start().starts_with(b"{").then(tail)?;
            serde_json::from_slice(&LAST_ID.captures(&tail)?[1]).ok()
        });
        let mebibytes = limit >> 20;
        Self::invalid(
            id,
            format!(
                "The message is too large: the limit is {mebibytes} MiB. Send it in smaller parts."
            ),
        )
    }

    pub fn into_response(self) -> Message {
        Message::Response {
            id: self.id,
            outcome: Err(self.error),
        }
    }
}

pub fn decode(line: &[u8]) -> Result<Incoming, Rejected> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    if has_too_many_values(line) {
        return Err(Rejected::invalid(
            skim(line).id,
            format!("The message holds more than {MAX_VALUES} values. Send it in smaller parts."),
        ));
    }
    match serde_json::from_slice(line).map_err(|error| unreadable(line, &error))? {
        Json::Array(items) if items.is_empty() => {
            Err(Rejected::invalid(None, "The batch is empty."))
        }
        Json::Array(items) => Ok(Incoming::Batch(items.into_iter().map(classify).collect())),
        value => classify(value).map(Incoming::One),
    }
}

fn classify(value: Json) -> Result<Message, Rejected> {
    let Json::Object(mut object) = value else {
        return Err(Rejected::invalid(None, "A message must be a JSON object."));
    };
    let has_id = object.contains_key("id");
    let id = object.get("id").and_then(Id::from_json);
    if object.get("jsonrpc").and_then(Json::as_str) != Some("2.0") {
        return Err(Rejected::invalid(
            id,
            r#"A message needs "jsonrpc": "2.0"."#,
        ));
    }
    let mut take = |key| object.get_mut(key).map(Json::take);
    let params = take("params").unwrap_or_default();
    match (take("method"), id) {
        (Some(Json::String(method)), Some(id)) => Ok(Message::Request { id, method, params }),
        (Some(Json::String(method)), None) if !has_id => {
            Ok(Message::Notification { method, params })
        }
        (Some(Json::String(_)), None) => Err(Rejected::invalid(
            None,
            "The id must be a string or a number.",
        )),
        (Some(_), id) => Err(Rejected::invalid(id, "The method must be a string.")),
        (None, id) => match (
            take("error").filter(|error| !error.is_null()),
            take("result"),
        ) {
            (Some(error), _) => {
                let error = serde_json::from_value(error).unwrap_or_else(|cause| {
                    RpcError::new(
                        RpcError::INTERNAL,
                        format!("Malformed error object: {cause}"),
                    )
                });
                Ok(Message::Response {
                    id,
                    outcome: Err(error),
                })
            }
            (None, Some(result)) => Ok(Message::Response {
                id,
                outcome: Ok(result),
            }),
            (None, None) => Err(Rejected::invalid(
                id,
                "A message needs a method, a result or an error.",
            )),
        },
    }
}

fn unreadable(line: &[u8], error: &serde_json::Error) -> Rejected {
    // JSON-RPC wants no id for broken syntax. Otherwise the id spares the client a hang.
    let Skimmed { id, well_formed } = skim(line);
    let id = id.filter(|_| well_formed);
    let cause = error.to_string();
    if cause.starts_with("recursion limit") {
        return Rejected::invalid(
            id,
            format!(
                "The message is nested too deeply: the limit is {MAX_NESTING} levels. Flatten it."
            ),
        );
    }
    let message = match str::from_utf8(line) {
        Ok(_) => format!("Parse error: {cause}. Send one JSON message per line."),
        Err(invalid) => format!("Parse error: {invalid}. Encode the message as UTF-8."),
    };
    Rejected {
        id,
        error: RpcError::new(RpcError::PARSE, message),
    }
}

fn has_too_many_values(line: &[u8]) -> bool {
    if line.len() < MAX_VALUES || memchr::memchr_iter(b',', line).count() < MAX_VALUES / MAX_NESTING
    {
        return false;
    }
    count_values(line) > MAX_VALUES
}

/// How many values the JSON `text` holds below its top, at most, without building them.
pub fn count_values(text: &[u8]) -> usize {
    let (mut values, mut in_string, mut escaped) = (0, false, false);
    for &byte in text {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' if !in_string => values += 1,
            _ => {}
        }
    }
    values
}

struct Skimmed {
    id: Option<Id>,
    well_formed: bool,
}

/// Reads the top-level id and builds nothing else, as far as the text goes.
fn skim(text: &[u8]) -> Skimmed {
    struct FindId<'a>(&'a mut Option<Id>);

    impl<'de> Visitor<'de> for FindId<'_> {
        type Value = ();

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
            while let Some(key) = map.next_key::<String>()? {
                if key == "id" {
                    *self.0 = Some(map.next_value()?);
                } else {
                    map.next_value::<IgnoredAny>()?;
                }
            }
            Ok(())
        }
    }

    let mut id = None;
    let outcome = serde_json::Deserializer::from_slice(text).deserialize_map(FindId(&mut id));
    Skimmed {
        id,
        well_formed: outcome.is_ok(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[track_caller]
    fn check_rejected(line: &[u8], id: Option<u64>, code: i64, says: &str) {
        let rejected = decode(line).unwrap_err();
        assert_eq!((rejected.id, rejected.error.code), (id.map(Id::from), code));
        assert!(
            rejected.error.message.contains(says),
            "{}",
            rejected.error.message
        );
    }

    fn request_with(params: &[u8]) -> Vec<u8> {
        [
            br#"{"method":"x","params":"#,
            params,
            br#","jsonrpc":"2.0","id":7}"#,
        ]
        .concat()
    }

    #[test]
    fn bad_input_gets_the_right_error() {
        check_rejected(br#"{"id":1,"#, None, RpcError::PARSE, "EOF");
        check_rejected(
            &request_with(b"\"\xff\""),
            Some(7),
            RpcError::PARSE,
            "UTF-8",
        );
        check_rejected(b"[]", None, RpcError::INVALID_REQUEST, "empty");
        check_rejected(b"3", None, RpcError::INVALID_REQUEST, "object");
        check_rejected(
            br#"{"id":1,"method":"x"}"#,
            Some(1),
            RpcError::INVALID_REQUEST,
            "jsonrpc",
        );
        let null_id = br#"{"jsonrpc":"2.0","id":null,"method":"x"}"#;
        check_rejected(null_id, None, RpcError::INVALID_REQUEST, "id");
    }

    #[test]
    fn limits_keep_the_id() {
        let nested = "[".repeat(100_000) + &"]".repeat(100_000);
        check_rejected(
            &request_with(nested.as_bytes()),
            Some(7),
            RpcError::INVALID_REQUEST,
            "nested",
        );
        let wide = format!("[{}0]", "0,".repeat(MAX_VALUES));
        check_rejected(
            &request_with(wide.as_bytes()),
            Some(7),
            RpcError::INVALID_REQUEST,
            "values",
        );
    }

    #[test]
    fn commas_in_strings_are_not_values() {
        let text = json!("\",".repeat(MAX_VALUES + 1)).to_string();
        assert!(decode(&request_with(text.as_bytes())).is_ok());
    }

    #[test]
    fn an_oversized_message_is_refused_under_its_id() {
        let first = Rejected::oversized(1 << 20, br#"{"id":"a","params":"xx"#, || unreachable!());
        assert_eq!(first.id, Some(Id::Text("a".into())));
        let last = Rejected::oversized(1 << 20, br#"{"params":"xx"#, || br#"xx","id":9}"#.to_vec());
        assert_eq!(last.id, Some(9.into()));
        let inner = Rejected::oversized(1 << 20, br#"{"params":"#, || br#"1,"id":9}}"#.to_vec());
        assert_eq!(inner.id, None);
        let cut = Rejected::oversized(1 << 20, br#"{"a":1,"id":12"#, || br#"1,"id":123}"#.to_vec());
        assert_eq!(cut.id, Some(123.into()));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn a_written_message_reads_back(id: u64, method: String, text: String) {
            let message = Message::Request { id: id.into(), method, params: json!({"text": text}) };
            let line = message.to_line();
            prop_assert_eq!(line.iter().filter(|&&byte| byte == b'\n').count(), 1);
            prop_assert_eq!(decode(&line), Ok(Incoming::One(message)));
        }

        #[test]
        fn a_cut_message_is_a_parse_error(cut in 0usize..40) {
            let line = request_with(br#"{"a":[1,"b"]}"#);
            prop_assert_eq!(decode(&line[..cut]).unwrap_err().error.code, RpcError::PARSE);
        }
    }
}
