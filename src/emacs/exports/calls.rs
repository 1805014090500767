//! Calls: fetching the next, replying, and talking to the client meanwhile.

use std::time::{Duration, Instant};

use emacs::{Env, Error, IntoLisp, Result, Value, Vector, defun};
use parking_lot::Mutex;
use serde_json::json;

use crate::emacs::convert::{Style, name_of, text, to_json, to_lisp};
use crate::emacs::running::{required, running};
use crate::emacs::shared_strings::shared_string;
use crate::protocol::{Json, Message, Revision, meta};
use crate::server::{
    Budget, CallId, Level, Notice, Payload, Question, QuestionKind, Reply, Server, Started,
};

mod symbol {
    emacs::use_symbols! { ok string vector }
}

const FAILURES: [&str; 6] = [
    "error",
    "timeout",
    "cancelled",
    "quit",
    "memory",
    "not-found",
];

/// While work keeps coming this close together, as from a script, the main thread stays
/// awake for `LINGER` after each item: that costs less than sleeping and being woken.
const BURST_GAP: Duration = Duration::from_millis(1);
const LINGER: Duration = Duration::from_micros(250);

/// When there was last nothing left to do.
static RAN_DRY: Mutex<Option<Instant>> = Mutex::new(None);

/// Return the next thing for the main thread to do, or nil.
/// That is a notice, as a list, or what MAKE-CALL makes of the parts of a call.
#[defun]
fn next(make_call: Value<'_>) -> Result<Option<Value<'_>>> {
    let Some(running) = running() else {
        return Ok(None);
    };
    let seen = running.waker.read().wakes();
    if let Some(event) = next_event(make_call, &running.server)? {
        return Ok(Some(event));
    }
    let in_burst = RAN_DRY
        .lock()
        .replace(Instant::now())
        .is_some_and(|before| before.elapsed() < BURST_GAP);
    if in_burst {
        running.waker.read().linger(seen, LINGER);
        if let Some(event) = next_event(make_call, &running.server)? {
            return Ok(Some(event));
        }
    }
    // Rearming only when idle saves a wake-up per call in a burst.
    running.waker.read().rearm();
    next_event(make_call, &running.server)
}

fn next_event<'e>(make_call: Value<'e>, server: &Server) -> Result<Option<Value<'e>>> {
    match server.next_notice() {
        Some(notice) => notice_to_lisp(make_call.env, notice).map(Some),
        None => server
            .next_call()
            .map(|call| call_to_lisp(make_call, &call))
            .transpose(),
    }
}

fn call_to_lisp<'e>(make_call: Value<'e>, call: &Started) -> Result<Value<'e>> {
    let env = make_call.env;
    let directory = call.directory.as_deref();
    make_call.call((
        call.id,
        env.intern(call.job.kind())?,
        shared_string(env, call.job.name())?,
        to_lisp(env, &call.job.arguments, Style::Alist)?,
        call.client,
        shared_string(env, &call.profile.name)?,
        directory.map(|name| shared_string(env, name)).transpose()?,
    ))
}

fn notice_to_lisp(env: &Env, notice: Notice) -> Result<Value<'_>> {
    let (kind, details) = match notice {
        Notice::Cancelled(call) => ("cancelled", json!([call])),
        Notice::Answered(call, Ok(answers)) => ("answered", json!([call, answers])),
        Notice::Answered(call, Err(problem)) => ("answered", json!([call, [], problem])),
        Notice::AnsweredLate(key, answer) => ("answered-late", json!([key, answer])),
        Notice::LocalReply(line) => ("local-reply", serde_json::from_slice(&line)?),
        Notice::Pulse => ("pulse", json!([])),
        Notice::ClientsChanged => ("clients-changed", json!([])),
        Notice::DiskChanged => ("disk-changed", json!([])),
        Notice::SubscriptionsChanged => ("subscriptions-changed", json!([])),
        Notice::Traffic => ("traffic", json!([])),
    };
    env.cons(env.intern(kind)?, to_lisp(env, &details, Style::Alist)?)
}

/// Have the main thread look for work again soon.
#[defun]
fn wake() -> Result<()> {
    if let Some(running) = running() {
        let waker = running.waker.read();
        waker.rearm();
        waker.wake();
    }
    Ok(())
}

