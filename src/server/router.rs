//! Answers what needs no editor, and queues the rest.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use serde_json::json;

use super::budget::quoted;
use super::request::{Batch, Request};
use super::session::Profile;
use super::{Job, Level, Notice, Selection, Server, Session, identity, reply, rescue};
use crate::protocol::{
    Id, Incoming, Json, Message, Rejected, Revision, RpcError, decode, meta, weigh,
};

pub const MAX_BATCH: usize = 256;
/// Linux's `PATH_MAX`. A longer working directory is ignored.
const MAX_DIRECTORY_BYTES: usize = 4096;
const NEED_NO_CATALOG: [&str; 6] = [
    "initialize",
    "ping",
    "server/discover",
    "logging/setLevel",
    rescue::PULSE,
    rescue::INTERRUPT,
];

impl Server {
    /// Serves one line from `session`'s client.
    pub fn receive(&self, session: &Arc<Session>, line: &[u8]) {
        self.traffic.record(session.id, "->", line);
        match decode(line) {
            Ok(Incoming::One(message)) => self.handle(session, message, line.len(), None),
            Ok(Incoming::Batch(items)) => self.handle_batch(session, items, line.len()),
            Err(rejected) => session.send(&rejected.into_response()),
        }
    }

    /// Serves one message from a caller inside Emacs.
    pub fn receive_message(&self, session: &Arc<Session>, message: Message) {
        self.handle(session, message, 0, None);
    }

    fn handle_batch(
        &self,
        session: &Arc<Session>,
        items: Vec<Result<Message, Rejected>>,
        weight: usize,
    ) {
        let refuse = |message: String| {
            let error = RpcError::new(RpcError::INVALID_REQUEST, message);
            session.send(&Rejected { id: None, error }.into_response());
        };
        let revision = session.state().profile.revision;
        if !revision.accepts_batches() {
            return refuse(format!(
                "MCP {} has no batches. Send one message per line.",
                revision.name()
            ));
        }
        if items.len() > MAX_BATCH {
            return refuse(format!(
                "The batch is too large: the limit is {MAX_BATCH} messages."
            ));
        }
        let batch = Batch::new(session);
        let share = weight / items.len();
        for item in items {
            match item {
                Ok(message) => self.handle(session, message, share, Some(Arc::clone(&batch))),
                Err(rejected) => batch.add(0, || rejected.into_response()),
            }
        }
    }

    fn handle(
        &self,
        session: &Arc<Session>,
        message: Message,
        weight: usize,
        batch: Option<Arc<Batch>>,
    ) {
        match message {
            Message::Request { id, method, params } => {
                let request = Request::new(session, id.clone(), &params, batch);
                let _until_answered = session.hold();
                if catch_unwind(AssertUnwindSafe(|| {
                    self.serve(request, &method, params, weight)
                }))
                .is_err()
                {
                    let error = RpcError::new(
                        RpcError::INTERNAL,
                        "Internal error in the Emacs module. Please report it.",
                    );
                    session.send(
                        &Rejected {
                            id: Some(id),
                            error,
                        }
                        .into_response(),
                    );
                }
            }
            Message::Notification { method, params } => self.take_note(session, &method, &params),
            Message::Response {
                id: Some(id),
                outcome,
            } => self.take_answer(session.id, &id, outcome),
            Message::Response { id: None, .. } => {}
        }
    }

    fn take_note(&self, session: &Arc<Session>, method: &str, params: &Json) {
        match method {
            Message::CANCELLED => {
                if let Some(id) = Id::from_json(&params["requestId"]) {
                    self.cancel_request(session.id, &id);
                    self.subscriptions.stop_listening(session.id, &id);
                }
            }
            Selection::METHOD => drop(session.selection.set(Selection::from_params(params))),
            Message::DIRECTORY => {
                let directory = params["directory"].as_str();
                session.state().directory = directory
                    .filter(|path| {
                        path.starts_with('/')
                            && path.len() <= MAX_DIRECTORY_BYTES
                            && !path.contains('\0')
                    })
                    .map(Arc::from);
                self.notices.flag(Notice::ClientsChanged);
            }
            _ => {}
        }
    }

