//! The pattern language of the sensitive-file options.

use std::path::{Path, PathBuf};

use super::globs::{Case, Globs};
use super::resolution::resolve;
use super::{names, words};

const WILDCARDS: [char; 2] = ['*', '?'];

/// A pattern that cannot be compiled.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct BadPattern(#[from] globset::Error);

/// A compiled list of patterns.
#[derive(Clone)]
pub struct Patterns {
    paths: Globs,
    in_any_home: Globs,
    base_names: Globs,
    /// Such as `*.pem`, which say less about a file than its whole name does.
    suffixes: Globs,
    words: Vec<String>,
    /// Words that name a directory, such as `secrets/`.
    folders: Vec<String>,
    anchored: Vec<PathBuf>,
}

/// A list that forbids errs on the wide side, and one that allows on the narrow.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Wide,
    Narrow,
}

impl Patterns {
    /// Patterns that ignore case, and in which a plain name matches as a word.
    pub fn sensitive(patterns: &[String], home: &Path) -> Result<Self, BadPattern> {
        Self::new(patterns, home, Reach::Wide)
    }

    /// Patterns that mind case, and in which a plain name is a whole base name.
    pub fn allowed(patterns: &[String], home: &Path) -> Result<Self, BadPattern> {
        Self::new(patterns, home, Reach::Narrow)
    }

    fn new(patterns: &[String], home: &Path, reach: Reach) -> Result<Self, BadPattern> {
        let [mut paths, mut in_any_home, mut base_names, mut suffixes] =
            [(); 4].map(|()| Vec::new());
        let (mut words, mut folders, mut anchored) = (Vec::new(), Vec::new(), Vec::new());
        for pattern in patterns.iter().filter(|pattern| !pattern.is_empty()) {
            if let Some(path) = anchor(pattern, home) {
                for spelling in [&path, &resolve_directory(&path)] {
                    paths.push(spelling.to_string_lossy().into_owned());
                }
                if let Some(rest) = pattern.strip_prefix("~/") {
                    in_any_home.push(format!("**/{rest}"));
                }
                anchored.push(path);
            } else if let Some(word) = pattern.strip_suffix('/')
                && reach == Reach::Wide
                && words::is_topic(word)
            {
                folders.push(word.to_owned());
            } else if pattern.contains('/') {
                paths.push(format!("**/{pattern}"));
            } else if reach == Reach::Wide && pattern.starts_with("*.") {
                suffixes.push(pattern.clone());
            } else if reach == Reach::Narrow || pattern.contains(WILDCARDS) {
                base_names.push(pattern.clone());
            } else {
                words.extend(Case::Ignored.spellings(pattern));
            }
        }
        let case = match reach {
            Reach::Wide => Case::Ignored,
            Reach::Narrow => Case::Minded,
        };
        Ok(Self {
            paths: Globs::trees(&paths, case)?,
            in_any_home: Globs::trees(&in_any_home, case)?,
            base_names: Globs::names(&base_names, case)?,
            suffixes: Globs::names(&suffixes, case)?,
            words,
            folders,
            anchored,
        })
    }

    /// Whether a pattern matches `path`, which is absolute and has no `..`.
    pub fn matches(&self, path: &Path) -> bool {
        self.paths.is_match(&path.to_string_lossy())
            || path.file_name().is_some_and(|name| {
                let name = name.to_string_lossy();
                self.base_names.is_match(&name)
                    || (self.suffixes.is_match(&name) && !words::is_public(&name))
                    || Case::Ignored
                        .spellings(&name)
                        .any(|name| self.has_word(path, &name))
            })
    }

    /// Like [`Self::matches`], with `~` standing for any directory.
    pub fn matches_in_any_home(&self, path: &Path) -> bool {
        self.matches(path) || self.in_any_home.is_match(&path.to_string_lossy())
    }

    /// The patterns that start at the root, with `~` expanded.
    pub(super) fn anchored(&self) -> &[PathBuf] {
        &self.anchored
    }

    /// `name` is the base name of `path`, in lower case.
    fn has_word(&self, path: &Path, name: &str) -> bool {
        let original = names::original(Path::new(name)).unwrap_or_else(|| name.into());
        let original = original.to_string_lossy();
        let is_folder = |part: &std::ffi::OsStr| {
            self.folders
                .iter()
                .any(|word| part.eq_ignore_ascii_case(word))
        };
        self.words.iter().any(|word| {
            words::contains(name, word)
                && words::marks(word, &original)
                && !words::is_subject_in(path, word)
        }) || (path.iter().any(is_folder) && words::is_data(&original))
    }
}

/// Whether a part of a pattern stands for more than itself.
pub(super) fn has_wildcard(part: impl AsRef<Path>) -> bool {
    part.as_ref().to_string_lossy().contains(WILDCARDS)
}

fn anchor(pattern: &str, home: &Path) -> Option<PathBuf> {
    let path = match pattern.strip_prefix("~/") {
        Some(rest) => home.join(rest.trim_start_matches('/')),
        None if pattern == "~" => home.into(),
        None if pattern.starts_with('/') => pattern.into(),
        None => return None,
    };
    Some(names::normalize(&path))
}

/// `pattern` with the links resolved in the part before its first wildcard.
fn resolve_directory(pattern: &Path) -> PathBuf {
    let plain = pattern
        .iter()
        .take_while(|part| !has_wildcard(part))
        .count();
    let mut resolved = resolve(&pattern.iter().take(plain).collect::<PathBuf>());
    resolved.extend(pattern.iter().skip(plain));
    resolved
}
