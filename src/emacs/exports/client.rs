//! The MCP client's connections, as handles for `mcp-client-config.el`.

use emacs::{Env, IntoLisp, Result, Value, defun};
use serde_json::from_value;
use std::sync::Arc;

use crate::client::{Command, Connection, Event, Ticket};
use crate::emacs::convert::{Style, text, to_json, to_lisp};
use crate::emacs::wake::Waker;
use crate::protocol::Json;

struct Handle {
    connection: Connection,
    /// None once closed, when the pipe may be gone.
    waker: Option<Arc<Waker>>,
    last_ticket: Ticket,
}

/// Start the server COMMAND, a list of strings, with the plist SETTINGS.
/// Return a handle.  PIPE is woken when it has events.
#[defun(user_ptr)]
fn client_open(pipe: Value, command: Value, settings: Value) -> Result<Handle> {
    let command: Vec<String> = from_value(to_json(command)?)?;
    let settings = from_value(to_json(settings)?)?;
    let waker = Arc::new(Waker::open(pipe)?);
    let shared = waker.clone();
    Ok(Handle {
        connection: Connection::open(&command, settings, move || shared.wake())?,
        waker: Some(waker),
        last_ticket: 0,
    })
}

/// Send METHOD with PARAMS on HANDLE, and return the request's ticket.
/// It fails after TIMEOUT seconds of silence, or after MAX-TIME seconds in all.
#[defun]
fn client_request(
    handle: Value,
    method: Value,
    params: Value,
    timeout: f64,
    max_time: f64,
) -> Result<Ticket> {
    // Converting may run Lisp, which must not find the handle borrowed.
    let (method, params) = (text(method)?, to_json(params)?);
    let mut handle = handle.into_ref_mut::<Handle>()?;
    handle.last_ticket += 1;
    let ticket = handle.last_ticket;
    handle.connection.send(Command::Request {
        ticket,
        method,
        params,
        timeout,
        max_time,
    });
    Ok(ticket)
}

/// Cancel the request on HANDLE that has TICKET.
#[defun]
fn client_cancel(handle: &Handle, ticket: Ticket) -> Result<()> {
    handle.connection.send(Command::Cancel(ticket));
    Ok(())
}

/// On HANDLE, answer QUESTION with RESULT, or refuse it if that is nil.
#[defun]
fn client_answer(handle: &Handle, question: u64, result: Value) -> Result<()> {
    let answer = Command::Answer(question, to_json(result)?);
    handle.connection.send(answer);
    Ok(())
}

/// Offer the server on HANDLE the vector ROOTS.
#[defun]
fn client_set_roots(handle: &Handle, roots: Value) -> Result<()> {
    let roots = from_value(to_json(roots)?)?;
    handle.connection.send(Command::SetRoots(roots));
    Ok(())
}

/// Return the next event of HANDLE as (KIND . DETAILS), or nil.
#[defun]
fn client_next(handle: Value) -> Result<Option<Value>> {
    let event = handle.into_ref::<Handle>()?.connection.next_event();
    event.map(|event| describe(handle.env, event)).transpose()
}

/// End a turn of reading events: wake the pipe of HANDLE when there are more.
#[defun]
fn client_yield(handle: &Handle) -> Result<()> {
    if let Some(waker) = &handle.waker {
        waker.rearm();
        if handle.connection.has_events() {
            waker.wake();
        }
    }
    Ok(())
}

/// Return the log of HANDLE.
#[defun]
fn client_log(handle: &Handle) -> Result<String> {
    Ok(handle.connection.log())
}

/// Begin to end the server of HANDLE, without waiting.
#[defun]
fn client_close(handle: &mut Handle) -> Result<()> {
    handle.waker = None;
    handle.connection.close();
    Ok(())
}

/// Wait until the server of HANDLE, which is closed, has ended.
#[defun]
fn client_join(handle: &mut Handle) -> Result<()> {
    handle.connection.join();
    Ok(())
}

/// Return VALUE, in any form that converts to JSON, as plists and vectors.
#[defun]
fn client_plist(value: Value) -> Result<Value> {
    to_lisp(value.env, &to_json(value)?, Style::Plist)
}

fn describe(env: &Env, event: Event) -> Result<Value<'_>> {
    let (kind, details): (_, Vec<Json>) = match event {
        Event::Ready(info) => ("ready", vec![info]),
        Event::List(kind, items) => ("list", vec![kind.into(), items]),
        Event::Result(ticket, result) => ("result", vec![ticket.into(), result]),
        Event::Failure(ticket, text, more) => {
            ("failure", [vec![ticket.into(), text.into()], more].concat())
        }
        Event::Progress(ticket, report) => ("progress", vec![ticket.into(), report]),
        Event::Question(number, kind, params) => {
            ("question", vec![number.into(), kind.into(), params])
        }
        Event::Withdrawn(number) => ("withdrawn", vec![number.into()]),
        Event::Notification(method, params) => ("notification", vec![method.into(), params]),
        Event::ProbeFatal => ("probe-fatal", vec![]),
        Event::Closed(problem) => ("closed", vec![problem.into()]),
    };
    let details = details.iter().map(|detail| match detail {
        Json::Null => ().into_lisp(env),
        detail => to_lisp(env, detail, Style::Plist),
    });
    env.cons(
        env.intern(kind)?,
        env.list(&details.collect::<Result<Vec<_>>>()?)?,
    )
}
