//! The true name of a path, past its symbolic links.

use std::fs;
use std::path::{Component, Path, PathBuf};

/// Where the kernel gives up on a chain of symbolic links.
const MAX_LINKS: usize = 40;

/// The true name of the absolute `path`, which need not exist.
///
/// A dangling link gives its target, which a write through it would create.
pub fn resolve(path: &Path) -> PathBuf {
    let mut links_left = MAX_LINKS;
    follow(PathBuf::new(), path, &mut links_left)
}

fn follow(mut real: PathBuf, path: &Path, links_left: &mut usize) -> PathBuf {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            other => {
                real.push(other);
                if *links_left > 0
                    && let Ok(target) = fs::read_link(&real)
                {
                    *links_left -= 1;
                    real.pop();
                    real = follow(real, &target, links_left);
                }
            }
        }
    }
    real
}
