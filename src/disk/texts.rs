//! What each file held when it was last looked at.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::OpenOptions;
use std::io::{self, ErrorKind, Read};
use std::ops::Bound;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::security::paths::Rules;

/// The most names that are remembered, with or without their text.
const MAX_KNOWN_FILES: usize = 50_000;
/// The most bytes of one file, and of all, that are kept just because they are in a project.
const MAX_SURVEYED_FILE: usize = 1 << 20;
const MAX_SURVEYED_TOTAL: usize = 32 << 20;
/// The same for the files that Emacs has named, which must not be crowded out.
const MAX_NAMED_FILE: usize = 4 << 20;
const MAX_NAMED_TOTAL: usize = 64 << 20;

enum Kept {
    Absent,
    Text(Vec<u8>),
    /// It exists, but is ignored, sensitive, too large or no text.
    Unknown,
}

/// A file's bytes before and after a write. `None` is no file.
pub struct Rewrite {
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

pub struct Texts {
    kept: BTreeMap<PathBuf, Kept>,
    /// The files that are open in Emacs, or about to be written.
    pub named: BTreeSet<PathBuf>,
    pub bytes: usize,
    /// Whether a name has been left out, so that a file that seems new may not be.
    is_partial: bool,
    rules: Rules,
}

impl Texts {
    pub fn new(rules: Rules) -> Self {
        Self {
            kept: BTreeMap::new(),
            named: BTreeSet::new(),
            bytes: 0,
            is_partial: false,
            rules,
        }
    }

    pub fn has_name(&self, path: &Path) -> bool {
        self.kept.contains_key(path)
    }

    pub fn knows(&self, path: &Path) -> bool {
        matches!(self.kept.get(path), Some(Kept::Absent | Kept::Text(_)))
    }

    /// Reads `path`, unless what it held is known.
    pub fn keep(&mut self, path: &Path) {
        if !self.knows(path) {
            self.put(path, self.read(path));
        }
    }

    /// Reads the files at and below `path` that have no name here yet, so that none seems new.
    pub fn keep_new(&mut self, path: &Path) {
        let mut paths = vec![path.to_owned()];
        while let Some(path) = paths.pop().filter(|_| !self.is_partial) {
            match path.symlink_metadata() {
                Ok(found) if found.is_dir() => {
                    let entries = path.read_dir().into_iter().flatten().flatten();
                    paths.extend(entries.map(|entry| entry.path()));
                }
                Ok(_) if !self.has_name(&path) => self.keep(&path),
                _ => {}
            }
        }
    }

    /// Notes that `path` has just come to be. Returns whether that is certain, and remembered.
    pub fn note_new(&mut self, path: &Path) -> bool {
        if !self.is_partial {
            self.put(path, Kept::Absent);
        }
        self.knows(path)
    }

    pub fn pass_over(&mut self, path: &Path) {
        self.put(path, Kept::Unknown);
    }

    /// Reads `path` again, and returns how it differs if both its texts are known.
    pub fn exchange(&mut self, path: &Path) -> Option<Rewrite> {
        let is_named = self.named.contains(path);
        if !is_named && !self.knows(path) {
            return None;
        }
        let before = self.forget(path);
        let after = self.read(path);
        let bytes = |kept| match kept {
            Kept::Absent => Some(None),
            Kept::Text(text) => Some(Some(text)),
            Kept::Unknown => None,
        };
        let after = bytes(after);
        match &after {
            Some(Some(text)) => self.put(path, Kept::Text(text.clone())),
            Some(None) if is_named => self.put(path, Kept::Absent),
            Some(None) => {}
            None => self.pass_over(path),
        }
        let (before, after) = (bytes(before)?, after?);
        (before != after).then_some(Rewrite { before, after })
    }

    /// The remembered and the named files at or below `directory`.
    pub fn below(&self, directory: &Path) -> Vec<PathBuf> {
        let from = (Bound::Included(directory), Bound::Unbounded);
        let kept = self.kept.range::<Path, _>(from).map(|(path, _)| path);
        kept.take_while(|path| path.starts_with(directory))
            .chain(below(&self.named, directory))
            .cloned()
            .collect()
    }

