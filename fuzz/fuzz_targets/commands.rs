//! Each offer matches its command, and nothing matches once a second command follows.
#![no_main]

use libfuzzer_sys::fuzz_target;
use mcp_server_native::security::commands::{offers, starts_with};

fuzz_target!(|text: &str| {
    let (prefix, line) = text.split_once('\n').unwrap_or((text, text));
    for offer in offers(line) {
        assert!(starts_with(line, offer), "{offer:?} does not match");
    }
    if starts_with(line, prefix) {
        assert!(starts_with(&format!("{line} more"), prefix));
        assert!(starts_with(line, line) && starts_with(prefix, prefix));
        for rest in ["; ls", "| ls", "&", "> a", "$(ls)", "`ls`", "\nls"] {
            assert!(!starts_with(&format!("{line}{rest}"), prefix), "{rest}");
        }
        if !line.contains(['\'', '"', '\\']) {
            assert!(!line.contains(['|', '&', ';', '<', '>', '(', ')', '$', '`']));
        }
    }
});
