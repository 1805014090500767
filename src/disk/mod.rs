//! Which files of a project other programs have written, and what was in them before.

mod survey;
mod texts;
mod watcher;
mod watches;
mod writes;

pub use texts::Rewrite;
pub use watcher::{Status, Watcher};