    pub fn drop_name(&mut self, path: &Path) {
        self.forget(path);
    }

    fn forget(&mut self, path: &Path) -> Kept {
        let kept = self.kept.remove(path).unwrap_or(Kept::Unknown);
        if let Kept::Text(text) = &kept {
            self.bytes -= text.len();
        }
        kept
    }

    fn put(&mut self, path: &Path, kept: Kept) {
        self.forget(path);
        if self.kept.len() >= MAX_KNOWN_FILES && !self.named.contains(path) {
            self.is_partial = true;
            return;
        }
        if let Kept::Text(text) = &kept {
            self.bytes += text.len();
        }
        self.kept.insert(path.to_owned(), kept);
    }

    fn read(&self, path: &Path) -> Kept {
        let is_named = self.named.contains(path);
        let (each, all) = if is_named {
            (MAX_NAMED_FILE, MAX_NAMED_TOTAL)
        } else {
            (MAX_SURVEYED_FILE, MAX_SURVEYED_TOTAL)
        };
        if self.rules.is_sensitive_name(path) {
            return Kept::Unknown;
        }
        match read_plain(path, each.min(all.saturating_sub(self.bytes))) {
            // A file that somebody edits may be in UTF-16.
            Ok(text) if is_named || memchr::memchr(0, &text).is_none() => Kept::Text(text),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Kept::Absent
            }
            _ => Kept::Unknown,
        }
    }
}

/// The members of `paths` at or below `directory`.
pub fn below<'a>(
    paths: &'a BTreeSet<PathBuf>,
    directory: &'a Path,
) -> impl Iterator<Item = &'a PathBuf> {
    paths
        .range::<Path, _>((Bound::Included(directory), Bound::Unbounded))
        .take_while(move |path| path.starts_with(directory))
}

/// Reads a regular file of at most `limit` bytes. A link may lead to a secret, and a pipe blocks.
fn read_plain(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let fits = |length| length <= limit as u64;
    let metadata = path.symlink_metadata()?;
    if !metadata.is_file() || !fits(metadata.len()) {
        return Err(ErrorKind::Unsupported.into());
    }
    let mut text = Vec::with_capacity(metadata.len() as usize);
    OpenOptions::new()
        .read(true)
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
        .open(path)?
        .take(limit as u64 + 1)
        .read_to_end(&mut text)?;
    if fits(text.len() as u64) {
        Ok(text)
    } else {
        Err(ErrorKind::FileTooLarge.into())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn texts() -> Texts {
        Texts::new(Rules::new(&[".env".to_owned()], &[], &[], Path::new("/home/me")).unwrap())
    }

    #[test]
    fn secrets_links_and_binaries_are_never_kept() {
        let (directory, mut texts) = (tempfile::tempdir().unwrap(), texts());
        let [secret, link, binary] =
            [".env", "link", "a.o"].map(|name| directory.path().join(name));
        fs::write(&secret, "KEY=1").unwrap();
        fs::write(&binary, "\0").unwrap();
        std::os::unix::fs::symlink(&secret, &link).unwrap();
        texts.named.extend([secret.clone(), link.clone()]);
        for path in [secret, link, binary] {
            texts.keep(&path);
            assert!(texts.has_name(&path) && !texts.knows(&path));
        }
        assert_eq!(texts.bytes, 0);
    }

    #[test]
    fn a_large_project_leaves_room_for_the_open_files() {
        let (directory, mut texts) = (tempfile::tempdir().unwrap(), texts());
        let path = |number: usize| directory.path().join(number.to_string());
        fs::write(path(0), vec![b'x'; MAX_SURVEYED_FILE]).unwrap();
        for number in 1..100 {
            fs::hard_link(path(0), path(number)).unwrap();
            texts.keep(&path(number));
        }
        assert_eq!(texts.bytes, MAX_SURVEYED_TOTAL);
        for number in 1..100 {
            texts.named.insert(path(number));
            texts.keep(&path(number));
        }
        assert_eq!(texts.bytes, MAX_NAMED_TOTAL);
    }
}
