//! `ide`: the protocols by which Claude Code, opencode and Gemini CLI talk to an editor.
//!
//! Each host that connects becomes an ordinary client of the server, so the policy applies to it.

mod claude;
mod diagnostics;
mod editor;
mod gemini;
mod host;
mod locks;
mod port;
mod review;

use std::io;
use std::path::Path;

use mcp_server_native::transport::discovery::{self, Finder};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::signal::unix::{SignalKind, signal};

use crate::serve::token::Token;
use crate::serve::upstream::Upstream;
use locks::Locks;

/// Serves the Emacs at `socket` until standard input ends, as it does however Emacs exits.
pub async fn run(socket: &str) -> io::Result<()> {
    let home = std::env::home_dir().ok_or_else(|| io::Error::other("HOME is not set"))?;
    let state = discovery::state_directory(&home).join("ide");
    // A host that reconnects after a restart of Emacs offers the token that it read before.
    let token = Token::from_file(&state.join("token.key"))?;
    let listener = port::listen(&state, Path::new(socket)).await?;
    let port = listener.local_addr()?.port();
    let upstream = Upstream::new(Finder::new(Some(socket), &home, None));
    let router = claude::router(token.clone(), upstream.clone())
        .merge(gemini::router(token.clone(), upstream));
    let mut hangup = signal(SignalKind::hangup())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    // The port is held until the locks are gone, or a successor's lock could be removed instead.
    let serving = std::pin::pin!(crate::serve::accept(listener, router));
    let locks = Locks::new(&home, port, token);
    for file in locks.files() {
        println!("Lock file {}", file.display());
    }
    println!("Listening on port {port}");
    tokio::select! {
        () = serving => Ok(()),
        outcome = follow_folders(&locks) => outcome,
        _ = hangup.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}

/// Each line of standard input is a JSON array of the folders that are open in Emacs.
async fn follow_folders(locks: &Locks) -> io::Result<()> {
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    let mut reported = Vec::new();
    while let Some(line) = lines.next_line().await? {
        let folders: Vec<String> = serde_json::from_str(&line).map_err(|error| {
            io::Error::other(format!("expected a JSON array of folders: {error}"))
        })?;
        let problems = locks.publish(&folders);
        for problem in problems.iter().filter(|it| !reported.contains(*it)) {
            eprintln!("{problem}");
        }
        reported = problems;
    }
    Ok(())
}
