//! Progress and log messages from a running call.

use std::time::Instant;

use serde_json::json;

use super::{CallId, Level, Server};
use crate::protocol::{Json, Message};
use crate::security::redaction::redact_json;

impl Server {
    /// `report` has `progress`, and may have `total` and `message`. MCP wants progress to grow.
    pub fn progress(&self, id: CallId, mut report: Json) {
        let mut calls = self.calls.lock();
        let Some(call) = calls.open.get_mut(&id) else {
            return;
        };
        let progress = report["progress"].as_f64();
        if let Some(request) = call.request.as_mut().filter(|_| progress > call.progress) {
            call.progress = progress;
            redact_json(&mut report);
            request.tell_progress(|progress| progress.report(report, Instant::now()));
        }
    }

    /// Tells clients that their silent calls are alive, whatever those wait for.
    /// Returns whether any open call may need that again.
    pub(super) fn send_heartbeats(&self) -> bool {
        let mut calls = self.calls.lock();
        let now = Instant::now();
        let mut is_needed = false;
        for request in calls.open.values_mut().flat_map(|call| &mut call.request) {
            is_needed |= request.progress.is_some();
            request.tell_progress(|progress| progress.heartbeat(now));
        }
        is_needed
    }

    pub fn log(&self, id: CallId, level: Level, mut data: Json) {
        let calls = self.calls.lock();
        let Some(call) = calls.open.get(&id) else {
            return;
        };
        if let Some(request) = call
            .request
            .as_ref()
            .filter(|request| request.wants_log(level))
        {
            redact_json(&mut data);
            let params = json!({"level": level, "logger": call.job.name(), "data": data});
            request
                .session()
                .send(&Message::notification("notifications/message", params));
        }
    }
}
