//! The table of calls that have arrived and not yet ended.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use super::inquiry::Inquiry;
use super::load::{Load, Share};
use super::queue::FairQueue;
use super::request::Request;
use super::session::Profile;
use super::{CallId, ClientId, Job, Reply, Work};
use crate::protocol::Id;
use crate::security::audit;

pub(super) struct Call {
    /// None once cancelled, and while a stateless client is away to answer questions.
    pub request: Option<Request>,
    pub client: ClientId,
    pub profile: Arc<Profile>,
    pub job: Arc<Job>,
    pub progress: Option<f64>,
    pub inquiry: Inquiry,
    pub cancelled: Arc<AtomicBool>,
    pub received: Instant,
    pub share: Share,
    pub started: bool,
}

#[derive(Default)]
pub(super) struct Calls {
    pub open: BTreeMap<CallId, Call>,
    pub by_request: HashMap<(ClientId, Id), CallId>,
    pub waiting: FairQueue,
    pub load: Load,
    /// When the first call came since the main thread last took a turn.
    pub unserved_since: Option<Instant>,
}

impl Calls {
    /// Makes `request` the one that `id`'s reply goes to.
    pub fn attach(&mut self, id: CallId, request: Request) {
        if let Some(call) = self.open.get_mut(&id) {
            call.client = request.session().id;
            call.profile = Arc::clone(&request.profile);
            self.by_request
                .insert((call.client, request.id.clone()), id);
            call.request = Some(request);
        }
    }

    pub fn detach(&mut self, id: CallId) -> Option<Request> {
        let request = self.open.get_mut(&id)?.request.take()?;
        self.by_request
            .remove(&(request.session().id, request.id.clone()));
        Some(request)
    }

    pub fn remove(&mut self, id: CallId) -> Option<Call> {
        let request = self.detach(id);
        let call = Call {
            request,
            ..self.open.remove(&id)?
        };
        self.load.remove(&call.share);
        if !call.started {
            self.waiting.remove(call.client, id);
        }
        Some(call)
    }

    pub fn matching(&self, wanted: impl Fn(&Call) -> bool) -> Vec<CallId> {
        self.open
            .iter()
            .filter(|(_, call)| wanted(call))
            .map(|(id, _)| *id)
            .collect()
    }
}

impl Call {
    /// Sends `reply` if anyone waits for it, and records the call.
    pub fn end(mut self, reply: Reply) {
        let outcome = reply.outcome;
        let failure = reply.failure().map(str::to_owned);
        self.inquiry.withdraw(self.request.as_ref());
        if let Some(request) = self.request {
            match self.inquiry.refusal.filter(|_| failure.is_some()) {
                Some(refusal) => request.answer(Err(refusal)),
                None => reply.send(request, &self.job.work),
            }
        }
        if !matches!(self.job.work, Work::Completion(_) | Work::Directories) {
            let call = audit::Call {
                kind: self.job.kind(),
                name: self.job.name().to_owned(),
                outcome,
                ms: self.received.elapsed().as_millis() as u64,
                arguments: Arc::try_unwrap(self.job)
                    .map_or_else(|job| job.arguments.clone(), |job| job.arguments),
                error: failure,
            };
            audit::record_call(&self.profile.name, call);
        }
    }
}
