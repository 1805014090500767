//! The far end of a session, as far as the server knows it.

pub type ClientId = u64;

/// Makes a line. A large one is made where it is written, off the main thread.
pub type Render = Box<dyn FnOnce() -> Vec<u8> + Send>;

/// Where a session's messages go. No method may block.
pub trait Peer: Send + Sync {
    /// `weight` is about how many bytes `render` holds.
    fn send(&self, weight: usize, render: Render);
    /// Closes once all is sent.
    fn finish(&self);
    /// Closes now.
    fn abort(&self);
}
