//! The life of a call: queued, started, and finished, cancelled or expired.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::inquiry::Inquiry;
use super::load::MAX_QUEUED_BYTES;
use super::open_calls::Call;
use super::request::Request;
use super::session::Profile;
use super::{CallId, ClientId, Job, Notice, Reply, Server, Work};
use crate::hosts::Hook;
use crate::protocol::{Id, Json, Message};

pub const MAX_OPEN_CALLS: usize = 4096;
/// Below the 60 s after which some hosts give up with no explanation.
pub const MAX_QUEUE_WAIT: Duration = Duration::from_secs(45);

/// A call whose turn on the main thread has come.
pub struct Started {
    pub id: CallId,
    pub job: Arc<Job>,
    pub client: ClientId,
    pub profile: Arc<Profile>,
    pub directory: Option<Arc<str>>,
}

impl Server {
    pub(super) fn accept_job(&self, request: Request, job: Job, params: Json, bytes: usize) {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let session = Arc::clone(request.session());
        let mut calls = self.calls.lock();
        // The router holds the session too while it serves this request.
        let has_room =
            session.open_requests() <= MAX_OPEN_CALLS + 1 && calls.waiting.make_room(session.id);
        let Some(share) = has_room
            .then(|| calls.load.add(session.id, bytes))
            .flatten()
        else {
            drop(calls);
            let message = format!(
                "Emacs is busy, and this call was not run: a client may have {MAX_OPEN_CALLS} calls or {} MiB waiting. \
                 Wait for their replies, then send it again.",
                MAX_QUEUED_BYTES >> 20
            );
            return Reply::failed("busy", message).send(request, &job.work);
        };
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let call = Call {
            request: None,
            client: session.id,
            profile: Arc::clone(&request.profile),
            job: Arc::new(job),
            progress: None,
            inquiry: Inquiry::new(request.revision(), params),
            cancelled: Arc::default(),
            received: Instant::now(),
            share,
            started: false,
        };
        calls.unserved_since.get_or_insert(call.received);
        calls.open.insert(id, call);
        calls.attach(id, request);
        calls.waiting.push(session.id, id);
        drop(calls);
        self.notices.wake();
        self.expiry.poke();
    }

    /// Hands the next call to the main thread.
    pub fn next_call(&self) -> Option<Started> {
        let (id, mut calls) = self.turns.try_iter().find_map(|client| {
            let mut calls = self.calls.lock();
            calls.unserved_since = None;
            Some((calls.waiting.redeem(client)?, calls))
        })?;
        let call = calls.open.get_mut(&id)?;
        call.started = true;
        let session = call.request.as_ref()?.session();
        if matches!(call.job.work, Work::Hook { .. }) {
            session.send(&Message::notification(Hook::TAKEN, Json::Null));
        }
        let mut state = session.state();
        state.calls += 1;
        Some(Started {
            id,
            job: Arc::clone(&call.job),
            client: call.client,
            profile: Arc::clone(&call.profile),
            directory: state.directory.clone(),
        })
    }

    /// The flag that is raised when `id` is cancelled.
    pub fn cancellation(&self, id: CallId) -> Option<Arc<AtomicBool>> {
        self.calls
            .lock()
            .open
            .get(&id)
            .map(|call| Arc::clone(&call.cancelled))
    }

    pub fn finish(&self, id: CallId, reply: Reply) {
        let mut calls = self.calls.lock();
        if let Some(call) = calls
            .open
            .get_mut(&id)
            .filter(|call| call.inquiry.is_parked())
        {
            return call.inquiry.keep_for_retry(reply);
        }
        let call = calls.remove(id);
        drop(calls);
        if let Some(call) = call {
            call.end(reply);
        }
    }

    /// Gives the client of `id` a failure now. The call stays open, to be recorded when it ends.
    pub fn answer_early(&self, id: CallId, outcome: &'static str, message: String) {
        let mut calls = self.calls.lock();
        let (Some(request), Some(call)) = (calls.detach(id), calls.open.get_mut(&id)) else {
            return;
        };
        call.inquiry.withdraw(Some(&request));
        let job = Arc::clone(&call.job);
        drop(calls);
        Reply::failed(outcome, message).send(request, &job.work);
    }

    pub(super) fn cancel_request(&self, client: ClientId, request: &Id) {
        let id = self
            .calls
            .lock()
            .by_request
            .get(&(client, request.clone()))
            .copied();
        if let Some(id) = id {
            self.cancel(id);
        }
    }

    pub(super) fn cancel_calls_of(&self, client: ClientId) {
        let ids = self.calls.lock().matching(|call| {
            call.client == client && call.request.is_some() && !call.job.outlives_its_client()
        });
        ids.into_iter().for_each(|id| self.cancel(id));
    }

    /// A call that has started stays open until Lisp has wound it up.
    fn cancel(&self, id: CallId) {
        let mut calls = self.calls.lock();
        let request = calls.detach(id);
        let Some(call) = calls.open.get_mut(&id) else {
            return;
        };
        call.inquiry.withdraw(request.as_ref());
        if call.started && !call.inquiry.has_kept_reply() {
            call.cancelled.store(true, Ordering::SeqCst);
            self.notices.push(Notice::Cancelled(id));
        } else if let Some(call) = calls.remove(id) {
            drop(calls);
            call.end(Reply::failed(
                "cancelled",
                "The call was cancelled.".to_owned(),
            ));
        }
    }

    /// Ends what has waited too long, and returns whether anything still waits.
    pub(super) fn expire_calls(&self) -> bool {
        let mut calls = self.calls.lock();
        let abandoned = calls.matching(|call| call.inquiry.is_abandoned());
        let stale =
            calls.matching(|call| !call.started && call.received.elapsed() > MAX_QUEUE_WAIT);
        let stale: Vec<_> = stale
            .into_iter()
            .filter_map(|id| calls.remove(id))
            .collect();
        let waiting = calls
            .open
            .values()
            .any(|call| !call.started || call.inquiry.is_parked());
        let unserved_since = calls.unserved_since;
        drop(calls);
        abandoned.into_iter().for_each(|id| self.cancel(id));
        for call in stale {
            let since = unserved_since.map_or(call.received, |it| it.min(call.received));
            let message = format!(
                "Emacs has been busy for at least {} seconds, and this call was not run. Try again later, or ask \
                 the user to look at Emacs. {}",
                since.elapsed().as_secs() / 5 * 5,
                self.rescue.advice()
            );
            call.end(Reply::failed("busy", message));
        }
        waiting
    }

    pub(super) fn fail_all_calls(&self, message: &str) {
        let mut calls = self.calls.lock();
        let open = calls.matching(|_| true);
        let open: Vec<_> = open.into_iter().filter_map(|id| calls.remove(id)).collect();
        drop(calls);
        for call in open {
            call.end(Reply::failed("cancelled", message.to_owned()));
        }
    }
}
