//! `emacs-mcp interrupt`: find out whether Emacs hangs, and if so break in.

use std::io::{self, Write};
use std::thread;
use std::time::{Duration, Instant};

use mcp_server_native::protocol::Json;
use mcp_server_native::server::rescue::{INTERRUPT, PULSE};
use serde_json::json;

use crate::commands::Connection;

/// An Emacs that has not turned to its user for this long is stuck.
const STUCK_AFTER: Duration = Duration::from_secs(2);
/// How long Emacs may take to act on a break-in. A call may first finish a change, for five seconds.
const REPORT_PATIENCE: Duration = Duration::from_secs(10);
/// How often the server may say that this is a bad moment.
const MAX_ATTEMPTS: u32 = 15;
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The first break-in quits, as C-g would. Code that carries on is then thrown out by force.
pub fn run(mut emacs: Connection) -> io::Result<()> {
    let mut out = io::stdout();
    let mut has_broken_in = false;
    for force in [false, true] {
        let Some(report) = break_in(&mut emacs, force)? else {
            break;
        };
        if has_broken_in {
            writeln!(out, "It went on, and was sent back to the top level.")?;
        }
        writeln!(out, "{report}\n")?;
        has_broken_in = true;
        if force && stuck_at(&mut emacs, REPORT_PATIENCE)?.is_some() {
            return Err(io::Error::other(
                "Emacs is stuck again: something starts that code anew, such as redisplay or a timer.",
            ));
        }
    }
    if has_broken_in {
        writeln!(out, "Emacs responds again.")
    } else {
        writeln!(out, "Emacs is not stuck, so nothing was done.")
    }
}

/// Returns where Emacs was, or nothing if it is not stuck.
fn break_in(emacs: &mut Connection, force: bool) -> io::Result<Option<String>> {
    for attempt in 1.. {
        let Some(pulse) = stuck_at(emacs, STUCK_AFTER)? else {
            return Ok(None);
        };
        if emacs.request(INTERRUPT, json!({"pulse": pulse, "force": force}))?["sent"] == true {
            break;
        } else if attempt == MAX_ATTEMPTS {
            return Err(io::Error::other(
                "Emacs is loading the server's tools, or serving calls. Try again.",
            ));
        }
    }
    let report = watch(emacs, REPORT_PATIENCE, |pulse| {
        pulse["report"].as_str().map(str::to_owned)
    })?;
    report.map(Some).ok_or_else(|| {
        io::Error::other(
            "Emacs is stuck, and has not acted on the interruption. It may be inside one long \
             primitive, and will then quit when that ends. Or debug-on-event is not sigusr2.",
        )
    })
}

/// A pulse, if no beat follows it within `patience`.
fn stuck_at(emacs: &mut Connection, patience: Duration) -> io::Result<Option<Json>> {
    let first = emacs.request(PULSE, json!({}))?;
    let beat = watch(emacs, patience, |pulse| {
        (pulse["beats"] != first["beats"]).then_some(())
    })?;
    Ok(beat.is_none().then_some(first))
}

/// Takes the pulse until `find` finds something in it, or `patience` is over.
fn watch<T>(
    emacs: &mut Connection,
    patience: Duration,
    find: impl Fn(&Json) -> Option<T>,
) -> io::Result<Option<T>> {
    let began = Instant::now();
    loop {
        let found = find(&emacs.request(PULSE, json!({}))?);
        if found.is_some() {
            return Ok(found);
        }
        thread::sleep(POLL_INTERVAL);
        if began.elapsed() >= patience {
            return Ok(None);
        }
    }
}
