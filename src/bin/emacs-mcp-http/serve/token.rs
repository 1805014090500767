//! The bearer token: where it comes from, and comparing it.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mcp_server_native::transport::discovery;
use subtle::ConstantTimeEq;

pub const VARIABLE: &str = "EMACS_MCP_TOKEN";

/// The secret that every request must carry. It has no `Debug`, so that it is never logged.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    /// The token in the environment, if there is one.
    pub fn from_environment() -> io::Result<Option<Self>> {
        std::env::var_os(VARIABLE)
            .filter(|value| !value.is_empty())
            .map(|value| Self::parse(&value.to_string_lossy(), VARIABLE))
            .transpose()
    }

    /// The token in `path`, generated first if there is no such file. It is kept from one run to
    /// the next because client configurations hold it.
    pub fn from_file(path: &Path) -> io::Result<Self> {
        let read = || {
            if !path.try_exists()? {
                generate(path)?;
            }
            Self::parse(&read_private(path)?, "its content")
        };
        read().map_err(|error| {
            io::Error::other(format!(
                "cannot use the token file {}: {error}. Delete it to get a new token",
                path.display()
            ))
        })
    }

    pub fn matches(&self, offered: &str) -> bool {
        self.0.as_bytes().ct_eq(offered.as_bytes()).into()
    }

    /// The secret itself, for a file that only its owner can read.
    pub fn reveal(&self) -> &str {
        &self.0
    }

    fn parse(text: &str, source: &str) -> io::Result<Self> {
        let token = text.trim_start_matches('\u{feff}').trim();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            let problem = format!("{source} must be one word of visible ASCII characters");
            return Err(io::Error::other(problem));
        }
        Ok(Self(token.to_owned()))
    }
}

/// The name ends in `.key` so that the default policy keeps agents from reading it.
pub fn file(home: &Path) -> PathBuf {
    discovery::state_directory(home).join("http-token.key")
}

/// Links a finished draft into place, so that gateways that start together agree on one token.
fn generate(path: &Path) -> io::Result<()> {
    if let Some(directory) = path.parent() {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(directory)?;
    }
    let draft = path.with_extension(format!("{}.key", random_word()?));
    let mut file = OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&draft)?;
    let linked = writeln!(file, "{}", random_word()?).and_then(|()| fs::hard_link(&draft, path));
    fs::remove_file(&draft)?;
    match linked {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        other => other,
    }
}

fn read_private(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.uid() != nix::unistd::geteuid().as_raw() || metadata.mode() & 0o077 != 0 {
        return Err(io::Error::other("it must belong to you and have mode 0600"));
    }
    let mut text = String::new();
    file.read_to_string(&mut text)?;
    Ok(text)
}

/// 256 random bits that are safe in a header and in a file name.
pub fn random_word() -> io::Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}
