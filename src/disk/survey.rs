//! The directories of the projects, less those that git ignores.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::texts::below;

/// Each takes one of the user's inotify watches, of which old kernels have 8,192.
const MAX_WATCHED_DIRECTORIES: usize = 4000;
/// Nobody edits what is in these, whether or not a file says to ignore them.
const NEVER: [&str; 6] = [".git", ".hg", ".jj", ".svn", ".venv", "node_modules"];
pub const IGNORE_FILE: &str = ".gitignore";

/// A directory to list. The files of a new one have just come to be.
pub struct Visit {
    pub directory: PathBuf,
    pub is_new: bool,
}

#[derive(Default)]
pub struct Survey {
    pub roots: Vec<PathBuf>,
    pub directories: BTreeSet<PathBuf>,
    /// Breadth first, so that a limit leaves out the deepest files.
    pub queue: VecDeque<Visit>,
    ignored: HashMap<PathBuf, Gitignore>,
}

impl Survey {
    /// Plans a visit, and returns whether there was room for it.
    pub fn plan(&mut self, directory: PathBuf, is_new: bool) -> bool {
        let has_room = self.directories.len() + self.queue.len() < MAX_WATCHED_DIRECTORIES;
        if has_room {
            self.queue.push_back(Visit { directory, is_new });
        }
        has_room
    }

    pub fn covers(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| path.starts_with(root))
    }

    /// Whether the directory that holds `path` has been listed.
    pub fn has_listed(&self, path: &Path) -> bool {
        path.parent()
            .is_some_and(|parent| self.directories.contains(parent))
    }

    /// Whether `path`, in a listed directory, is part of the project.
    pub fn admits(&self, path: &Path, is_directory: bool) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // Backups, auto-saves and locks, and the file that a tool's save goes through.
        let is_from_emacs = name.ends_with(['~', '#']) || name.starts_with(".#");
        let verdict = path
            .ancestors()
            .skip(1)
            .filter_map(|directory| self.ignored.get(directory))
            .map(|rules| rules.matched(path, is_directory))
            .find(|verdict| !verdict.is_none());
        !is_from_emacs
            && !NEVER.contains(&&*name)
            && !verdict.is_some_and(|verdict| verdict.is_ignore())
    }

    pub fn read_ignore_files(&mut self, directory: &Path) {
        let mut builder = GitignoreBuilder::new(directory);
        for file in [".git/info/exclude", IGNORE_FILE].map(|name| directory.join(name)) {
            if file.is_file() {
                builder.add(file);
            }
        }
        match builder.build() {
            Ok(rules) if !rules.is_empty() => self.ignored.insert(directory.to_owned(), rules),
            _ => self.ignored.remove(directory),
        };
    }

    pub fn forget(&mut self, directory: &Path) {
        for gone in Vec::from_iter(below(&self.directories, directory).cloned()) {
            self.directories.remove(&gone);
            self.ignored.remove(&gone);
        }
    }

    pub fn set_roots(&mut self, roots: Vec<PathBuf>) {
        let covers = |path: &Path| roots.iter().any(|root| path.starts_with(root));
        self.directories.retain(|directory| covers(directory));
        self.ignored.retain(|directory, _| covers(directory));
        self.queue.retain(|visit| covers(&visit.directory));
        self.queue.extend(roots.iter().map(|root| Visit {
            directory: root.clone(),
            is_new: false,
        }));
        self.roots = roots;
    }
}
