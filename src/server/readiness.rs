//! Emacs loads its tools when the first client comes, and requests for them wait until then.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::protocol::RpcError;

/// Below the minute after which hosts give up, so that they can show the reason.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Readiness {
    ready: Mutex<bool>,
    changed: Condvar,
}

impl Readiness {
    pub fn is_ready(&self) -> bool {
        *self.ready.lock()
    }

    pub fn announce(&self) {
        *self.ready.lock() = true;
        self.changed.notify_all();
    }

    /// `advice` says what to do about an Emacs that hangs.
    pub fn wait(&self, advice: impl FnOnce() -> String) -> Result<(), RpcError> {
        let mut ready = self.ready.lock();
        self.changed
            .wait_while_for(&mut ready, |ready| !*ready, PATIENCE);
        ready.then_some(()).ok_or_else(|| {
            RpcError::new(
                RpcError::INTERNAL,
                format!("Emacs has been busy for at least {} seconds, and has not loaded its tools yet. Try again. {}", PATIENCE.as_secs(), advice()),
            )
        })
    }
}
