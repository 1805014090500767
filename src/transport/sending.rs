//! Writes that raise no SIGPIPE. On macOS that signal goes to the whole process, so that
//! blocking it in our threads does not keep it from killing a batch Emacs.

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

use nix::errno::Errno;
use nix::sys::socket::{MsgFlags, send};

const NO_SIGNAL: MsgFlags = MsgFlags::from_bits_retain(libc::MSG_NOSIGNAL);

pub struct Quiet<'a>(pub &'a UnixStream);

impl Write for Quiet<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(send(self.0.as_raw_fd(), bytes, NO_SIGNAL)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Whether the other end can still read, found by sending it nothing.
pub fn is_heard(stream: &UnixStream) -> bool {
    let sent = send(stream.as_raw_fd(), &[], NO_SIGNAL | MsgFlags::MSG_DONTWAIT);
    matches!(sent, Ok(_) | Err(Errno::EAGAIN))
}
