//! Moves lines between stdio and whichever Emacs is there.
//!
//! One thread reads the host and one reads Emacs, and each writes what it read, so a
//! small call crosses no queue. Locks are taken in the order uplink, session; stdout is
//! written under neither, so a host that is slow to read can still be heard.

use std::fs::File;
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{mem, thread};

use mcp_server_native::protocol::{Message, Rejected};
use mcp_server_native::transport::discovery::Finder;
use mcp_server_native::transport::framing::{Line, Lines};
use parking_lot::{Condvar, Mutex};

use crate::offline;
use crate::packet::Packet;
use crate::session::Session;

pub const RETRY_INTERVAL: Duration = Duration::from_millis(250);

/// Past these, the host is not read until Emacs is back or the wait is over.
const MAX_WAITING_LINES: usize = 256;
const MAX_WAITING_BYTES: usize = 64 << 20;
/// Bounds the memory for a line that never ends. Past it, the connection to Emacs ends.
const MAX_REPLY_BYTES: usize = 1 << 30;
const LOGGED_BYTES: usize = 2000;

struct Relay {
    uplink: Mutex<Uplink>,
    uplink_changed: Condvar,
    session: Mutex<Session>,
    stdout: Mutex<File>,
    debug: bool,
}

/// The way from the host to Emacs.
#[derive(Default)]
struct Uplink {
    socket: Option<UnixStream>,
    /// What came while there was no socket. None of it has reached any Emacs.
    waiting: Vec<Packet>,
    has_news: bool,
    input_ended: bool,
}

/// Returns when stdin has ended and every request has its answer.
pub fn run(mut finder: Finder, session: Session, timeout: Duration, debug: bool) -> io::Result<()> {
    let relay = Arc::new(Relay {
        uplink: Mutex::default(),
        uplink_changed: Condvar::new(),
        session: Mutex::new(session),
        stdout: Mutex::new(io::stdout().as_fd().try_clone_to_owned()?.into()),
        debug,
    });
    thread::Builder::new().name("stdin".into()).spawn({
        let relay = Arc::clone(&relay);
        move || relay.read_host()
    })?;
    let mut away_since = Instant::now();
    let mut reported = false;
    let mut hung_up = None;
    while !relay.is_finished() {
        // After a hang-up from an Emacs that still runs, only the host's next message reconnects.
        if hung_up != Some(finder.fingerprint()) || !relay.uplink.lock().waiting.is_empty() {
            match finder.connect() {
                Ok((stream, socket)) => {
                    hung_up = Some(finder.fingerprint());
                    relay.serve(stream, &socket)?;
                    (away_since, reported) = (Instant::now(), false);
                }
                Err(trouble) => {
                    if !mem::replace(&mut reported, true) {
                        report(&trouble);
                    }
                    relay.stand_in(&trouble.to_string(), away_since.elapsed(), timeout)?;
                }
            }
        }
        relay.pause();
    }
    Ok(())
}

impl Relay {
    fn is_finished(&self) -> bool {
        let uplink = self.uplink.lock();
        uplink.input_ended && uplink.waiting.is_empty()
    }

    /// Sleeps until the host says something, or it is time to look for Emacs again.
    fn pause(&self) {
        let mut uplink = self.uplink.lock();
        if !uplink.has_news {
            self.uplink_changed.wait_for(&mut uplink, RETRY_INTERVAL);
        }
        uplink.has_news = false;
    }

    fn read_host(&self) {
        let mut lines = Lines::new(io::stdin());
        while let Ok(Some(line)) = lines.next_line() {
            let packet = match line {
                Line::Whole(line) => Packet::parse(line),
                Line::Oversized(line) => Err(Rejected::oversized(line.limit, line.head, || {
                    line.rest.tail()
                })),
            };
            match packet {
                Ok(packet) => self.forward(packet),
                // The other thread meets a closed stdout too, and ends the program.
                Err(rejected) => drop(self.tell_host(&rejected.into_response().to_line())),
            }
        }
        let mut uplink = self.uplink.lock();
        (uplink.input_ended, uplink.has_news) = (true, true);
        self.end_input(&uplink);
        self.uplink_changed.notify_all();
    }

    fn forward(&self, packet: Packet) {
        let mut uplink = self.uplink.lock();
        self.uplink_changed
            .wait_while(&mut uplink, |uplink| uplink.is_full());
        match &uplink.socket {
            Some(socket) => self.send(socket, packet),
            None => {
                uplink.keep(packet);
                self.uplink_changed.notify_all();
            }
        }
    }

