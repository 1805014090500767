//! The lines that wait to be shown in the debug log.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::budget::prefix;
use super::notices::Notices;
use super::{ClientId, Notice};
use crate::protocol::Json;
use crate::security::redaction::{redact, redact_json};

/// Lines that wait for a busy Emacs to log them. Further ones are dropped.
const MAX_LINES: usize = 1000;
/// Longer lines are cut, since they slow the log's display.
const MAX_LINE_CHARS: usize = 2000;
/// Longer lines are redacted as plain text, which takes no more memory than the line.
const MAX_PARSED_BYTES: usize = 1 << 20;

pub struct Traffic {
    enabled: AtomicBool,
    lines: Mutex<VecDeque<String>>,
    notices: Arc<Notices>,
}

impl Traffic {
    pub fn new(notices: Arc<Notices>) -> Self {
        Self {
            enabled: AtomicBool::new(false),
            lines: Mutex::default(),
            notices,
        }
    }

    pub fn enable(&self, enabled: bool) {
        self.enabled.store(enabled, Ordering::Relaxed);
    }

    pub fn is_enabled(&self) -> bool {
        self.enabled.load(Ordering::Relaxed)
    }

    pub fn record(&self, client: ClientId, arrow: &str, line: &[u8]) {
        if !self.is_enabled() {
            return;
        }
        let text = redacted(line.trim_ascii_end());
        let shown = prefix(&text, MAX_LINE_CHARS);
        let cut = if shown.len() < text.len() {
            format!("… ({} bytes)", line.len())
        } else {
            String::new()
        };
        let mut lines = self.lines.lock();
        if lines.len() == MAX_LINES {
            lines.pop_front();
        }
        lines.push_back(format!("{client} {arrow} {shown}{cut}\n"));
        drop(lines);
        self.notices.flag(Notice::Traffic);
    }

    pub fn take(&self) -> String {
        self.lines.lock().drain(..).collect()
    }
}

/// JSON's escapes would hide some secrets from the patterns, so parse where possible.
fn redacted(line: &[u8]) -> String {
    match (line.len() <= MAX_PARSED_BYTES).then(|| serde_json::from_slice::<Json>(line)) {
        Some(Ok(mut json)) => {
            redact_json(&mut json);
            json.to_string()
        }
        _ => redact(&String::from_utf8_lossy(line)).into_owned(),
    }
}
