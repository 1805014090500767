//! The other names that symbolic and hard links give a file.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::patterns::{Patterns, has_wildcard};
use super::resolution::resolve;

/// The most files that one search for links looks at.
const MAX_FILES: usize = 10_000;

/// Sensitive names that are symbolic links, as a dotfile manager makes them.
#[derive(Default)]
pub struct Links {
    /// Each link's name and target.
    targets: Vec<(PathBuf, PathBuf)>,
    /// The directories in which a new link would appear, and when they changed.
    watched: Vec<(PathBuf, Option<SystemTime>)>,
}

impl Links {
    /// Looks for links again if a directory that may hold one has changed.
    pub fn refresh(&mut self, patterns: &Patterns) {
        let unchanged = |(directory, time): &(PathBuf, _)| modified(directory) == *time;
        if !self.watched.is_empty() && self.watched.iter().all(unchanged) {
            return;
        }
        self.watched = directories_to_watch(patterns)
            .into_iter()
            .map(|directory| (directory.into(), modified(directory)))
            .collect();
        self.targets = named_files(patterns)
            .into_iter()
            .flat_map(|file| entries(&file).filter(|e| e.is_symlink()).chain([file]))
            .take(MAX_FILES)
            .map(|name| (name.clone(), resolve(&name)))
            .filter(|(name, target)| name != target)
            .collect();
    }

    /// The sensitive names that lead to the true name `real`.
    pub fn symbolic_names(&self, real: &Path) -> Vec<PathBuf> {
        self.targets
            .iter()
            .filter_map(|(name, target)| {
                let below = real.strip_prefix(target).ok()?;
                Some(name.iter().chain(below).collect())
            })
            .collect()
    }
}

/// For each anchored pattern, the nearest directory above it, and itself if it is one.
fn directories_to_watch(patterns: &Patterns) -> BTreeSet<&Path> {
    let searched = |pattern: &&PathBuf| !pattern.parent().is_some_and(has_wildcard);
    let mut directories = BTreeSet::new();
    for pattern in patterns.anchored().iter().filter(searched) {
        directories.extend(pattern.is_dir().then_some(pattern.as_path()));
        directories.extend(pattern.ancestors().skip(1).find(|above| above.is_dir()));
    }
    directories
}

/// Sensitive names of the same file as `real`, in its directory or a named place.
pub fn hard_names(real: &Path, patterns: &Patterns) -> Vec<PathBuf> {
    let identity = |path: &Path| {
        let file = fs::metadata(path).ok()?;
        (file.is_file() && file.nlink() > 1).then(|| (file.dev(), file.ino()))
    };
    let Some(wanted) = identity(real) else {
        return Vec::new();
    };
    let siblings = real.parent().into_iter().flat_map(entries);
    siblings
        .filter(|sibling| patterns.matches(sibling))
        .chain(walk(named_files(patterns)))
        .filter(|path| identity(path) == Some(wanted))
        .collect()
}

/// The files and directories that anchored patterns name and that exist.
pub fn named_files(patterns: &Patterns) -> Vec<PathBuf> {
    let mut files = BTreeSet::new();
    for pattern in patterns.anchored() {
        if !has_wildcard(pattern) {
            files.extend(pattern.symlink_metadata().is_ok().then(|| pattern.clone()));
        } else if let Some(directory) = pattern.parent() {
            files.extend(entries(directory).filter(|entry| patterns.matches(entry)));
        }
    }
    files.into_iter().collect()
}

/// `tops` and what lies below them, shallowest first.
fn walk(tops: Vec<PathBuf>) -> impl Iterator<Item = PathBuf> {
    let mut queue = VecDeque::from(tops);
    std::iter::from_fn(move || {
        let path = queue.pop_front()?;
        queue.extend(entries(&path));
        Some(path)
    })
    .take(MAX_FILES)
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let listing = fs::read_dir(directory).into_iter().flatten().flatten();
    listing.map(|entry| entry.path())
}

fn modified(directory: &Path) -> Option<SystemTime> {
    fs::metadata(directory).ok()?.modified().ok()
}
