//! What one request's client has been told of its progress.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::protocol::{Json, Message};

/// After so long a silence the client hears that its call is alive, since hosts
/// cancel a silent one.
pub const HEARTBEAT: Duration = Duration::from_secs(2);
/// A loop must not flood its client. The latest report is sent later.
pub const MAX_REPORTS_PER_SECOND: usize = 20;

/// MCP wants progress to grow. A heartbeat adds too little to be taken for work done.
const CREEP: f64 = 0.001;

pub struct Progress {
    /// The parameters of the latest report, sent or not.
    latest: Json,
    sent: Option<f64>,
    silent_since: Instant,
    /// When the current second began, and how many reports it has had.
    second: (Instant, usize),
}

impl Progress {
    pub fn new(token: Json, now: Instant) -> Self {
        Self {
            latest: json!({"progressToken": token, "progress": 0, "message": "Waiting for Emacs"}),
            sent: None,
            silent_since: now,
            second: (now, 0),
        }
    }

    /// A handler's `report`. One that comes too soon is kept for the next heartbeat.
    pub fn report(&mut self, mut report: Json, now: Instant) -> Option<Message> {
        report["progressToken"] = self.latest["progressToken"].take();
        self.latest = report;
        if now - self.second.0 >= Duration::from_secs(1) {
            self.second = (now, 0);
        }
        self.second.1 += 1;
        (self.second.1 <= MAX_REPORTS_PER_SECOND).then(|| self.notification(now))
    }

    pub fn heartbeat(&mut self, now: Instant) -> Option<Message> {
        (now - self.silent_since >= HEARTBEAT).then(|| self.notification(now))
    }

    fn notification(&mut self, now: Instant) -> Message {
        let mut params = self.latest.clone();
        let reported = params["progress"].as_f64();
        if let Some(sent) = self.sent.filter(|sent| reported <= Some(*sent)) {
            params["progress"] = (sent + CREEP).max(sent.next_up()).into();
        }
        (self.sent, self.silent_since) = (params["progress"].as_f64(), now);
        if let Some(fields) = params.as_object_mut() {
            fields.retain(|name, value| name != "total" || value.as_f64() >= self.sent);
        }
        Message::notification("notifications/progress", params)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn params(message: Option<Message>) -> Json {
        match message {
            Some(Message::Notification { params, .. }) => params,
            other => panic!("no notification: {other:?}"),
        }
    }

    #[test]
    fn heartbeats_grow_and_hide_no_later_report() {
        let start = Instant::now();
        let mut progress = Progress::new("t".into(), start);
        assert!(progress.heartbeat(start + HEARTBEAT / 2).is_none());
        assert_eq!(params(progress.heartbeat(start + HEARTBEAT))["progress"], 0);
        let now = start + HEARTBEAT * 3 / 2;
        assert!(progress.heartbeat(now).is_none());
        assert_eq!(
            params(progress.report(json!({"progress": 0, "message": "Asking"}), now)),
            json!({"progress": CREEP, "message": "Asking", "progressToken": "t"})
        );
        let done = json!({"progress": 1, "total": 1, "progressToken": "t"});
        assert_eq!(params(progress.report(done.clone(), now)), done);
        assert_eq!(
            params(progress.heartbeat(now + HEARTBEAT)),
            json!({"progress": 1.0 + CREEP, "progressToken": "t"})
        );
    }

    #[test]
    fn a_flood_is_thinned_and_its_last_report_still_arrives() {
        let start = Instant::now();
        let mut progress = Progress::new(1.into(), start);
        let sent = (0..1000).filter_map(|n| progress.report(json!({"progress": n}), start));
        assert_eq!(sent.count(), MAX_REPORTS_PER_SECOND);
        assert_eq!(
            params(progress.heartbeat(start + HEARTBEAT))["progress"],
            999
        );
    }
}
