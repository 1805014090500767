//! What waits to be written to one client. Sending never blocks.

use std::collections::VecDeque;
use std::io::Write;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};

use parking_lot::{Condvar, Mutex};

use super::sending::Quiet;

/// A client that lets more than this pile up is disconnected.
pub const MAX_UNSENT_BYTES: usize = 64 << 20;

const OVERHEAD_BYTES: usize = 128;

type Render = Box<dyn FnOnce() -> Vec<u8> + Send>;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    #[default]
    Open,
    Finishing,
    Closed,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<(usize, Render)>,
    unsent: usize,
    phase: Phase,
}

pub struct Outbox {
    stream: UnixStream,
    state: Mutex<State>,
    changed: Condvar,
}

impl Outbox {
    pub fn new(stream: UnixStream) -> Self {
        Self {
            stream,
            state: Mutex::default(),
            changed: Condvar::new(),
        }
    }

    pub fn stream(&self) -> &UnixStream {
        &self.stream
    }

    /// Sends the line that `render` makes from about `weight` bytes.
    pub fn send(&self, weight: usize, render: Render) {
        let mut state = self.state.lock();
        if state.phase != Phase::Open {
            return;
        }
        if state.unsent > MAX_UNSENT_BYTES {
            drop(state);
            return self.abort();
        }
        state.unsent += weight + OVERHEAD_BYTES;
        state.waiting.push_back((weight + OVERHEAD_BYTES, render));
        self.changed.notify_all();
    }

    /// Closes once all is written.
    pub fn finish(&self) {
        let mut state = self.state.lock();
        state.phase = state.phase.max(Phase::Finishing);
        self.changed.notify_all();
    }

    /// Closes now, which also ends a blocked read or write.
    pub fn abort(&self) {
        *self.state.lock() = State {
            phase: Phase::Closed,
            ..State::default()
        };
        self.changed.notify_all();
        let _ = self.stream.shutdown(Shutdown::Both);
    }

    pub fn is_closed(&self) -> bool {
        self.state.lock().phase == Phase::Closed
    }

    /// The writer thread's work.
    pub fn write_until_closed(&self) {
        while let Some(render) = self.next() {
            // After a panic the client is better off disconnected than waiting.
            let written = catch_unwind(AssertUnwindSafe(render))
                .map(|line| Quiet(&self.stream).write_all(&line));
            if !matches!(written, Ok(Ok(()))) {
                break;
            }
        }
        self.abort();
    }

    fn next(&self) -> Option<Render> {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| {
            state.waiting.is_empty() && state.phase == Phase::Open
        });
        let (weight, render) = state.waiting.pop_front()?;
        state.unsent -= weight;
        Some(render)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::thread;

    use super::*;

    #[test]
    fn lines_keep_their_order() {
        let (ours, mut theirs) = UnixStream::pair().unwrap();
        let outbox = Outbox::new(ours);
        let lines: Vec<_> = (0..2000usize)
            .map(|n| vec![n as u8; n * 37 % 9000])
            .collect();
        let mut received = Vec::new();
        thread::scope(|scope| {
            scope.spawn(|| outbox.write_until_closed());
            scope.spawn(|| theirs.read_to_end(&mut received).unwrap());
            for line in lines.clone() {
                outbox.send(line.len(), Box::new(|| line));
            }
            outbox.finish();
        });
        assert!(received == lines.concat());
    }

    #[test]
    fn a_client_that_never_reads_is_disconnected() {
        let (ours, _deaf) = UnixStream::pair().unwrap();
        let outbox = Outbox::new(ours);
        thread::scope(|scope| {
            scope.spawn(|| outbox.write_until_closed());
            for _ in 0..MAX_UNSENT_BYTES / (1 << 20) + 3 {
                outbox.send(1 << 20, Box::new(|| vec![0; 1 << 20]));
            }
        });
        assert!(outbox.is_closed());
    }
}
