//! Which paths are sensitive.
//!
//! [`Patterns`] matches names and touches no disk. [`Rules`] adds what only the
//! disk knows: the symbolic and hard links by which a file has other names.

mod globs;
mod links;
mod names;
mod patterns;
mod resolution;
mod words;

use std::path::{Path, PathBuf};

use links::Links;
pub use patterns::{BadPattern, Patterns};
pub use resolution::resolve;

/// The sensitive-file policy.
pub struct Rules {
    sensitive: Patterns,
    allowed: Patterns,
    libraries: Vec<PathBuf>,
    links: Links,
    home: PathBuf,
}

impl Rules {
    /// Files that match `sensitive` are so, unless they match `allowed` or lie
    /// in one of the trees `libraries`.
    pub fn new(
        sensitive: &[String],
        allowed: &[String],
        libraries: &[PathBuf],
        home: &Path,
    ) -> Result<Self, BadPattern> {
        Ok(Self {
            sensitive: Patterns::sensitive(sensitive, home)?,
            allowed: Patterns::allowed(allowed, home)?,
            libraries: libraries.iter().map(|tree| resolve(tree)).collect(),
            links: Links::default(),
            home: home.into(),
        })
    }

    /// The sensitive file whose text the absolute `path` gives: itself, a file
    /// that it is linked with, or the one that it is a backup of.
    pub fn sensitive_origin(&mut self, path: &Path) -> Option<PathBuf> {
        let real = resolve(path);
        let is_library = self.libraries.iter().any(|tree| real.starts_with(tree));
        if is_library || self.allowed.matches(&real) {
            return None;
        }
        self.links.refresh(&self.sensitive);
        let mut names = vec![real.clone(), names::normalize(path)];
        names.extend(self.links.symbolic_names(&real));
        names.extend(links::hard_names(&real, &self.sensitive));
        let originals: Vec<_> = names.iter().filter_map(|n| names::original(n)).collect();
        if originals.iter().any(|name| self.allowed.matches(name)) {
            return None;
        }
        let linked: Vec<_> = originals
            .iter()
            .flat_map(|name| self.links.symbolic_names(name))
            .collect();
        originals
            .into_iter()
            .chain(linked)
            .chain(names)
            .find(|name| self.sensitive.matches(name) && !self.allowed.matches(name))
    }

    /// Whether `path` is sensitive by its spelling alone, which asks nothing of the disk.
    pub fn is_sensitive_name(&self, path: &Path) -> bool {
        let path = names::normalize(path);
        let name = names::original(&path).unwrap_or(path);
        self.sensitive.matches(&name)
            && !self.allowed.matches(&name)
            && !self.libraries.iter().any(|tree| name.starts_with(tree))
    }

    /// The same rules for another thread, which finds out about links by itself.
    pub fn duplicate(&self) -> Self {
        Self {
            sensitive: self.sensitive.clone(),
            allowed: self.allowed.clone(),
            libraries: self.libraries.clone(),
            links: Links::default(),
            home: self.home.clone(),
        }
    }

    /// The user's home directory.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// The file that `name` stands for in `directory`.
    pub fn expand(&self, name: &str, directory: &Path) -> PathBuf {
        name.strip_prefix("~/")
            .map_or_else(|| directory.join(name), |rest| self.home.join(rest))
    }

    /// The files in the home directory that a pattern names, and not just their tree.
    pub fn credential_files(&self) -> Vec<PathBuf> {
        let mut files = links::named_files(&self.sensitive);
        files.retain(|file| file.starts_with(&self.home) && file.is_file());
        files
    }

    /// Whether `path` is sensitive on another host, where home is not known.
    pub fn is_sensitive_elsewhere(&self, path: &Path) -> bool {
        let path = names::normalize(path);
        let original = names::original(&path);
        original
            .iter()
            .chain([&path])
            .any(|name| self.sensitive.matches_in_any_home(name))
    }

    /// Whether `path` is in the list of exceptions.
    pub fn is_allowed(&self, path: &Path) -> bool {
        self.allowed.matches(&resolve(path))
    }

    /// A sensitive file that would lose its name if `directory` were moved.
    pub fn sensitive_below(&self, directory: &Path) -> Option<PathBuf> {
        let directory = resolve(directory);
        links::named_files(&self.sensitive)
            .into_iter()
            .find(|file| resolve(file).starts_with(&directory) && !self.allowed.matches(file))
    }
}

#[cfg(test)]
mod tests;
