//! Questions from a call to its client.
//!
//! The older revisions send each as a request. A stateless client instead gets
//! `input_required`, and the call is parked until it retries with the answers.
//!
//! A host may leave a form up after its call has ended. The answer to a request
//! for permission still counts then, so it is passed on by its key alone.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use serde_json::json;

use super::inquiry::{MAX_LATE_ANSWER_BYTES, MAX_PARKED_CALLS, Parked, responses_in};
use super::open_calls::Calls;
use super::request::Request;
use super::{CallId, ClientId, Job, Notice, Question, QuestionKind, Server};
use crate::protocol::{Id, Json, Message, Object, RpcError};
use crate::security::redaction::redact_json;

/// How the key of a request for permission starts.
const PERMISSION: &str = "permission-";

impl Server {
    pub fn client_supports(&self, id: CallId, kind: QuestionKind) -> bool {
        self.calls
            .lock()
            .open
            .get(&id)
            .is_some_and(|call| kind.is_supported_by(&call.profile, &Json::Null))
    }

    /// Whether `id`'s client is away to answer questions, so that no request waits.
    pub fn is_parked(&self, id: CallId) -> bool {
        let calls = self.calls.lock();
        calls.open.get(&id).is_some_and(|it| it.inquiry.is_parked())
    }

    /// Puts `questions` to `id`'s client, in place of any earlier ones. A `Notice::Answered` follows.
    pub fn ask(&self, id: CallId, mut questions: Vec<Question>) {
        let fail = |problem: String| self.notices.push(Notice::Answered(id, Err(problem)));
        let mut calls = self.calls.lock();
        let Some(call) = calls.open.get_mut(&id) else {
            return;
        };
        call.inquiry.withdraw(call.request.as_ref());
        let unsupported = questions
            .iter()
            .filter(|it| !it.kind.is_supported_by(&call.profile, &it.params));
        let missing: Object = unsupported.map(Question::requirement).collect();
        if let Some((capability, features)) = missing.iter().next() {
            let features = features.as_object().into_iter().flat_map(Object::keys);
            let features: String = features.map(|name| format!(".{name}")).collect();
            let problem = format!("The client does not support {capability}{features}.");
            call.inquiry.refusal = call.profile.revision.is_stateless().then(|| {
                RpcError::new(RpcError::MISSING_CAPABILITY, &problem)
                    .with_data(json!({"requiredCapabilities": missing}))
            });
            return fail(problem);
        }
        questions
            .iter_mut()
            .for_each(|question| redact_json(&mut question.params));
        call.inquiry.unanswered = questions
            .into_iter()
            .map(|question| (question, None))
            .collect();
        if let Err(problem) = self.pursue(&mut calls, id) {
            fail(problem.to_owned());
        }
    }

