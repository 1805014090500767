//! Background threads that are safe to run inside Emacs.

use std::io;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle, Thread};
use std::time::Duration;

use nix::sys::signal::{SigSet, SigmaskHow};
use parking_lot::Mutex;

/// Starts a named thread that takes no signals: they belong to Emacs's main
/// thread, and a SIGPIPE from one of our writes would kill a batch Emacs.
pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    let previous = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    let handle = thread::Builder::new().name(name.to_owned()).spawn(work);
    previous.thread_set_mask()?;
    handle
}

/// Waits at most `limit` for `work`, which has a thread of its own.
///
/// On SIGTERM Emacs runs its exit hooks inside the signal handler, so the main
/// thread may be in the middle of our code, holding a lock that `work` needs.
pub fn finish_within(limit: Duration, work: impl FnOnce() + Send + 'static) {
    let (working, ended) = mpsc::channel::<()>();
    let _ = spawn("mcp-exit", move || {
        work();
        drop(working);
    });
    let _ = ended.recv_timeout(limit);
}

const PARKED: u8 = 0;
const TICKING: u8 = 1;
const POKED: u8 = 2;
const STOPPED: u8 = 3;

/// A thread that ticks while there is work and sleeps for good when there is none.
pub struct Ticker {
    state: Arc<AtomicU8>,
    thread: Thread,
    handle: Mutex<Option<JoinHandle<()>>>,
}

impl Ticker {
    /// `tick` returns whether it wants to be called again.
    pub fn start(
        name: &str,
        period: Duration,
        mut tick: impl FnMut() -> bool + Send + 'static,
    ) -> io::Result<Self> {
        let state = Arc::new(AtomicU8::new(PARKED));
        let shared = Arc::clone(&state);
        let shift = move |from, to| {
            shared
                .compare_exchange(from, to, Ordering::SeqCst, Ordering::SeqCst)
                .unwrap_or_else(|actual| actual)
        };
        let handle = spawn(name, move || {
            loop {
                match shift(POKED, TICKING) {
                    STOPPED => return,
                    PARKED => thread::park(),
                    _ if tick() => thread::park_timeout(period),
                    _ => {
                        shift(TICKING, PARKED);
                    }
                }
            }
        })?;
        Ok(Self {
            state,
            thread: handle.thread().clone(),
            handle: Mutex::new(Some(handle)),
        })
    }

    /// Says that there is work.
    pub fn poke(&self) {
        let unless_stopped = |state| (state != STOPPED).then_some(POKED);
        if self
            .state
            .fetch_update(Ordering::SeqCst, Ordering::SeqCst, unless_stopped)
            == Ok(PARKED)
        {
            self.thread.unpark();
        }
    }

    /// Ends the thread, and waits for it.
    pub fn stop(&self) {
        self.state.store(STOPPED, Ordering::SeqCst);
        self.thread.unpark();
        if let Some(handle) = self.handle.lock().take() {
            let _ = handle.join();
        }
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.stop();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_needs_the_callers_lock_is_left_behind() {
        let lock = Arc::new(Mutex::new(0));
        let increment = |lock: Arc<Mutex<i32>>| move || *lock.lock() += 1;
        finish_within(Duration::from_secs(60), increment(Arc::clone(&lock)));
        let held = lock.lock();
        finish_within(Duration::from_millis(10), increment(Arc::clone(&lock)));
        assert_eq!(*held, 1);
    }

    #[test]
    fn ticks_only_after_a_poke_and_until_the_work_is_done() {
        let (sender, ticks) = mpsc::channel();
        let mut count = 0;
        let ticker = Ticker::start("test", Duration::from_millis(1), move || {
            count += 1;
            sender.send(count).unwrap();
            count < 3
        })
        .unwrap();
        let quiet = Duration::from_millis(50);
        assert!(ticks.recv_timeout(quiet).is_err());
        ticker.poke();
        assert_eq!(ticks.iter().take(3).collect::<Vec<_>>(), [1, 2, 3]);
        assert!(ticks.recv_timeout(quiet).is_err());
    }
}
