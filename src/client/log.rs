//! The latest lines that a server wrote to its standard error or logged.

use std::collections::VecDeque;

use parking_lot::Mutex;

/// A server may log without end, so the oldest line is dropped.
const MAX_LINES: usize = 2000;
/// A longer line is cut, which bounds the log's memory.
const MAX_LINE_BYTES: usize = 2000;
const TAIL_LINES: usize = 5;

/// Bounded, and read only on request, so that a chatty server costs Emacs nothing.
#[derive(Default)]
pub struct Log(Mutex<VecDeque<String>>);

impl Log {
    pub fn push(&self, line: &[u8]) {
        let line = excerpt(line, MAX_LINE_BYTES);
        let mut lines = self.0.lock();
        if lines.len() == MAX_LINES {
            lines.pop_front();
        }
        lines.push_back(line);
    }

    pub fn text(&self) -> String {
        let lines = self.0.lock();
        lines.iter().flat_map(|line| [line, "\n"]).collect()
    }

    /// The last few lines, each after a line break.
    pub fn tail(&self) -> String {
        let lines = self.0.lock();
        let last = lines.range(lines.len().saturating_sub(TAIL_LINES)..);
        last.flat_map(|line| ["\n", line]).collect()
    }
}

/// About the first `limit` bytes of `line`, as text.
pub fn excerpt(line: &[u8], limit: usize) -> String {
    let head = String::from_utf8_lossy(&line[..line.len().min(limit)]);
    let more = if line.len() > limit { "…" } else { "" };
    format!("{}{more}", head.trim_end())
}