    fn serve(&self, mut request: Request, method: &str, mut params: Json, weight: usize) {
        if let Err(error) = self.identify(&mut request, method, &params) {
            return request.answer(Err(error));
        }
        if !NEED_NO_CATALOG.contains(&method)
            && let Err(error) = self.readiness.wait(|| self.rescue.advice())
        {
            return request.answer(Err(error));
        }
        let revision = request.revision();
        let outcome = match method {
            _ if !revision.has_method(method) => Err(unknown_method(method, revision)),
            "initialize" => self.initialize(&mut request, &params),
            "ping" => Ok(json!({})),
            rescue::PULSE => {
                let pulse = self.rescue.pulse();
                self.notices.flag(Notice::Pulse);
                Ok(pulse)
            }
            rescue::INTERRUPT => Ok(self.rescue.interrupt(&request.profile.name, &params)),
            "server/discover" => Ok(identity::discover_result()),
            "logging/setLevel" => set_log_level(request.session(), &params),
            "tools/list" | "prompts/list" | "resources/list" | "resources/templates/list" => {
                self.list(&request, method, &params)
            }
            "resources/subscribe" => {
                self.subscriptions
                    .subscribe(&self.catalog.read(), &request, &params)
            }
            "resources/unsubscribe" => self
                .subscriptions
                .unsubscribe(request.session().id, &params),
            "subscriptions/listen" => {
                return self
                    .subscriptions
                    .listen(&self.catalog.read(), request, &params);
            }
            _ => {
                let selection = request.session().selection.get();
                let job = Job::parse(
                    &self.catalog.read(),
                    selection,
                    revision,
                    method,
                    &mut params,
                );
                match job {
                    None => Err(unknown_method(method, revision)),
                    Some(Err(error)) => Err(error),
                    Some(Ok(job)) => match job.check_arguments() {
                        Ok(()) if revision.is_stateless() && !params["requestState"].is_null() => {
                            return self.resume_call(request, &job, params);
                        }
                        Ok(()) => {
                            // Parsed values may take many times the bytes of their text.
                            let weight = weight.max(weigh(&params) + weigh(&job.arguments));
                            return self.accept_job(request, job, params, weight);
                        }
                        Err(problem) => reply::bad_arguments(revision, &problem),
                    },
                }
            }
        };
        request.answer(outcome);
    }

    /// Takes a stateless request's word for who sends it.
    fn identify(&self, request: &mut Request, method: &str, params: &Json) -> Result<(), RpcError> {
        if !params.is_object() && !params.is_null() {
            return Err(RpcError::invalid_params("params must be an object."));
        }
        let fields = &params["_meta"];
        let level = &fields[meta::LOG_LEVEL];
        match Revision::of_request(params)? {
            Some(_) if !level.is_null() && Level::from_json(level).is_none() => {
                Err(RpcError::invalid_params(Level::EXPECTED))
            }
            Some(revision) => {
                let profile = Profile::new(
                    revision,
                    &fields[meta::CLIENT_INFO],
                    &fields[meta::CLIENT_CAPABILITIES],
                );
                self.adopt(request, profile);
                Ok(())
            }
            None if method == "server/discover"
                || fields.get(meta::CLIENT_CAPABILITIES).is_some() =>
            {
                Err(RpcError::invalid_params(format!(
                    "_meta needs {}.",
                    meta::PROTOCOL_VERSION
                )))
            }
            None => Ok(()),
        }
    }

    fn adopt(&self, request: &mut Request, profile: Profile) {
        let session = Arc::clone(request.session());
        let mut state = session.state();
        if *state.latest != profile {
            state.latest = Arc::new(profile);
            self.notices.flag(Notice::ClientsChanged);
        }
        request.profile = Arc::clone(&state.latest);
    }

    fn initialize(&self, request: &mut Request, params: &Json) -> Result<Json, RpcError> {
        if request.is_in_batch() {
            return Err(RpcError::new(
                RpcError::INVALID_REQUEST,
                "initialize cannot be part of a batch.",
            ));
        }
        let revision = Revision::negotiate(params);
        self.adopt(
            request,
            Profile::new(revision, &params["clientInfo"], &params["capabilities"]),
        );
        let mut state = request.session().state();
        state.profile = Arc::clone(&request.profile);
        state.initialized = true;
        Ok(identity::initialize_result(revision))
    }

    fn list(&self, request: &Request, method: &str, params: &Json) -> Result<Json, RpcError> {
        if params["cursor"]
            .as_str()
            .is_some_and(|cursor| !cursor.is_empty())
        {
            return Err(RpcError::invalid_params(
                "Unknown cursor: every list is one page. Leave the cursor out.",
            ));
        }
        let (revision, selection) = (request.revision(), request.session().selection.get());
        Ok(revision.uncached(self.catalog.read().list(method, revision, selection)))
    }
}

fn set_log_level(session: &Session, params: &Json) -> Result<Json, RpcError> {
    session.state().log_level = Level::from_json(&params["level"])
        .ok_or_else(|| RpcError::invalid_params(Level::EXPECTED))?;
    Ok(json!({}))
}

fn unknown_method(method: &str, revision: Revision) -> RpcError {
    let message = format!(
        "Method not found in MCP {}: {}",
        revision.name(),
        quoted(method)
    );
    RpcError::new(RpcError::METHOD_NOT_FOUND, message)
}
