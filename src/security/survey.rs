//! Learns the secrets of sensitive files on disk, which any output may repeat.

use std::collections::{HashMap, VecDeque};
use std::fs;
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::copies;
use super::paths::Rules;
use super::redaction::{Nature, learn};

/// The most bytes that are read of one file.
const MAX_BYTES: u64 = 1 << 20;
/// A larger file in the home directory is a history or a program's state, and changes all day.
const MAX_HOME_BYTES: u64 = 64 << 10;
/// The most directories and files that one look goes through.
const MAX_DIRECTORIES: usize = 64;
const MAX_ENTRIES: usize = 5_000;
/// The most sensitive files that are followed in one tree.
const MAX_FILES: usize = 100;
/// The most trees that are followed, since each costs time in a call.
/// The oldest is searched again when it is needed.
const MAX_TREES: usize = 16;
/// The most files that are read for one output.
const MAX_NAMED: usize = 200;
/// Calls in quick succession share a look, which holds this many times as long as it took.
const FRESH_FACTOR: u32 = 20;
const LONGEST_FRESH: Duration = Duration::from_millis(5);
/// A file's time is coarse, so a change this soon after another may leave it as it is.
const SETTLING: Duration = Duration::from_millis(20);
/// Directories of what was fetched or built.
const FOREIGN: [&str; 7] = [
    ".git",
    "node_modules",
    "target",
    "vendor",
    ".venv",
    "venv",
    "__pycache__",
];

/// Changes when a file or a directory does, and once more when that has settled.
type Stamp = Option<(u64, u64, i64, i64, bool)>;

/// The trees that have been looked at.
#[derive(Default)]
pub struct Survey {
    trees: HashMap<PathBuf, Tree>,
}

struct Tree {
    fresh_until: Instant,
    stamps: Vec<(PathBuf, Stamp)>,
}

impl Survey {
    /// Learns the sensitive files near the top of `directory`, and those that
    /// `rules` name in full, unless they are as they were.
    pub fn look(&mut self, rules: &mut Rules, directory: &Path, even_if_fresh: bool) {
        let start = Instant::now();
        if let Some(tree) = self.trees.get_mut(directory) {
            if !even_if_fresh && start < tree.fresh_until {
                return;
            }
            if tree
                .stamps
                .iter()
                .all(|(path, before)| stamp(path) == *before)
            {
                tree.fresh_until = start + LONGEST_FRESH.min(start.elapsed() * FRESH_FACTOR);
                return;
            }
        }
        let before = self
            .trees
            .remove(directory)
            .map_or(Vec::new(), |tree| tree.stamps);
        let (mut stamps, mut files) = walk(rules, directory);
        stamps.push((rules.home().into(), stamp(rules.home())));
        let is_small =
            |file: &PathBuf| fs::metadata(file).is_ok_and(|file| file.len() <= MAX_HOME_BYTES);
        files.extend(rules.credential_files().into_iter().filter(is_small));
        for file in files {
            let now = (file.clone(), stamp(&file));
            if !before.contains(&now) {
                learn_file(rules, &file);
            }
            stamps.push(now);
        }
        if self.trees.len() >= MAX_TREES {
            let oldest = self.trees.values().map(|tree| tree.fresh_until).min();
            self.trees
                .retain(|_, tree| Some(tree.fresh_until) != oldest);
        }
        let fresh_until = start;
        self.trees.insert(
            directory.into(),
            Tree {
                fresh_until,
                stamps,
            },
        );
    }
}

