//! The parts of the security policy that need no editor.

pub mod audit;
pub mod commands;
mod copies;
pub mod paths;
pub mod redaction;
pub mod survey;
