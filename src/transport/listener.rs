//! Accepts the owner's connections, and gives each a reader and a writer thread.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{getsockopt, sockopt};
use nix::unistd::Uid;

use super::framing::{Line, Lines};
use super::outbox::Outbox;
use super::sending::is_heard;
use super::socket_file::SocketFile;
use crate::threads;

/// How long stopping waits for clients to take their last replies.
const FLUSH_TIME: Duration = Duration::from_millis(200);
const HANG_UP_CHECK_MILLISECONDS: u8 = 100;
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// Gives the lines their meaning.
pub trait Service: Send + Sync + 'static {
    type Client: Send;

    /// `None` turns the connection away, after what was sent to `outbox`.
    fn open(&self, outbox: &Arc<Outbox>, pid: Option<i32>) -> Option<Self::Client>;
    fn refused(&self, uid: u32);
    fn line(&self, client: &Self::Client, line: Line<'_, &UnixStream>);
    /// The client has half-closed. The service finishes the outbox when it has answered all.
    fn input_ended(&self, client: &Self::Client);
    fn closed(&self, client: Self::Client);
}

struct Connection {
    outbox: std::sync::Weak<Outbox>,
    reader: JoinHandle<()>,
}

pub struct Listener {
    file: SocketFile,
    stop: PipeWriter,
    acceptor: JoinHandle<Vec<Connection>>,
}

impl Listener {
    pub fn start(path: &Path, service: Arc<impl Service>) -> io::Result<Self> {
        let (socket, file) = SocketFile::bind(path)?;
        socket.set_nonblocking(true)?;
        let (stopped, stop) = io::pipe()?;
        let acceptor = threads::spawn("mcp-accept", move || {
            accept_until(&stopped, &socket, &service)
        })?;
        Ok(Self {
            file,
            stop,
            acceptor,
        })
    }

    /// Stops accepting, calls `wind_up`, and ends every connection and thread.
    pub fn stop(self, wind_up: impl FnOnce()) {
        drop(self.file);
        // A byte rather than a close: a child between fork and exec may share the pipe.
        let _ = io::Write::write(&mut &self.stop, b".");
        let connections = self.acceptor.join().unwrap_or_default();
        wind_up();
        let deadline = Instant::now() + FLUSH_TIME;
        while Instant::now() < deadline && !connections.iter().all(|it| it.reader.is_finished()) {
            thread::sleep(Duration::from_millis(1));
        }
        connections
            .iter()
            .filter_map(|it| it.outbox.upgrade())
            .for_each(|outbox| outbox.abort());
        for connection in connections {
            let _ = connection.reader.join();
        }
    }
}

fn accept_until(
    stopped: &PipeReader,
    socket: &UnixListener,
    service: &Arc<impl Service>,
) -> Vec<Connection> {
    let mut connections: Vec<Connection> = Vec::new();
    loop {
        let mut ready =
            [stopped.as_fd(), socket.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        let _ = poll(&mut ready, PollTimeout::NONE);
        if ready[0].any() == Some(true) {
            return connections;
        }
        for ended in connections.extract_if(.., |it| it.reader.is_finished()) {
            let _ = ended.reader.join();
        }
        match socket.accept() {
            Ok((stream, _)) => connections.extend(admit(stream, service).unwrap_or_default()),
            // Out of descriptors, most likely: do not spin meanwhile.
            Err(_) => thread::sleep(RETRY_PAUSE),
        }
    }
}

fn admit<S: Service>(stream: UnixStream, service: &Arc<S>) -> io::Result<Option<Connection>> {
    let (uid, pid) = credentials(&stream)?;
    if uid != Uid::effective().as_raw() {
        service.refused(uid);
        return Ok(None);
    }
    stream.set_nonblocking(false)?;
    let outbox = Arc::new(Outbox::new(stream));
    let (weak, service) = (Arc::downgrade(&outbox), Arc::clone(service));
    let reader = threads::spawn("mcp-read", move || serve(&outbox, pid, &*service))?;
    Ok(Some(Connection {
        outbox: weak,
        reader,
    }))
}

fn serve(outbox: &Arc<Outbox>, pid: Option<i32>, service: &impl Service) {
    let Some(client) = service.open(outbox, pid) else {
        outbox.finish();
        return outbox.write_until_closed();
    };
    let shared = Arc::clone(outbox);
    let writer = threads::spawn("mcp-write", move || shared.write_until_closed());
    if writer.is_ok() {
        let mut lines = Lines::new(outbox.stream());
        while let Ok(Some(line)) = lines.next_line() {
            service.line(&client, line);
        }
        service.input_ended(&client);
        await_hang_up(outbox);
    }
    outbox.abort();
    service.closed(client);
    let _ = writer.map(JoinHandle::join);
}

/// After a half-close the client still reads. Waits until it, or the outbox, has closed fully.
fn await_hang_up(outbox: &Outbox) {
    let mut socket = [PollFd::new(outbox.stream().as_fd(), PollFlags::empty())];
    // With no events to wait for, the `poll` of macOS reports no hang-up and only sleeps.
    while !outbox.is_closed()
        && is_heard(outbox.stream())
        && poll(&mut socket, HANG_UP_CHECK_MILLISECONDS) == Ok(0)
    {}
}

#[cfg(target_os = "linux")]
fn credentials(stream: &UnixStream) -> io::Result<(u32, Option<i32>)> {
    let peer = getsockopt(stream, sockopt::PeerCredentials)?;
    Ok((peer.uid(), Some(peer.pid())))
}

#[cfg(target_os = "macos")]
fn credentials(stream: &UnixStream) -> io::Result<(u32, Option<i32>)> {
    let peer = getsockopt(stream, sockopt::LocalPeerCred)?;
    Ok((peer.uid(), getsockopt(stream, sockopt::LocalPeerPid).ok()))
}
