//! Any input of a hook is refused, ignored, or becomes a request that Emacs can read.
#![no_main]

use libfuzzer_sys::fuzz_target;
use mcp_server_native::hosts::{Access, Answer, Event, Hook, Host};
use mcp_server_native::protocol::Json;
use serde_json::json;

fuzz_target!(|input: &[u8]| {
    for host in Host::ALL {
        if let Ok(Some(hook)) = Hook::parse(host, input) {
            check_request(&hook, input);
            check_output(&hook, host, input);
        }
    }
});

fn check_request(hook: &Hook, input: &[u8]) {
    let received: Hook = serde_json::from_value(json!(hook)).expect("Emacs can read it");
    assert_eq!(json!(received), json!(hook));
    assert_eq!(hook.access.is_none(), hook.event == Event::Prompt);
    let is_name = |file: &String| !file.is_empty() && !file.contains('\0');
    assert!(hook.files.iter().all(is_name));
    if let Ok(value) = serde_json::from_slice::<Json>(input)
        && let Some(file) = value["tool_input"]["file_path"].as_str().map(String::from)
        && is_name(&file)
        && hook.access.is_some_and(|access| access != Access::List)
    {
        assert!(hook.files.contains(&file), "a file goes unchecked");
    }
}

fn check_output(hook: &Hook, host: Host, input: &[u8]) {
    assert_eq!(hook.output(host, &Answer::default()), None);
    let refusal = String::from_utf8_lossy(input).into_owned();
    let context = String::new();
    let output = hook.output(host, &Answer { refusal, context });
    let denies = output.is_some_and(|it| {
        it["decision"] == "deny" || it["hookSpecificOutput"]["permissionDecision"] == "deny"
    });
    assert_eq!(denies, hook.event == Event::Before);
}
