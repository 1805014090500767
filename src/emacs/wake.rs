//! Wakes Emacs's main thread from any other, through a pipe process.

use std::any::Any;
use std::io::{PipeWriter, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use emacs::{Error, Result, Value};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};

/// Wake-ups share one byte, so the pipe cannot fill and block.
pub struct Waker {
    pipe: PipeWriter,
    pending: AtomicBool,
    wakes: AtomicU64,
}

impl Waker {
    /// Opens a channel to `process`, a pipe from `mcp-server-wake-pipe`.
    pub fn open(process: Value) -> Result<Self> {
        // The crate hides the descriptor, which must not leak into subprocesses.
        let channel: Box<dyn Any> = Box::new(process.env.open_channel(process)?);
        let pipe = *channel
            .downcast::<PipeWriter>()
            .map_err(|_| Error::msg("the channel is no pipe"))?;
        fcntl(&pipe, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        #[cfg(target_os = "macos")]
        {
            // There SIGPIPE goes to the process, whichever thread wrote.
            const F_SETNOSIGPIPE: libc::c_int = 73;
            // SAFETY: the descriptor is open, and this command takes one integer.
            unsafe { libc::fcntl(std::os::fd::AsRawFd::as_raw_fd(&pipe), F_SETNOSIGPIPE, 1) };
        }
        Ok(Self {
            pipe,
            pending: AtomicBool::new(false),
            wakes: AtomicU64::new(0),
        })
    }

    /// Has the pipe's function called, unless that is already due.
    pub fn wake(&self) {
        self.wakes.fetch_add(1, Ordering::SeqCst);
        if !self.pending.swap(true, Ordering::SeqCst) {
            self.nudge();
        }
    }

    /// Ends the wait that Emacs is in, whether or not a wake-up is due.
    pub fn nudge(&self) {
        // The write fails only once the pipe is gone, and then nobody is left to wake.
        let _ = (&self.pipe).write(b".");
    }

    /// How often `wake` has been called.
    pub fn wakes(&self) -> u64 {
        self.wakes.load(Ordering::SeqCst)
    }

    /// Stays awake for up to `limit`, until `wakes` has passed `seen`.
    pub fn linger(&self, seen: u64, limit: Duration) {
        let start = Instant::now();
        while self.wakes() == seen && start.elapsed() < limit {
            std::thread::yield_now();
        }
    }

    /// Lets the next `wake` through. Look for work once more after this.
    pub fn rearm(&self) {
        self.pending.store(false, Ordering::SeqCst);
    }
}
