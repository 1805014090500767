//! Breaking into an Emacs that hangs: the server's half of `emacs-mcp interrupt`.
//!
//! The bridge takes the pulse for a while, and asks for a break-in if there was no beat. Both
//! requests are answered at once, since the main thread may never answer.

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use serde_json::json;

use crate::protocol::Json;
use crate::security::{audit, redaction};

pub const PULSE: &str = "emacs-mcp/pulse";
pub const INTERRUPT: &str = "emacs-mcp/interrupt";

/// Interrupts the main thread, or returns false if this is a bad moment.
type Breaker = Box<dyn Fn() -> bool + Send + Sync>;

#[derive(Default)]
pub struct Rescue {
    state: Mutex<State>,
    breaker: OnceCell<Breaker>,
}

#[derive(Default)]
struct State {
    /// How often the main thread has been found waiting for the user.
    beats: u64,
    /// How often `is_loading` has changed.
    loads: u64,
    /// Loading the tools can take seconds, and the bridge's own arrival may have started it.
    is_loading: bool,
    break_in: Option<BreakIn>,
    report: Option<String>,
    /// The shell command that reaches this Emacs.
    command: Option<String>,
}

/// One that Lisp has yet to take.
struct BreakIn {
    force: bool,
    has_outlived_a_pulse: bool,
}

impl Rescue {
    pub fn set_breaker(&self, breaker: impl Fn() -> bool + Send + Sync + 'static) {
        let _ = self.breaker.set(Box::new(breaker));
    }

    pub fn set_command(&self, command: String) {
        self.state.lock().command = Some(command);
    }

    pub fn set_loading(&self, is_loading: bool) {
        let mut state = self.state.lock();
        state.is_loading = is_loading;
        // The time that loading took does not count as being stuck.
        state.loads += 1;
    }

    /// What to tell a client that has found Emacs busy.
    pub(super) fn advice(&self) -> String {
        let command = self.state.lock().command.clone();
        format!(
            "If it hangs, the shell command `emacs-mcp interrupt` breaks in and prints the backtrace{}",
            command.map_or(".".to_owned(), |it| format!(". For this Emacs: {it}"))
        )
    }

    pub(super) fn pulse(&self) -> Json {
        let state = self.state.lock();
        json!({"beats": state.beats, "loads": state.loads, "report": state.report})
    }

    /// Breaks in, unless Emacs has got on since the pulse that `params` quote.
    pub(super) fn interrupt(&self, client: &str, params: &Json) -> Json {
        let mut state = self.state.lock();
        let force = params["force"] == true;
        let is_unchanged =
            params["pulse"]["beats"] == state.beats && params["pulse"]["loads"] == state.loads;
        // Under the lock, so that Lisp finds the break-in however soon it looks.
        let sent = is_unchanged && !state.is_loading && self.breaker.get().is_some_and(|it| it());
        if sent {
            state.report = None;
            state.break_in = Some(BreakIn {
                force,
                has_outlived_a_pulse: false,
            });
            audit::record("interrupt", client, json!({"force": force}));
        }
        json!({"sent": sent})
    }

    /// Takes the main thread's answer to a pulse.
    pub fn answer(&self, is_free: bool) {
        let mut state = self.state.lock();
        state.beats += u64::from(is_free);
        // Lisp has run between two answers, so somebody else's debugger has had the signal.
        state
            .break_in
            .take_if(|it| std::mem::replace(&mut it.has_outlived_a_pulse, true));
    }

    /// If a break-in is under way, whether it is by force.
    pub fn take_break_in(&self) -> Option<bool> {
        self.state.lock().break_in.take().map(|it| it.force)
    }

    pub fn report(&self, text: &str) {
        self.state.lock().report = Some(redaction::redact(text).into_owned());
    }
}
