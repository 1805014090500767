//! The directories of which the system tells us.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use notify::{ErrorKind, Event, RecommendedWatcher, RecursiveMode, Watcher};

use super::texts::below;

/// FSEvents watches a tree at no more cost, and starts afresh for each path that is added.
const BY_TREES: bool = cfg!(target_os = "macos");

pub struct Watches {
    system: RecommendedWatcher,
    pub directories: BTreeSet<PathBuf>,
}

impl Watches {
    /// The thread that calls `hear` has the signal mask of the one that calls this.
    pub fn new(hear: impl Fn(Event) + Send + 'static) -> notify::Result<Self> {
        let system = notify::recommended_watcher(move |event: notify::Result<Event>| {
            if let Ok(event) = event {
                hear(event);
            }
        })?;
        Ok(Self {
            system,
            directories: BTreeSet::new(),
        })
    }

    /// Fails only at the system's limit. A directory that is gone or closed to us has no news.
    pub fn add(&mut self, directory: &Path) -> notify::Result<()> {
        let (reach, mode) = if BY_TREES {
            (usize::MAX, RecursiveMode::Recursive)
        } else {
            (1, RecursiveMode::NonRecursive)
        };
        let mut covering = directory.ancestors().take(reach);
        if covering.any(|above| self.directories.contains(above)) {
            return Ok(());
        }
        match self.system.watch(directory, mode) {
            Ok(()) => {
                self.directories.insert(directory.to_owned());
                Ok(())
            }
            Err(error) if matches!(error.kind, ErrorKind::MaxFilesWatch) => Err(error),
            Err(_) => Ok(()),
        }
    }

    pub fn remove(&mut self, directory: &Path) {
        if self.directories.remove(directory) {
            // The system has already dropped the watch on a directory that is gone.
            let _ = self.system.unwatch(directory);
        }
    }

    pub fn remove_below(&mut self, directory: &Path) {
        for gone in Vec::from_iter(below(&self.directories, directory).cloned()) {
            self.remove(&gone);
        }
    }
}
