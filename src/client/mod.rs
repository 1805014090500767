//! Emacs as an MCP client: a server's process, and the protocol spoken with it.
//!
//! `session` is the protocol, with no I/O. `process` is the program and its pipes. `connection`
//! joins the two on a thread, so that the main thread only sees finished events.

mod connection;
mod log;
mod process;
mod session;

use serde::Deserialize;

use crate::protocol::{Incoming, Json, Message, Rejected};

pub use connection::Connection;

/// Names a request towards Lisp, across all its pages and retries.
pub type Ticket = u64;

/// How to run a server and what to offer it.
#[derive(Debug, Default, Deserialize)]
pub struct Settings {
    pub directory: String,
    /// As in `process-environment`: the first entry for a name wins, and a bare name unsets it.
    pub environment: Vec<String>,
    pub roots: Vec<Json>,
    /// Seconds to wait for a reply.
    pub timeout: f64,
    /// The only revision to ask for.
    pub protocol: Option<String>,
    /// Whether to try the stateless revision first.
    pub probe: bool,
    pub elicitation: bool,
    pub sampling: bool,
}

/// What Lisp wants of a connection.
#[derive(Debug)]
pub enum Command {
    Request {
        ticket: Ticket,
        method: String,
        params: Json,
        /// Seconds without a reply or progress, and seconds in all.
        timeout: f64,
        max_time: f64,
    },
    Cancel(Ticket),
    /// The result for a question; anything but an object refuses it.
    Answer(u64, Json),
    SetRoots(Vec<Json>),
}

/// What a connection has for Lisp.
#[derive(Debug, PartialEq)]
pub enum Event {
    /// The handshake is over and the first lists have been delivered.
    Ready(Json),
    List(&'static str, Json),
    Result(Ticket, Json),
    /// A message, and the code and data if the server gave them.
    Failure(Ticket, String, Vec<Json>),
    Progress(Ticket, Json),
    Question(u64, &'static str, Json),
    Withdrawn(u64),
    Notification(String, Json),
    /// The process ended at the probe for the stateless revision, as some older servers do.
    ProbeFatal,
    Closed(String),
}

/// What a line held, one by one. A client takes a batch in any revision.
pub fn members(decoded: Result<Incoming, Rejected>) -> Vec<Result<Message, Rejected>> {
    match decoded {
        Ok(Incoming::Batch(members)) => members,
        Ok(Incoming::One(message)) => vec![Ok(message)],
        Err(rejected) => vec![Err(rejected)],
    }
}
