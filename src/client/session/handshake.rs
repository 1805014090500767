//! Finding the revision to speak: a probe for the stateless one, else `initialize`.

use std::time::{Duration, Instant};

use serde_json::{Value as Json, json};

use super::Session;
use super::call::{Call, Problem, Purpose};
use super::state::{STATELESS, identity};
use crate::client::{Event, Settings};
use crate::protocol::{Revision, RpcError, meta};

/// Some older servers ignore a request that they do not know.
const PROBE_PATIENCE: Duration = Duration::from_secs(2);

impl Session {
    /// Whether the probe may be what the server choked on.
    pub fn is_probing(&self) -> bool {
        let handshake = &self.handshake;
        handshake.probes > 0 && handshake.pinned.is_none() && handshake.agreed.is_none()
    }

    pub(super) fn greet(&mut self, settings: &Settings) -> Result<(), String> {
        let known = |name: &str| {
            Revision::parse(name).ok_or_else(|| format!(":protocol {name} is no known revision"))
        };
        let pinned = settings.protocol.as_deref().map(known).transpose()?;
        self.handshake.pinned = pinned;
        self.handshake.capabilities = json!({"roots": {}});
        if settings.elicitation {
            self.handshake.capabilities["elicitation"] = json!({"form": {}, "url": {}});
        }
        if settings.sampling {
            self.handshake.capabilities["sampling"] = json!({});
        }
        match pinned.map_or(settings.probe, Revision::is_stateless) {
            true => self.probe(),
            false => self.initialize(),
        }
        Ok(())
    }

    fn probe(&mut self) {
        self.handshake.probes += 1;
        let timeout = match self.handshake.pinned {
            Some(_) => self.timeout,
            None => self.timeout.min(PROBE_PATIENCE),
        };
        let method = "server/discover";
        self.start(Call::new(Purpose::Discover, method, json!({}), timeout));
    }

    fn initialize(&mut self) {
        let mut capabilities = self.handshake.capabilities.clone();
        capabilities["roots"]["listChanged"] = true.into();
        let revision = self.handshake.pinned.unwrap_or(Revision::LATEST_STATEFUL);
        let params = json!({
            "protocolVersion": revision.name(),
            "capabilities": capabilities,
            "clientInfo": identity(),
        });
        let call = Call::new(Purpose::Initialize, "initialize", params, self.timeout);
        self.start(call);
    }

    pub(super) fn discovered(&mut self, mut result: Json) {
        if !lists_stateless(&result["supportedVersions"]) {
            let problem = format!("it does not speak {}", STATELESS.name());
            return self.discovery_failed(&problem.into());
        }
        if let Some(identity) = result["_meta"].get(meta::SERVER_INFO).cloned() {
            result["serverInfo"] = identity;
        }
        self.agree(STATELESS, result);
        self.listen(None);
        self.load_lists();
    }

    pub(super) fn discovery_failed(&mut self, problem: &Problem) {
        if let Problem::Refused(error) = problem
            && error.code == RpcError::UNSUPPORTED_VERSION
            && (error.data.as_ref()).is_some_and(|data| lists_stateless(&data["supported"]))
            && self.handshake.probes == 1
        {
            self.probe();
        } else if self.handshake.pinned.is_some() {
            self.emit(Event::Closed(problem.text().into()));
        } else if let Some(refusal) = self.handshake.refusal.take() {
            self.emit(Event::Closed(refusal));
        } else if self.in_flight(Purpose::Initialize).is_none() {
            self.initialize();
        }
    }

    pub(super) fn initialized(&mut self, result: Json) {
        let version = &result["protocolVersion"];
        let known = version.as_str().and_then(Revision::parse);
        let Some(revision) = known.filter(|revision| !revision.is_stateless()) else {
            let problem = format!("it wants the revision {version}, which is not known");
            return self.emit(Event::Closed(problem));
        };
        self.agree(revision, result);
        self.notify("notifications/initialized", json!({}));
        self.load_lists();
    }

    pub(super) fn initialization_failed(&mut self, problem: &Problem) {
        let text = problem.text().to_owned();
        if let Problem::Refused(_) = problem
            && let Some(id) = self.in_flight(Purpose::Discover)
            && let Some(mut probe) = self.calls.remove(&id)
        {
            self.handshake.refusal = Some(text);
            probe.deadline = Some(Instant::now() + probe.timeout);
            self.track(id, probe);
        } else {
            self.emit(Event::Closed(text));
        }
    }

    fn agree(&mut self, revision: Revision, mut info: Json) {
        // Only the other greeting can be in flight, and its reply no longer matters.
        self.calls.clear();
        info["protocolVersion"] = revision.name().into();
        self.handshake.agreed = Some(revision);
        self.handshake.info = info;
    }

    fn in_flight(&self, purpose: Purpose) -> Option<u64> {
        let mut calls = self.calls.iter();
        calls.find_map(|(id, call)| (call.purpose == purpose).then_some(*id))
    }
}

fn lists_stateless(versions: &Json) -> bool {
    let mut versions = versions.as_array().into_iter().flatten();
    versions.any(|version| version == STATELESS.name())
}
