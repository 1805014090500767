//! The port, which is kept from run to run because Claude Code looks for no other once connected.

use std::net::Ipv4Addr;
use std::path::Path;
use std::{fs, io};

use mcp_server_native::transport::discovery::write_privately;
use tokio::net::TcpListener;

/// Listens where the Emacs at `socket` last did, or on a free port if that is taken.
pub async fn listen(state: &Path, socket: &Path) -> io::Result<TcpListener> {
    let name = socket.file_stem().unwrap_or_default().to_string_lossy();
    // A socket that is named after Emacs's process has another name each time.
    let process = format!("-{}", std::os::unix::process::parent_id());
    let name = name.strip_suffix(&process).unwrap_or(&name);
    let file = state.join(format!("{name}.port"));
    if let Ok(text) = fs::read_to_string(&file)
        && let Ok(port @ 1..) = text.trim().parse::<u16>()
        && let Ok(listener) = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await
    {
        return Ok(listener);
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let port = listener.local_addr()?.port();
    if let Err(error) = write_privately(&file, format!("{port}\n").as_bytes()) {
        eprintln!("The port cannot be kept in {}: {error}", file.display());
    }
    Ok(listener)
}
