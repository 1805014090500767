//! Reading arguments loses nothing, ends at once, and keeps within a message's limits.
//!
//! The input is a line with a built-in tool's name or a schema, and then the arguments.
#![no_main]

use libfuzzer_sys::fuzz_target;
use mcp_server_native::protocol::{Json, MAX_NESTING};
use mcp_server_native::server::{Definition, Origin, Section};
use once_cell::sync::Lazy;
use serde_json::json;

static BUILT_IN: Lazy<Vec<Definition>> = Lazy::new(|| {
    let lists = include_str!("../../src/bin/emacs-mcp/built-in.json");
    let lists: Json = serde_json::from_str(lists).unwrap();
    let define = |tool: &Json| Definition::new(Section::Tools, tool.clone()).unwrap();
    let tools = lists["tools"].as_array().unwrap();
    tools.iter().map(define).collect()
});

fuzz_target!(|text: &str| {
    let Some((head, sent)) = text.split_once('\n') else {
        return;
    };
    let Ok(sent @ Json::Object(_)) = serde_json::from_str(sent) else {
        return;
    };
    if let Some(tool) = BUILT_IN.iter().find(|tool| tool.key == head) {
        check_reading(tool, &sent);
        check_meaning(tool, &sent);
    } else if let Ok(schema) = serde_json::from_str::<Json>(head)
        && let Ok(tool) =
            Definition::new(Section::Tools, json!({"name": "a", "inputSchema": schema}))
    {
        check_reading(&tool, &sent);
        let _ = tool.check_arguments(&read(&tool, &sent, Origin::Json));
    }
});

fn read(tool: &Definition, sent: &Json, origin: Origin) -> Json {
    let mut arguments = sent.clone();
    tool.interpret_arguments(&mut arguments, origin);
    arguments
}

fn check_reading(tool: &Definition, sent: &Json) {
    for origin in [Origin::Json, Origin::Lisp] {
        let meant = read(tool, sent, origin);
        assert!(is_kept(sent, &meant), "something is lost in {meant}");
        assert!(nesting(&meant) <= MAX_NESTING, "it is too deep for Lisp");
        assert_eq!(read(tool, &meant, origin), meant, "twice is not as once");
    }
}

/// A valid call stays valid, and means the same when a host quotes its values.
fn check_meaning(tool: &Definition, sent: &Json) {
    let meant = read(tool, sent, Origin::Json);
    if let Err(problem) = tool.check_arguments(&meant) {
        assert!(tool.check_arguments(sent).is_err(), "{problem}");
        return;
    }
    for (name, value) in meant.as_object().unwrap() {
        let schema = &tool.description["inputSchema"]["properties"][name];
        if schema["type"].is_string() && !value.is_string() {
            let mut quoted = meant.clone();
            quoted[name] = value.to_string().into();
            assert_eq!(read(tool, &quoted, Origin::Json), meant);
        }
    }
}

/// Whether `meant` has all that `sent` says, and no more.
fn is_kept(sent: &Json, meant: &Json) -> bool {
    match (sent, meant) {
        (Json::Object(sent), Json::Object(meant)) => {
            meant.keys().all(|name| sent.contains_key(name))
                && sent.iter().all(|(name, value)| match meant.get(name) {
                    Some(kept) => is_kept(value, kept),
                    None => name == "wait_for_previous" || says_nothing(value),
                })
        }
        (Json::Array(sent), Json::Array(meant)) => {
            sent.len() == meant.len() && sent.iter().zip(meant).all(|(a, b)| is_kept(a, b))
        }
        (Json::String(text), Json::Bool(flag)) if !text.contains("null") => {
            text.trim().eq_ignore_ascii_case(&flag.to_string())
        }
        (Json::String(text), _) if !meant.is_string() => {
            unquoted(text).is_some_and(|value| is_kept(&value, meant))
        }
        (Json::Null, _) => meant == false || says_nothing(meant),
        _ => sent == meant,
    }
}

fn says_nothing(value: &Json) -> bool {
    match value {
        Json::Null => true,
        Json::String(text) => text.is_empty() || unquoted(text).is_some_and(|it| says_nothing(&it)),
        Json::Array(items) => items.is_empty(),
        Json::Object(members) => members.values().all(says_nothing),
        Json::Bool(_) | Json::Number(_) => false,
    }
}

fn unquoted(text: &str) -> Option<Json> {
    serde_json::from_str(text.trim()).ok()
}

fn nesting(value: &Json) -> usize {
    match value {
        Json::Array(items) => 1 + items.iter().map(nesting).max().unwrap_or(0),
        Json::Object(members) => 1 + members.values().map(nesting).max().unwrap_or(0),
        _ => 0,
    }
}
