//! Sockets and lines. Nothing here knows what a message means.

pub mod discovery;
pub mod framing;
pub mod listener;
pub mod outbox;
pub mod sending;
pub mod socket_file;
