//! The main thread's part in `emacs-mcp interrupt`.

use emacs::{Env, Result, Value, defun};

use crate::emacs::convert::text;
use crate::emacs::running::running;

/// Tell clients that find Emacs busy of COMMAND, which breaks into it.
#[defun]
fn rescue_command(command: Value) -> Result<()> {
    let command = text(command)?;
    if let Some(running) = running() {
        running.server.rescue.set_command(command);
    }
    Ok(())
}

/// Say whether the server is LOADING its tools, and must not be broken into.
#[defun]
fn rescue_loading(loading: Value) -> Result<()> {
    running().inspect(|running| running.server.rescue.set_loading(loading.is_not_nil()));
    Ok(())
}

/// Answer a pulse.  FREE is non-nil if Emacs is waiting for the user.
#[defun]
fn rescue_answer(free: Value) -> Result<()> {
    running().inspect(|running| running.server.rescue.answer(free.is_not_nil()));
    Ok(())
}

/// Return `quit' or `force', once, if a break-in is under way, and else nil.
#[defun]
fn rescue_take(env: &Env) -> Result<Value<'_>> {
    let force = running().and_then(|running| running.server.rescue.take_break_in());
    env.intern(force.map_or("nil", |force| if force { "force" } else { "quit" }))
}

/// Hand REPORT to whoever has broken in.
#[defun]
fn rescue_report(report: Value) -> Result<()> {
    let report = text(report)?;
    running().inspect(|running| running.server.rescue.report(&report));
    Ok(())
}
