//! Decides when the running call must end, and interrupts the main thread until it has.
//! `lisp/mcp-server-watchdog.el` is the other half.

use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::sys::pthread::{Pthread, pthread_kill, pthread_self};
use nix::sys::signal::Signal;
use parking_lot::Mutex;

use super::signals::{self, Adjusted};
use crate::threads::Ticker;

const PERIOD: Duration = Duration::from_millis(10);
const REPEAT: Duration = Duration::from_millis(100);
/// How long a stopped call may take to finish or undo a change before that is stopped too.
const MAX_HOLD: Duration = Duration::from_secs(5);
/// How long the user's own code may keep a stopped call from ending. A client can pose as the user.
const MAX_SPARING: Duration = Duration::from_secs(30);
/// How long a stopped call may take to end before its client is answered without it.
const MAX_OVERRUN: Duration = Duration::from_secs(1);

/// The interruptions that come with a nudge, since no signal ends the wait of Emacs's macOS port.
/// Elsewhere the first is enough; the last keeps an unread pipe from filling.
const NUDGED: RangeInclusive<u32> = 2..=1000;
/// A call that has run for less than this is not why Emacs is stuck.
const MIN_STUCK: Duration = Duration::from_secs(1);

/// What runs, and so how long interruptions are held back.
#[derive(Clone, Copy)]
pub enum Hold {
    None,
    OwnWork,
    UsersCode,
}

#[derive(Clone, Copy)]
pub enum Reason {
    Timeout,
    Memory,
    Cancelled,
    Quit,
}

pub struct Limits {
    pub time: Option<Duration>,
    pub memory: Option<usize>,
    pub cancelled: Option<Arc<AtomicBool>>,
    /// Called once if the call has been told to end, and has not.
    pub on_overrun: Option<Box<dyn FnOnce(Reason) + Send>>,
}

struct Watch {
    limits: Limits,
    thread: Pthread,
    since: Instant,
    memory_at_start: Option<usize>,
    held: Hold,
    verdict: Option<(Reason, Instant)>,
    interruptions: u32,
    withdrawn: u32,
    last_interruption: Option<Instant>,
}

impl Watch {
    fn judge(&mut self, memory_before: usize, memory: usize) -> Option<Reason> {
        let growth = memory.saturating_sub(*self.memory_at_start.get_or_insert(memory_before));
        if signals::take_keyboard_quit() {
            Some(Reason::Quit)
        } else if self
            .limits
            .cancelled
            .as_ref()
            .is_some_and(|flag| flag.load(Ordering::SeqCst))
        {
            Some(Reason::Cancelled)
        } else if self
            .limits
            .time
            .is_some_and(|limit| self.since.elapsed() >= limit)
        {
            Some(Reason::Timeout)
        } else {
            self.limits
                .memory
                .is_some_and(|limit| growth > limit)
                .then_some(Reason::Memory)
        }
    }

    fn tick(&mut self, memory_before: usize, memory: usize, nudge: impl Fn()) {
        if self.verdict.is_none() {
            self.verdict = self
                .judge(memory_before, memory)
                .map(|reason| (reason, Instant::now()));
        }
        let Some((reason, judged)) = self.verdict else {
            return;
        };
        if let Some(report) = self
            .limits
            .on_overrun
            .take_if(|_| judged.elapsed() >= MAX_OVERRUN)
        {
            report(reason);
        }
        if !self.can_wait_for(self.held)
            && self
                .last_interruption
                .is_none_or(|last| last.elapsed() >= REPEAT)
        {
            self.note_interruption();
            let _ = pthread_kill(self.thread, Signal::SIGUSR2);
            if NUDGED.contains(&self.interruptions) {
                nudge();
            }
        }
    }

    fn can_wait_for(&self, hold: Hold) -> bool {
        self.verdict.is_some_and(|(reason, judged)| {
            let patience = match (hold, reason) {
                (Hold::None, _) => Duration::ZERO,
                (Hold::UsersCode, Reason::Timeout | Reason::Cancelled) => MAX_SPARING,
                _ => MAX_HOLD,
            };
            judged.elapsed() < patience
        })
    }