    fn send(&self, socket: &UnixStream, packet: Packet) {
        let lines = self.session.lock().pass_to_emacs(packet);
        self.tell_emacs(socket, &lines);
    }

    /// After a half-close, Emacs answers what it has and then hangs up.
    fn end_input(&self, uplink: &Uplink) {
        if let Some(socket) = uplink.socket.as_ref().filter(|_| uplink.input_ended) {
            let lines = self.session.lock().finish();
            self.tell_emacs(socket, &lines);
            let _ = socket.shutdown(Shutdown::Write);
        }
    }

    /// Relays for one Emacs, until it hangs up.
    fn serve(&self, stream: UnixStream, socket: &Path) -> io::Result<()> {
        self.log("connected to", socket.as_os_str().as_encoded_bytes());
        let writer = stream.try_clone()?;
        let (replay, changes) = self.session.lock().connect();
        thread::scope(|scope| {
            // Emacs may not take a long backlog unless its replies are read meanwhile.
            scope.spawn(|| self.catch_up(writer, &replay));
            let outcome = self
                .tell_host(&changes)
                .and_then(|()| self.read_emacs(&stream));
            let _ = stream.shutdown(Shutdown::Both);
            outcome
        })?;
        self.uplink.lock().socket = None;
        self.log("lost", socket.as_os_str().as_encoded_bytes());
        let lines = self.session.lock().disconnect();
        self.tell_host(&lines)
    }

    fn catch_up(&self, socket: UnixStream, replay: &[u8]) {
        let mut uplink = self.uplink.lock();
        self.tell_emacs(&socket, replay);
        for packet in uplink.waiting.drain(..) {
            self.send(&socket, packet);
        }
        uplink.socket = Some(socket);
        self.end_input(&uplink);
        self.uplink_changed.notify_all();
    }

    fn read_emacs(&self, stream: &UnixStream) -> io::Result<()> {
        let mut lines = Lines::with_limit(stream, MAX_REPLY_BYTES);
        while let Ok(Some(Line::Whole(line))) = lines.next_line() {
            let lines = self.session.lock().pass_to_host(line);
            self.tell_host(&lines)?;
        }
        Ok(())
    }

    /// Answers what cannot or should not wait any longer for an absent Emacs.
    fn stand_in(&self, trouble: &str, absence: Duration, timeout: Duration) -> io::Result<()> {
        let mut lines = Vec::new();
        {
            let (mut uplink, mut session) = (self.uplink.lock(), self.session.lock());
            for packet in mem::take(&mut uplink.waiting) {
                if absence < timeout && packet.messages.iter().any(offline::can_wait) {
                    uplink.waiting.push(packet);
                } else {
                    lines.extend(session.answer(packet, trouble));
                }
            }
        }
        self.uplink_changed.notify_all();
        self.tell_host(&lines)
    }

    /// A failure shows as the end of the stream, to the thread that reads it.
    fn tell_emacs(&self, mut socket: &UnixStream, lines: &[u8]) {
        self.log("to Emacs:", lines);
        if socket.write_all(lines).is_err() {
            let _ = socket.shutdown(Shutdown::Write);
        }
    }

    fn tell_host(&self, lines: &[u8]) -> io::Result<()> {
        self.log("to host:", lines);
        self.stdout.lock().write_all(lines)
    }

    fn log(&self, label: &str, text: &[u8]) {
        if self.debug && !text.is_empty() {
            let shown = String::from_utf8_lossy(&text[..text.len().min(LOGGED_BYTES)]);
            report(format_args!("{label} {}", shown.trim_end()));
        }
    }
}

impl Uplink {
    fn is_full(&self) -> bool {
        let bytes: usize = self.waiting.iter().map(Packet::weight).sum();
        self.waiting.len() >= MAX_WAITING_LINES || bytes >= MAX_WAITING_BYTES
    }

    /// A request that is cancelled while it waits must never run.
    fn keep(&mut self, packet: Packet) {
        for cancelled in packet
            .messages
            .iter()
            .filter_map(Message::cancelled_request)
        {
            for waiting in &mut self.waiting {
                waiting.remove_request(&cancelled);
            }
        }
        self.waiting.push(packet);
        self.has_news = true;
    }
}

/// Only protocol may go to stdout. Unlike `eprintln!`, this survives a closed stderr.
pub fn report(text: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "emacs-mcp: {text}");
}
