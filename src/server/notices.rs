//! What the main thread must hear of, besides new calls.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{CallId, Peer, Render};
use crate::protocol::Json;

/// Beyond this many waiting notices, those that belong to no open call are dropped.
const ROOM: usize = 4096;

/// Each open call has at most a few of these waiting, so they need no limit of their own.
#[derive(Debug, PartialEq)]
pub enum Notice {
    Cancelled(CallId),
    /// The client's answers by key, or what went wrong.
    Answered(CallId, Result<Json, String>),
    /// The key of a question that no call waits for, and the client's answer.
    AnsweredLate(String, Json),
    LocalReply(Vec<u8>),
    /// Somebody asks whether Emacs is stuck.
    Pulse,
    ClientsChanged,
    DiskChanged,
    SubscriptionsChanged,
    Traffic,
}

pub struct Notices {
    waiting: Mutex<VecDeque<Notice>>,
    wake: Box<dyn Fn() + Send + Sync>,
}

impl Notices {
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> Self {
        Self {
            waiting: Mutex::default(),
            wake: Box::new(wake),
        }
    }

    pub fn push(&self, notice: Notice) {
        self.waiting.lock().push_back(notice);
        self.wake();
    }

    /// Pushes `notice`, of a kind that a client can cause without end, unless many wait.
    pub fn push_if_room(&self, notice: Notice) {
        if self.waiting.lock().len() < ROOM {
            self.push(notice);
        }
    }

    /// Pushes `notice` unless it is waiting already.
    pub fn flag(&self, notice: Notice) {
        if !self.waiting.lock().contains(&notice) {
            self.push(notice);
        }
    }

    pub fn pop(&self) -> Option<Notice> {
        self.waiting.lock().pop_front()
    }

    pub fn wake(&self) {
        (self.wake)();
    }
}

impl Peer for Arc<Notices> {
    fn send(&self, _weight: usize, render: Render) {
        self.push(Notice::LocalReply(render()));
    }

    fn finish(&self) {}

    fn abort(&self) {}
}