    /// Hands the answers to Lisp if all are in, and else asks for the rest.
    fn pursue(&self, calls: &mut Calls, id: CallId) -> Result<(), &'static str> {
        static NEXT_QUESTION: AtomicU64 = AtomicU64::new(1);
        let Some(call) = calls.open.get_mut(&id) else {
            return Ok(());
        };
        call.inquiry.claim_supplied();
        if call.inquiry.unanswered.is_empty() {
            self.notices
                .push(Notice::Answered(id, Ok(call.inquiry.take_answers())));
            return Ok(());
        }
        // A parked call asks when its client is back, and a cancelled one never.
        let Some(request) = &call.request else {
            return Ok(());
        };
        if request.revision().is_stateless() {
            return self.park(calls, id);
        }
        if request.session().has_input_ended() {
            return Err(INPUT_ENDED);
        }
        for (question, sent) in &mut call.inquiry.unanswered {
            let number = NEXT_QUESTION.fetch_add(1, Ordering::Relaxed);
            let id = Id::Text(if question.key.starts_with(PERMISSION) {
                format!("emacs-{id}-{number}-{}", question.key)
            } else {
                format!("emacs-{id}-{number}")
            });
            *sent = Some(id.clone());
            let (method, params) = (question.kind.method().to_owned(), question.params.clone());
            request
                .session()
                .send(&Message::Request { id, method, params });
        }
        Ok(())
    }

    fn park(&self, calls: &mut Calls, id: CallId) -> Result<(), &'static str> {
        if calls.matching(|call| call.inquiry.is_parked()).len() >= MAX_PARKED_CALLS {
            return Err("Too many calls already wait for a client's answer. Answer those first.");
        }
        let random = || getrandom::u64().map_err(|_| "The system gave no random numbers.");
        let token = format!("emacs-{id}-{:016x}{:016x}", random()?, random()?);
        let (Some(request), Some(call)) = (calls.detach(id), calls.open.get_mut(&id)) else {
            return Ok(());
        };
        let requests = call.inquiry.unanswered.iter().map(|(question, _)| {
            let params = if question.params.is_null() {
                json!({})
            } else {
                question.params.clone()
            };
            (
                question.key.clone(),
                json!({"method": question.kind.method(), "params": params}),
            )
        });
        let requests: Object = requests.collect();
        request.answer(Ok(json!({"resultType": "input_required", "inputRequests": requests, "requestState": token})));
        call.inquiry.parked = Some(Parked {
            token,
            since: Instant::now(),
            reply: None,
        });
        self.expiry.poke();
        Ok(())
    }

    /// Continues a parked call with the client's retry.
    pub(super) fn resume_call(&self, request: Request, job: &Job, params: Json) {
        let token = params["requestState"].as_str().unwrap_or_default();
        let mut calls = self.calls.lock();
        let found = call_named_in(token).and_then(|id| {
            let call = calls
                .open
                .get_mut(&id)
                .filter(|call| call.job.is_same_as(job))?;
            Some((
                id,
                call.inquiry
                    .parked
                    .take_if(|parked| parked.token == token)?,
                call,
            ))
        });
        let Some((id, parked, call)) = found else {
            self.pass_on_late_answers(responses_in(params));
            let problem = "This requestState is unknown, used, expired or another request's. Send the request without it.";
            return request.answer(Err(RpcError::invalid_params(problem)));
        };
        if let Some(reply) = parked.reply {
            calls.attach(id, request);
            drop(calls);
            self.pass_on_late_answers(responses_in(params));
            return self.finish(id, reply);
        }
        call.inquiry.supplied = responses_in(params);
        calls.attach(id, request);
        if let Err(problem) = self.pursue(&mut calls, id) {
            self.notices
                .push(Notice::Answered(id, Err(problem.to_owned())));
        }
    }

    /// Takes a client's response to one of our requests.
    pub(super) fn take_answer(
        &self,
        client: ClientId,
        request: &Id,
        outcome: Result<Json, RpcError>,
    ) {
        let Id::Text(name) = request else { return };
        let Some(id) = call_named_in(name) else {
            return;
        };
        let mut calls = self.calls.lock();
        let call = calls.open.get_mut(&id).filter(|call| call.client == client);
        let Some((index, call)) = call.and_then(|call| {
            let mut questions = call.inquiry.unanswered.iter();
            let index = questions.position(|(_, sent)| sent.as_ref() == Some(request))?;
            Some((index, call))
        }) else {
            let key = name.splitn(4, '-').nth(3).map(str::to_owned);
            return self.pass_on_late_answers(key.zip(outcome.ok()));
        };
        let inquiry = &mut call.inquiry;
        let (question, _) = inquiry.unanswered.remove(index);
        let problem = match outcome {
            Ok(answer) if answer.is_object() => {
                inquiry.answers.insert(question.key, answer);
                if inquiry.unanswered.is_empty() {
                    self.notices
                        .push(Notice::Answered(id, Ok(inquiry.take_answers())));
                }
                return;
            }
            Ok(_) => "its result is no object".to_owned(),
            Err(error) => error.message,
        };
        inquiry.withdraw(call.request.as_ref());
        let problem = format!(
            "The client did not answer {}: {problem}",
            question.kind.method()
        );
        self.notices.push(Notice::Answered(id, Err(problem)));
    }

    fn pass_on_late_answers(&self, answers: impl IntoIterator<Item = (String, Json)>) {
        for (key, answer) in answers {
            if key.starts_with(PERMISSION)
                && answer.is_object()
                && key.len() + answer.to_string().len() <= MAX_LATE_ANSWER_BYTES
            {
                self.notices.push_if_room(Notice::AnsweredLate(key, answer));
            }
        }
    }

    pub(super) fn abandon_inquiries(&self, client: ClientId) {
        for (id, call) in &mut self.calls.lock().open {
            if call.client == client
                && call.request.is_some()
                && !call.inquiry.unanswered.is_empty()
            {
                call.inquiry.withdraw(None);
                self.notices
                    .push(Notice::Answered(*id, Err(INPUT_ENDED.to_owned())));
            }
        }
    }
}

const INPUT_ENDED: &str = "The client has closed its input, so it cannot answer.";

/// Our request ids and tokens are `emacs-CALL-…`.
fn call_named_in(name: &str) -> Option<CallId> {
    name.split('-').nth(1)?.parse().ok()
}
