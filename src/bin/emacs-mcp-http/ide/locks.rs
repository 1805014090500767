//! The files by which the hosts find an editor. Other editors and packages keep theirs beside ours.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, io, process};

use mcp_server_native::protocol::Json;
use mcp_server_native::transport::discovery::write_privately;
use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::{Pid, geteuid};
use serde_json::json;

use crate::serve::token::Token;

/// The member that tells our files from those of others.
const OURS: &str = "emacsMcpServer";

/// The files of this process, removed when this is dropped.
pub struct Locks {
    claude: PathBuf,
    gemini: PathBuf,
    port: u16,
    token: Token,
}

impl Locks {
    /// Also removes the files of a predecessor that had no time to.
    pub fn new(home: &Path, port: u16, token: Token) -> Self {
        let claude = home.join(".claude/ide");
        let gemini = env::temp_dir().join(format!("gemini-ide-{}", geteuid()));
        sweep(&claude, port);
        if check_private(&gemini).is_ok() {
            sweep(&gemini, port);
        }
        Self {
            claude: claude.join(format!("{port}.lock")),
            gemini: gemini.join(format!("gemini-ide-server-{}-{port}.json", process::id())),
            port,
            token,
        }
    }

    pub fn files(&self) -> [&Path; 2] {
        [&self.claude, &self.gemini]
    }

    /// Offers this editor to the hosts that run in `folders`. Returns what went wrong.
    pub fn publish(&self, folders: &[String]) -> Vec<String> {
        let claude = json!({"workspaceFolders": folders, "ideName": "Emacs", "transport": "ws"});
        // A colon would split a folder in two.
        let paths = folders.iter().filter(|folder| !folder.contains(':'));
        let gemini = json!({
            "workspacePath": paths.cloned().collect::<Vec<_>>().join(":"),
            "ideInfo": {"name": "emacs", "displayName": "Emacs"},
        });
        let outcomes = [
            self.write(&self.claude, claude),
            (self.gemini.parent().map_or(Ok(()), make_private))
                .and_then(|()| self.write(&self.gemini, gemini)),
        ];
        (["Claude Code and opencode", "Gemini CLI"].into_iter())
            .zip(self.files())
            .zip(outcomes)
            .filter_map(|((hosts, file), outcome)| {
                let (file, error) = (file.display(), outcome.err()?);
                Some(format!(
                    "{hosts} will not find Emacs, since {file} cannot be written: {error}"
                ))
            })
            .collect()
    }

    fn write(&self, file: &Path, mut lock: Json) -> io::Result<()> {
        lock["pid"] = process::id().into();
        lock["port"] = self.port.into();
        lock["authToken"] = self.token.reveal().into();
        lock[OURS] = true.into();
        write_privately(file, lock.to_string().as_bytes())
    }
}

impl Drop for Locks {
    fn drop(&mut self) {
        for file in self.files() {
            let _ = fs::remove_file(file);
        }
    }
}

fn make_private(directory: &Path) -> io::Result<()> {
    match DirBuilder::new().mode(0o700).create(directory) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => check_private(directory),
        made => made,
    }
}

/// Anyone may have made a directory of this name in the shared temporary one.
fn check_private(directory: &Path) -> io::Result<()> {
    let found = fs::symlink_metadata(directory)?;
    if found.is_dir() && found.uid() == geteuid().as_raw() && found.mode() & 0o077 == 0 {
        return Ok(());
    }
    Err(io::Error::other(
        "its directory must belong to you and have mode 0700",
    ))
}

/// Removes those of our files whose process is gone, or whose port is now `port`.
fn sweep(directory: &Path, port: u16) {
    let is_gone = |pid: &Json| {
        let pid = pid.as_i64().and_then(|pid| i32::try_from(pid).ok());
        pid.is_some_and(|pid| kill(Pid::from_raw(pid), None) == Err(Errno::ESRCH))
    };
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Ok(bytes) = fs::read(entry.path())
            && let Ok(lock) = serde_json::from_slice::<Json>(&bytes)
            && lock[OURS] == true
            && (lock["port"] == port || is_gone(&lock["pid"]))
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}
