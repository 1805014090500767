//! The native half of the MCP server for Emacs. `docs/architecture.md` maps it.

pub mod client;
pub mod disk;
mod emacs;
pub mod hosts;
pub mod protocol;
pub mod security;
pub mod server;
mod service;
pub mod text;
pub mod threads;
pub mod transport;
