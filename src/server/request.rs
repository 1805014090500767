//! A request that waits for its reply. Answering consumes it, so it gets at most one.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::progress::Progress;
use super::session::{Hold, Profile};
use super::{Level, Session, identity};
use crate::protocol::{Id, Json, Message, Revision, RpcError, meta};

type Pending = Box<dyn FnOnce() -> Message + Send>;

/// Collects the replies to a batch, and sends them when the last request lets go of it.
pub struct Batch {
    hold: Hold,
    replies: Mutex<(usize, Vec<Pending>)>,
}

impl Batch {
    pub fn new(session: &Arc<Session>) -> Arc<Self> {
        Arc::new(Self {
            hold: session.hold(),
            replies: Mutex::default(),
        })
    }

    pub fn add(&self, weight: usize, reply: impl FnOnce() -> Message + Send + 'static) {
        let mut replies = self.replies.lock();
        replies.0 += weight;
        replies.1.push(Box::new(reply));
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        let (weight, replies) = std::mem::take(self.replies.get_mut());
        if !replies.is_empty() {
            self.hold.0.send_later(weight, || {
                Message::batch_line(&replies.into_iter().map(|reply| reply()).collect::<Vec<_>>())
            });
        }
    }
}

/// Dropping it sends nothing, as befits a cancelled request.
pub struct Request {
    pub id: Id,
    pub profile: Arc<Profile>,
    /// None unless the client asked for progress.
    pub progress: Option<Progress>,
    /// The level that a stateless request asked for.
    log_level: Option<Level>,
    batch: Option<Arc<Batch>>,
    hold: Hold,
}

impl Request {
    pub fn new(session: &Arc<Session>, id: Id, params: &Json, batch: Option<Arc<Batch>>) -> Self {
        let fields = &params["_meta"];
        Self {
            id,
            profile: Arc::clone(&session.state().profile),
            progress: fields
                .get(meta::PROGRESS_TOKEN)
                .filter(|token| Id::from_json(token).is_some())
                .map(|token| Progress::new(token.clone(), Instant::now())),
            log_level: Level::from_json(&fields[meta::LOG_LEVEL]),
            batch,
            hold: session.hold(),
        }
    }

    pub fn session(&self) -> &Arc<Session> {
        &self.hold.0
    }

    pub fn revision(&self) -> Revision {
        self.profile.revision
    }

    pub fn is_in_batch(&self) -> bool {
        self.batch.is_some()
    }

    pub fn wants_log(&self, level: Level) -> bool {
        let least = if self.revision().is_stateless() {
            self.log_level
        } else {
            Some(self.session().state().log_level)
        };
        least.is_some_and(|least| level >= least)
    }

    /// Sends what `news` makes of the progress so far, if the client asked for progress.
    pub fn tell_progress(&mut self, news: impl FnOnce(&mut Progress) -> Option<Message>) {
        if let Some(notification) = self.progress.as_mut().and_then(news) {
            self.session().send(&notification);
        }
    }

    /// Answers with an outcome that is ready.
    pub fn answer(self, outcome: Result<Json, RpcError>) {
        let response = response(self.id, self.profile.revision, outcome);
        match &self.batch {
            Some(batch) => batch.add(0, || response),
            None => self.hold.0.send(&response),
        }
    }

    /// Answers with what `outcome` makes of about `weight` bytes, perhaps on another thread.
    pub fn answer_later(
        self,
        weight: usize,
        outcome: impl FnOnce() -> Result<Json, RpcError> + Send + 'static,
    ) {
        let (id, revision) = (self.id, self.profile.revision);
        let reply = move || response(id, revision, outcome());
        match &self.batch {
            Some(batch) => batch.add(weight, reply),
            None => self.hold.0.send_later(weight, || reply().to_line()),
        }
    }
}

fn response(id: Id, revision: Revision, mut outcome: Result<Json, RpcError>) -> Message {
    if let Ok(result) = &mut outcome {
        revision.complete_result(result, identity::server_info);
    }
    Message::Response {
        id: Some(id),
        outcome,
    }
}