    fn note_interruption(&mut self) {
        self.interruptions += 1;
        self.last_interruption = Some(Instant::now());
    }
}

pub struct Watchdog {
    watch: Arc<Mutex<Option<Watch>>>,
    ticker: Ticker,
    _signals: Adjusted,
}

impl Watchdog {
    pub fn start(nudge: impl Fn() + Send + 'static) -> io::Result<Self> {
        let watch = Arc::new(Mutex::new(None::<Watch>));
        let shared = Arc::clone(&watch);
        let mut sample: Option<(Instant, usize)> = None;
        let ticker = Ticker::start("mcp-watchdog", PERIOD, move || {
            let memory = memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem);
            let recent = sample
                .replace((Instant::now(), memory))
                .filter(|(taken, _)| taken.elapsed() < 2 * PERIOD);
            let memory_before = recent.map_or(memory, |(_, bytes)| bytes);
            // The signal is sent under the lock, so that it cannot follow the disarming.
            shared
                .lock()
                .as_mut()
                .map(|watch| watch.tick(memory_before, memory, &nudge))
                .is_some()
        })?;
        Ok(Self {
            watch,
            ticker,
            _signals: Adjusted::install()?,
        })
    }

    /// A function that interrupts this thread from any other, and returns whether it has.
    /// A running call ends as if the user had quit it.
    pub fn breaker(&self) -> impl Fn() -> bool + Send + Sync + 'static {
        let (watch, thread) = (Arc::clone(&self.watch), pthread_self());
        move || match watch.lock().as_mut() {
            None => pthread_kill(thread, Signal::SIGUSR2).is_ok(),
            Some(call) if call.since.elapsed() < MIN_STUCK => false,
            Some(call) => {
                let judged = call.verdict.map_or_else(Instant::now, |(_, it)| it);
                call.verdict = Some((Reason::Quit, judged));
                true
            }
        }
    }

    pub fn arm(&self, limits: Limits) {
        signals::take_keyboard_quit();
        *self.watch.lock() = Some(Watch {
            limits,
            thread: pthread_self(),
            since: Instant::now(),
            memory_at_start: None,
            held: Hold::None,
            verdict: None,
            interruptions: 0,
            withdrawn: 0,
            last_interruption: None,
        });
        self.ticker.poke();
    }

    /// Returns why the call was interrupted, if it was. No signal is on its way afterwards.
    pub fn disarm(&self) -> Option<Reason> {
        let watch = self
            .watch
            .lock()
            .take()
            .filter(|watch| watch.interruptions > 0)?;
        // A pending signal is delivered on the return from any system call.
        std::thread::yield_now();
        watch.verdict.map(|(reason, _)| reason)
    }

    pub fn interruptions(&self) -> u32 {
        self.watch
            .lock()
            .as_ref()
            .map_or(0, |watch| watch.interruptions - watch.withdrawn)
    }

    /// Takes back the interruptions so far, which hit the user's code, unless that has had its time.
    pub fn withdraw(&self) -> bool {
        let mut watch = self.watch.lock();
        let Some(watch) = watch
            .as_mut()
            .filter(|watch| watch.can_wait_for(Hold::UsersCode))
        else {
            return false;
        };
        watch.withdrawn = watch.interruptions;
        watch.last_interruption = Some(Instant::now());
        true
    }

    /// Notes a quit. One that we did not cause is the user's.
    pub fn note_quit(&self) {
        if let Some(watch) = self
            .watch
            .lock()
            .as_mut()
            .filter(|watch| watch.interruptions == watch.withdrawn)
        {
            watch.verdict.get_or_insert((Reason::Quit, Instant::now()));
            watch.note_interruption();
        }
    }

    /// Holds interruptions back for a while, or lets them through. Returns the earlier setting.
    pub fn hold(&self, held: Hold) -> Hold {
        self.watch
            .lock()
            .as_mut()
            .map_or(Hold::None, |watch| std::mem::replace(&mut watch.held, held))
    }
}
