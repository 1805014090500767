//! Running Lisp under the watchdog.

use std::sync::Arc;
use std::time::Duration;

use emacs::{Env, ErrorKind, Result, Value, defun};

use crate::emacs::running::{required, running};
use crate::emacs::watchdog::{Hold, Limits, Reason};
use crate::server::{CallId, Server};

mod symbol {
    emacs::use_symbols! { value error throw integer float user }
}

/// Call FUNCTION with ARGUMENT for at most SECONDS, while Emacs grows by at most BYTES and
/// CALL is wanted. Return how it ended, as `mcp-server-watchdog-call' describes.
#[defun]
fn watch<'e>(
    function: Value<'e>,
    argument: Value<'e>,
    seconds: Value<'e>,
    bytes: Value<'e>,
    call: Option<CallId>,
) -> Result<Value<'e>> {
    let (env, running) = (function.env, required()?);
    running.watchdog.arm(Limits {
        time: positive(seconds)?.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
        memory: positive(bytes)?.map(|bytes| bytes as usize),
        cancelled: call.and_then(|call| running.server.cancellation(call)),
        on_overrun: call.map(|call| {
            let server = Arc::clone(&running.server);
            Box::new(move |reason| report_overrun(&server, call, reason)) as _
        }),
    });
    // No Lisp may run between the function's end and the disarming.
    let ending = function.call([argument]);
    let interrupted = running.watchdog.disarm();
    if interrupted.is_some() {
        undo_interruption(env);
    }
    match (ending, interrupted) {
        (Ok(value), _) => env.cons(symbol::value, value),
        (Err(_), Some(reason)) => env.list((env.intern(match reason {
            Reason::Timeout => "timeout",
            Reason::Memory => "memory",
            Reason::Cancelled => "cancelled",
            Reason::Quit => "quit",
        })?,)),
        (Err(exit), None) => {
            let (kind, head, tail) = match exit.downcast_ref() {
                Some(ErrorKind::Signal {
                    symbol: condition,
                    data,
                }) => (symbol::error, condition, data),
                Some(ErrorKind::Throw { tag, value }) => (symbol::throw, tag, value),
                _ => return Err(exit),
            };
            // SAFETY: both came from this `env`, which has had no other exit since.
            let details = unsafe { env.cons(head.value(env), tail.value(env))? };
            env.cons(kind, details)
        }
    }
}

fn report_overrun(server: &Server, call: CallId, reason: Reason) {
    let (outcome, cause) = match reason {
        Reason::Timeout => (
            "timeout",
            "timed out (mcp-server-security-max-execution-time)",
        ),
        Reason::Memory => (
            "memory",
            "passed its memory limit (mcp-server-security-max-memory-usage)",
        ),
        Reason::Quit => ("quit", "was quit by the user"),
        Reason::Cancelled => return,
    };
    let message = format!(
        "The call {cause}, and Emacs is still busy with something that cannot be stopped half-way. \
         The call may yet take effect, and later ones wait for it. Look before you send it again."
    );
    server.answer_early(call, outcome, message);
}

/// Anything but a positive number means no limit.
fn positive(limit: Value) -> Result<Option<f64>> {
    let kind = limit.env.type_of(limit)?;
    let number = if kind == *symbol::float {
        limit.into_rust().ok()
    } else if kind == *symbol::integer {
        limit.into_rust::<i64>().ok().map(|integer| integer as f64)
    } else {
        None
    };
    Ok(number.filter(|number| *number > 0.0))
}

/// Resets what SIGUSR2 has set. Each pending effect can make one attempt fail.
fn undo_interruption(env: &Env) {
    let settings = [
        ("inhibit-quit", true),
        ("quit-flag", false),
        ("debug-on-next-call", false),
        ("debug-on-quit", false),
    ];
    for (variable, value) in settings {
        let set = || env.call("set", (env.intern(variable)?, value));
        let _ = set().or_else(|_| set()).or_else(|_| set());
    }
}

/// Return how often the running call has been interrupted.
#[defun]
fn interruptions() -> Result<u32> {
    Ok(running().map_or(0, |running| running.watchdog.interruptions()))
}

/// Note that the running call has quit, so that it ends however it handles that.
#[defun]
fn quit() -> Result<()> {
    running().inspect(|running| running.watchdog.note_quit());
    Ok(())
}

/// Take back the interruptions so far, and return t; or nil if the call has had its time.
#[defun]
fn withdraw() -> Result<bool> {
    Ok(running().is_some_and(|running| running.watchdog.withdraw()))
}

/// Hold interruptions back if HELD, and longer if that is `user'. Return the earlier setting.
#[defun]
fn hold(held: Value) -> Result<Value> {
    let hold = match held {
        _ if held == *symbol::user => Hold::UsersCode,
        _ if held.is_not_nil() => Hold::OwnWork,
        _ => Hold::None,
    };
    held.env
        .intern(match running().map(|running| running.watchdog.hold(hold)) {
            Some(Hold::UsersCode) => "user",
            Some(Hold::OwnWork) => "t",
            _ => "nil",
        })
}
