//! What a path's spelling says, without a look at the disk.

use std::path::{Component, Path, PathBuf};

use once_cell::sync::Lazy;
use regex::Regex;

/// Emacs's names for an auto-save, a lock, a numbered backup and a backup.
static COPY: Lazy<Regex> =
    Lazy::new(|| Regex::new(r"(?s)^\.?#(.+?)#?~?$|^(.+?)(?:\.~[^~]+)?~$").expect("a valid regex"));

/// `path` without `.` and `..`.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

/// The file that `path` is a backup, an auto-save or a lock of.
pub fn original(path: &Path) -> Option<PathBuf> {
    let name = path.file_name()?.to_string_lossy();
    if !name.ends_with(['~', '#']) && !name.starts_with(".#") {
        return None;
    }
    let (_, [stem]) = COPY.captures(&name)?.extract();
    Some(if stem.starts_with('!') {
        unflatten(stem)
    } else {
        path.with_file_name(stem)
    })
}

/// Copies that are kept in one directory spell `/` as `!`, and `!` as `!!`.
fn unflatten(name: &str) -> PathBuf {
    let pieces: Vec<_> = name.split("!!").map(|p| p.replace('!', "/")).collect();
    normalize(Path::new(&pieces.join("!")))
}
