//! The values of environment variables whose names say that they are secret.

use std::collections::BTreeSet;

use memchr::memmem::Finder;
use once_cell::sync::Lazy;
use parking_lot::RwLock;
use regex::Regex;

use super::{Secret, compile};

const SHORTEST_VALUE: usize = 8;

static SECRET_NAME: Lazy<Regex> = Lazy::new(|| {
    compile(
        r"(?i-u)(?:TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|APIKEY|_KEY|_PASS|_PAT|_PWD|_AUTH)(?:_|$)",
    )
});

/// Names of settings about a secret, such as `PASSWORD_STORE_DIR`.
static SETTING_NAME: Lazy<Regex> = Lazy::new(|| {
    compile(
        r"(?i-u)_(?:FILE|PATH|DIR|URL|URI|SOCK|ID|NAME|USER|USERNAME|TYPE|METHOD|COMMAND|CMD|BACKEND)$",
    )
});

static KNOWN: RwLock<Vec<Finder<'static>>> = RwLock::new(Vec::new());

/// Remembers the secrets among `entries`, each `NAME=VALUE`.
///
/// Earlier ones are kept, for a buffer may still show a value that was unset.
pub fn learn_environment<'a>(entries: impl IntoIterator<Item = &'a str>) {
    let mut fresh: BTreeSet<&[u8]> = entries
        .into_iter()
        .filter_map(|entry| entry.split_once('='))
        .filter(|(name, value)| is_secret_name(name) && is_secret_value(value))
        .map(|(_, value)| value.as_bytes())
        .collect();
    let mut known = KNOWN.write();
    for finder in known.iter() {
        fresh.remove(finder.needle());
    }
    known.extend(
        fresh
            .into_iter()
            .map(|value| Finder::new(value).into_owned()),
    );
}

fn is_secret_name(name: &str) -> bool {
    SECRET_NAME.is_match(name) && !SETTING_NAME.is_match(name)
}

/// A path or one short word, such as `postgres`, would be found all over ordinary text.
fn is_secret_value(value: &str) -> bool {
    let is_word = value.len() < 12 && value.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_path = value.starts_with("~/")
        || (value.starts_with('/') && !value.contains(['+', '=']) && has_lowercase_root(value));
    value.len() >= SHORTEST_VALUE && !is_word && !is_path
}

/// Base64 may start with a slash too, but hardly with `/home/` or `/Users/`.
fn has_lowercase_root(path: &str) -> bool {
    let root = path.split('/').nth(1).unwrap_or_default();
    root.bytes().skip(1).all(|byte| byte.is_ascii_lowercase())
}

pub(super) fn find(text: &str, secrets: &mut Vec<Secret>) {
    for finder in KNOWN.read().iter() {
        secrets.extend(finder.find_iter(text.as_bytes()).map(|start| Secret {
            place: start..start + finder.needle().len(),
            kind: "environment",
        }));
    }
}
