//! The agent hosts whose own tools Emacs hears of, and what their hooks say. No I/O.

mod hook;
mod host;

pub use hook::{Answer, Event, Hook};
pub use host::{Access, Host};
