//! The command lines by which a host runs this program, from any directory.

use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::time::Duration;
use std::{env, io};

use mcp_server_native::hosts::Host;

pub struct Bridge {
    pub host: Host,
    /// This program and the socket.
    pub plain: Vec<String>,
    pub server: Vec<String>,
    pub hook: Vec<String>,
}

impl Bridge {
    pub fn new(
        host: Host,
        socket: Option<&str>,
        tools: &[String],
        patience: Option<Duration>,
    ) -> io::Result<Self> {
        let mut plain = vec![absolute(&own_path()?)?];
        if let Some(socket) = socket {
            let is_relative = socket.contains('/') && !socket.starts_with(['~', '$']);
            plain.push(match is_relative {
                true => absolute(Path::new(socket))?,
                false => socket.to_owned(),
            });
        }
        let (mut server, mut hook) = (plain.clone(), plain.clone());
        server.extend(tools.iter().map(|names| format!("--tools={names}")));
        hook.extend(patience.map(|time| format!("--timeout={}", time.as_secs_f64())));
        hook.extend(["hook", host.program()].map(String::from));
        Ok(Self {
            host,
            plain,
            server,
            hook,
        })
    }
}

/// The program that `name` runs in a shell.
pub fn find_program(name: &Path) -> Option<PathBuf> {
    let is_program = |file: &PathBuf| {
        let metadata = file.metadata();
        metadata.is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    if name.components().count() > 1 {
        return Some(name.to_owned()).filter(is_program);
    }
    let path = env::var_os("PATH")?;
    let mut candidates = env::split_paths(&path).map(|directory| directory.join(name));
    candidates.find(is_program)
}

/// `words` as a shell reads them back.
pub fn shell_line(words: &[String]) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_./=:,+".contains(it);
    let quoted = words.iter().map(|word| match word.chars().all(is_plain) {
        true if !word.is_empty() => word.clone(),
        _ => format!("'{}'", word.replace('\'', r"'\''")),
    });
    Vec::from_iter(quoted).join(" ")
}

/// The name that we were run by may be a link, which outlasts an upgrade while its target does not.
fn own_path() -> io::Result<PathBuf> {
    let real = env::current_exe()?.canonicalize()?;
    let named = env::args_os().next();
    let named = named.and_then(|name| find_program(Path::new(&name)));
    Ok(named
        .filter(|file| file.canonicalize().is_ok_and(|target| target == real))
        .unwrap_or(real))
}

fn absolute(file: &Path) -> io::Result<String> {
    let name = path::absolute(file)?.into_os_string().into_string();
    name.map_err(|name| io::Error::other(format!("Hosts need a path in UTF-8, not {name:?}.")))
}