/// End CALL with OUTCOME, which is `ok' or names a failure.
/// VALUE is a text, a vector of items, or a list of one value for JSON.
/// Text is cut at BUDGET characters, and MORE says how to get the rest.
#[defun]
fn reply(
    call: CallId,
    outcome: Value,
    value: Value,
    budget: Option<usize>,
    more: Option<String>,
) -> Result<()> {
    let (outcome, payload) = if outcome == *symbol::ok {
        ("ok", success(value)?)
    } else {
        let name = name_of(outcome)?;
        match FAILURES
            .into_iter()
            .find(|known| *known == name)
            .unwrap_or("error")
        {
            "not-found" => ("error", Payload::NotFound(text(value)?)),
            outcome => (outcome, Payload::Failure(text(value)?)),
        }
    };
    if let Some(running) = running() {
        running.server.finish(
            call,
            Reply {
                payload,
                outcome,
                budget: Budget {
                    chars: budget,
                    more,
                },
            },
        );
    }
    Ok(())
}

fn success(value: Value) -> Result<Payload> {
    let kind = value.env.type_of(value)?;
    Ok(if kind == *symbol::string {
        Payload::Text(text(value)?)
    } else if kind == *symbol::vector {
        Payload::Items(
            value
                .into_rust::<Vector>()?
                .into_iter()
                .map(to_json)
                .collect::<Result<_>>()?,
        )
    } else {
        Payload::Listing(
            Some(to_json(value.car()?)?)
                .filter(|json| !json.is_null())
                .unwrap_or_else(|| json!({})),
        )
    })
}

/// Return VALUE as JSON, converted as a result is.
#[defun]
fn json_text(value: Value) -> Result<String> {
    Ok(to_json(value)?.to_string())
}

/// Tell CALL's client of PROGRESS out of TOTAL, with MESSAGE.
#[defun]
fn progress(call: CallId, progress: Value, total: Value, message: Value) -> Result<()> {
    let mut report = json!({"progress": to_json(progress)?});
    if total.is_not_nil() {
        report["total"] = to_json(total)?;
    }
    if !report
        .as_object()
        .is_some_and(|fields| fields.values().all(Json::is_number))
    {
        return Err(Error::msg("The progress and its total must be numbers"));
    }
    if message.is_not_nil() {
        report["message"] = text(message)?.into();
    }
    running().inspect(|running| running.server.progress(call, report));
    Ok(())
}

/// Send DATA to the log of CALL's client, at LEVEL.
#[defun]
fn log(call: CallId, level: Value, data: Value) -> Result<()> {
    let level = Level::from_json(&to_json(level)?).ok_or_else(|| Error::msg(Level::EXPECTED))?;
    let data = to_json(data)?;
    running().inspect(|running| running.server.log(call, level, data));
    Ok(())
}

fn question_kind(symbol: Value) -> Result<QuestionKind> {
    QuestionKind::parse(&name_of(symbol)?)
        .ok_or_else(|| Error::msg("A client can be asked for elicitation, sampling or roots"))
}

/// Return non-nil if CALL's client answers questions of KIND.
#[defun]
fn supports_p(call: CallId, kind: Value) -> Result<bool> {
    let kind = question_kind(kind)?;
    Ok(running().is_some_and(|running| running.server.client_supports(call, kind)))
}

/// Return non-nil if CALL's client is away to answer, so that no request waits.
#[defun]
fn parked_p(call: CallId) -> Result<bool> {
    Ok(running().is_some_and(|running| running.server.is_parked(call)))
}

/// Ask CALL's client QUESTIONS, a vector of [KEY KIND PARAMETERS].
#[defun]
fn ask(call: CallId, questions: Vector) -> Result<()> {
    let questions = questions.into_iter().map(|question| {
        let parts: Vector = question.into_rust()?;
        let params = to_json(
            parts
                .get::<Value>(2)
                .or_else(|_| ().into_lisp(question.env))?,
        )?;
        if !params.is_object() && !params.is_null() {
            return Err(Error::msg(
                "A question's parameters must be an alist or a plist",
            ));
        }
        Ok(Question {
            key: name_of(parts.get(0)?)?,
            kind: question_kind(parts.get(1)?)?,
            params,
        })
    });
    let questions = questions.collect::<Result<_>>()?;
    required()?.server.ask(call, questions);
    Ok(())
}

/// Call the tool NAME with ARGUMENTS as the client CLIENT-NAME would, under the request id ID.
#[defun]
fn call_locally(id: u64, name: String, arguments: Value, client_name: String) -> Result<()> {
    let params = json!({
        "name": name,
        "arguments": to_json(arguments)?,
        "_meta": {
            meta::PROTOCOL_VERSION: Revision::V2026_07_28.name(),
            meta::CLIENT_CAPABILITIES: {},
            meta::CLIENT_INFO: {"name": client_name},
        },
    });
    let server = &required()?.server;
    server.receive_message(
        &server.local_session(),
        Message::Request {
            id: id.into(),
            method: "tools/call".to_owned(),
            params,
        },
    );
    Ok(())
}
