//! The functions that Lisp calls, each as `mcp-server-native-NAME`.

mod audit;
mod build;
mod calls;
mod catalog;
mod client;
mod commands;
mod diff;
mod disk;
mod nesting;
mod parens;
mod paths;
mod redaction;
mod rescue;
mod server;
mod throws;
mod watchdog;