/// The directories near the top of `root`, and the sensitive files in them.
fn walk(rules: &Rules, root: &Path) -> (Vec<(PathBuf, Stamp)>, Vec<PathBuf>) {
    // Below the home directory lie other projects, mounts, and folders that macOS asks about.
    let descends = !rules.home().starts_with(root);
    let mut queue = VecDeque::from([root.to_owned()]);
    let (mut directories, mut files) = (Vec::new(), Vec::new());
    let mut room = MAX_ENTRIES;
    while let Some(directory) = queue.pop_front()
        && directories.len() < MAX_DIRECTORIES
    {
        directories.push((directory.clone(), stamp(&directory)));
        for entry in fs::read_dir(&directory)
            .into_iter()
            .flatten()
            .flatten()
            .take(room)
        {
            room -= 1;
            let path = entry.path();
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                files.extend(rules.is_sensitive_name(&path).then_some(path));
            } else if descends && !FOREIGN.iter().any(|name| entry.file_name() == *name) {
                queue.push_back(path);
            }
        }
    }
    files.truncate(MAX_FILES);
    (directories, files)
}

/// Learns the secrets of `file`: all if it is sensitive, and else its private keys.
pub fn learn_file(rules: &mut Rules, file: &Path) {
    let Some(text) = read(file) else { return };
    learn(&text, Nature::Ordinary, "");
    if let Some(origin) = rules.sensitive_origin(file) {
        learn(&text, Nature::Settings, &origin.to_string_lossy());
    }
}

/// The places in `output`, of a program run in `directory`, that were copied from
/// sensitive files. Their secrets are learned, as are those of the files.
pub fn copies_in(rules: &mut Rules, output: &str, directory: &Path) -> Vec<Range<usize>> {
    let mut verdicts = HashMap::new();
    let mut texts: HashMap<PathBuf, String> = HashMap::new();
    let mut places = Vec::new();
    for copy in copies::find(output) {
        let line = &output[copy.place.clone()];
        let sensitive = copy.names.into_iter().find(|&name| {
            *verdicts.entry((name, copy.certain)).or_insert_with(|| {
                let file = rules.expand(name, directory);
                !name.is_empty()
                    && rules.is_sensitive_name(&file)
                    && (copy.certain || file.is_file())
            })
        });
        if let Some(name) = sensitive {
            let text = texts.entry(rules.expand(name, directory)).or_default();
            text.extend(["\n", line]);
            places.push(copies::secret_part(output, &copy.place));
        } else if may_be_key_line(line) {
            texts
                .entry(rules.expand(copy.names[1], directory))
                .or_default();
        }
    }
    for (file, text) in texts.into_iter().take(MAX_NAMED) {
        learn_file(rules, &file);
        // A diff has values that the file has lost.
        if let Some(origin) = rules.sensitive_origin(&file) {
            learn(&text, Nature::Settings, &origin.to_string_lossy());
        }
    }
    places
}

fn may_be_key_line(line: &str) -> bool {
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
    line.trim().len() >= 20 && line.trim().bytes().all(is_base64)
}

/// The text of `file`, unless that is a pipe, a device or binary.
fn read(file: &Path) -> Option<String> {
    fs::metadata(file).ok().filter(fs::Metadata::is_file)?;
    let mut bytes = Vec::new();
    fs::File::open(file)
        .ok()?
        .take(MAX_BYTES)
        .read_to_end(&mut bytes)
        .ok()?;
    let unit = match bytes[..] {
        [0xff, 0xfe, ..] => Some(u16::from_le_bytes as fn(_) -> _),
        [0xfe, 0xff, ..] => Some(u16::from_be_bytes as _),
        _ => None,
    };
    if let Some(unit) = unit {
        let pairs = bytes[2..].chunks_exact(2);
        let units: Vec<u16> = pairs.map(|pair| unit([pair[0], pair[1]])).collect();
        return Some(String::from_utf16_lossy(&units));
    }
    let latin_1 = |bytes: Vec<u8>| bytes.into_iter().map(char::from).collect();
    (!bytes.contains(&0))
        .then(|| String::from_utf8(bytes).unwrap_or_else(|error| latin_1(error.into_bytes())))
}

fn stamp(path: &Path) -> Stamp {
    let file = fs::metadata(path).ok()?;
    let age = file.modified().ok()?.elapsed();
    let settled = !age.is_ok_and(|age| age < SETTLING);
    Some((
        file.ino(),
        file.len(),
        file.mtime(),
        file.mtime_nsec(),
        settled,
    ))
}
