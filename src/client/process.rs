//! A server's program, with a thread on each of its pipes.

use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::log::{Log, excerpt};
use super::session::Heard;
use super::{Settings, members};
use crate::protocol::{Rejected, decode};
use crate::threads;
use crate::transport::framing::{Line, Lines};
use crate::transport::sending::Quiet;

/// How long a server has to go after its input closes, and again after SIGTERM.
const PATIENCE: Duration = Duration::from_secs(1);
/// A server that leaves this many unread is stuck, and is given up.
const MAX_UNSENT_MESSAGES: usize = 100_000;
/// Past this the server waits, so that a fast one cannot fill memory.
const MAX_UNHANDLED_MESSAGES: usize = 16;
const JUNK_BYTES: usize = 200;

pub struct Process {
    group: Pid,
    input: Option<Sender<Vec<u8>>>,
    /// Disconnects when standard output closes.
    pub heard: Receiver<Heard>,
    /// Delivers the status once, and then disconnects.
    pub exit: Receiver<ExitStatus>,
    errors_closed: Receiver<()>,
}

impl Process {
    /// Call this on the main thread: a child inherits the blocked signals of ours.
    pub fn spawn(command: &[String], settings: &Settings, log: Arc<Log>) -> io::Result<Self> {
        // A socket, as Node gives its children, since a write to a pipe cannot refuse SIGPIPE.
        let (stdin, theirs) = UnixStream::pair()?;
        let mut child = prepare(command, settings)?
            .stdin(OwnedFd::from(theirs))
            .spawn()?;
        let (Some(stdout), Some(stderr)) = (child.stdout.take(), child.stderr.take()) else {
            return Err(io::Error::other("its pipes could not be opened"));
        };
        let group = Pid::from_raw(child.id().cast_signed());
        let (input, unsent) = unbounded();
        let (hear, heard) = bounded(MAX_UNHANDLED_MESSAGES);
        let (exited, exit) = bounded(1);
        let (errors_open, errors_closed) = bounded(0);
        threads::spawn("mcp-client-wait", move || wait(child, group, &exited))?;
        threads::spawn("mcp-client-in", move || write(&stdin, &unsent))?;
        threads::spawn("mcp-client-out", move || read(stdout, &hear))?;
        threads::spawn("mcp-client-err", move || {
            read_errors(stderr, &log);
            drop::<Sender<()>>(errors_open);
        })?;
        Ok(Self {
            group,
            input: Some(input),
            heard,
            exit,
            errors_closed,
        })
    }

    /// Queues a line. False if the server has stopped reading.
    pub fn send(&self, line: Vec<u8>) -> bool {
        self.input.as_ref().is_none_or(|input| {
            // A closed pipe is reported when the process ends, with more to say.
            let _ = input.send(line);
            input.len() < MAX_UNSENT_MESSAGES
        })
    }

    /// Ends the process, as gently as it allows. Gives its status if it went by itself.
    pub fn end(&mut self) -> Option<ExitStatus> {
        self.input = None;
        let status = self.exit.recv_timeout(PATIENCE);
        let mut running = status.is_err_and(|error| error.is_timeout());
        for signal in [Signal::SIGTERM, Signal::SIGKILL] {
            if running {
                let _ = killpg(self.group, signal);
                running = self.exit.recv_timeout(PATIENCE).is_err();
            }
        }
        let _ = self.errors_closed.recv_timeout(PATIENCE);
        status.ok()
    }
}

fn prepare(command: &[String], settings: &Settings) -> io::Result<Command> {
    let (program, arguments) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    command.args(arguments).current_dir(&settings.directory);
    command.env_clear();
    for entry in settings.environment.iter().rev() {
        match entry.split_once('=') {
            Some((name, value)) => command.env(name, value),
            None => command.env_remove(entry),
        };
    }
    // In a group of its own, C-g in a terminal spares it, and its children end with it.
    command.process_group(0);
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok(command)
}

fn wait(mut child: Child, group: Pid, exited: &Sender<ExitStatus>) {
    if let Ok(status) = child.wait() {
        let _ = killpg(group, Signal::SIGTERM);
        let _ = exited.send(status);
    }
}

fn write(stdin: &UnixStream, unsent: &Receiver<Vec<u8>>) {
    let _ = unsent
        .iter()
        .try_for_each(|line| Quiet(stdin).write_all(&line));
}

fn read(stdout: impl Read, hear: &Sender<Heard>) {
    let mut lines = Lines::new(stdout);
    while let Ok(Some(line)) = lines.next_line() {
        if interpret(line).into_iter().any(|it| hear.send(it).is_err()) {
            return;
        }
    }
}

fn interpret(line: Line<'_, impl Read>) -> Vec<Heard> {
    match line {
        Line::Whole(bytes) => members(decode(bytes))
            .into_iter()
            .map(|member| match member {
                Ok(message) => Heard::Message(message),
                Err(rejected) => Heard::Junk(rejected, excerpt(bytes, JUNK_BYTES)),
            })
            .collect(),
        Line::Oversized(line) => {
            let rejected = Rejected::oversized(line.limit, line.head, || line.rest.tail());
            vec![Heard::Oversized(rejected)]
        }
    }
}

fn read_errors(stderr: impl Read, log: &Log) {
    let mut lines = Lines::new(stderr);
    while let Ok(Some(line)) = lines.next_line() {
        match line {
            Line::Whole(bytes) => log.push(bytes),
            Line::Oversized(line) => log.push(line.head),
        }
    }
}
