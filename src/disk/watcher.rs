//! The thread that lists the projects and waits for writes, and the main thread's handle on it.
//!
//! The thread only says which files to look at. The main thread reads each when its turn comes,
//! so no queue of texts can build up.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, mem};

use notify::Event;
use parking_lot::{Condvar, Mutex};

use super::survey::{IGNORE_FILE, Survey, Visit};
use super::texts::{Rewrite, Texts, below};
use super::watches::Watches;
use super::writes::{Sign, Writes};
use crate::security::paths::Rules;
use crate::threads;

/// In a flood of writes, those that fall due within this time are taken together.
const BATCH: Duration = Duration::from_millis(2);

#[derive(Clone, Default)]
pub struct Status {
    pub directories: usize,
    pub bytes: usize,
    /// Whether there are directories still to list, or writes still to hand over.
    pub is_busy: bool,
    /// Why some changes go unnoticed.
    pub problem: Option<String>,
}

#[derive(Default)]
struct State {
    writes: Writes,
    /// The files for the main thread to look at.
    ready: BTreeSet<PathBuf>,
    new_roots: Option<Vec<PathBuf>>,
    /// The files that have been named, or are so no longer.
    renamed: BTreeSet<PathBuf>,
    /// When the sleeping thread will wake by itself.
    alarm: Option<Instant>,
    is_asleep: bool,
    is_stopped: bool,
    directories: usize,
    problem: Option<String>,
}

/// Neither lock is taken while the other is held.
struct Shared {
    state: Mutex<State>,
    stirred: Condvar,
    texts: Mutex<Texts>,
    announce: Box<dyn Fn() + Send + Sync>,
}

impl Shared {
    fn tell(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        state.is_asleep = false;
        self.stirred.notify_one();
    }

    fn hear(&self, event: Event) {
        if event.need_rescan() {
            self.tell(|state| state.writes.overflowed = true);
        } else if let Some(sign) = Sign::of(event.kind) {
            let mut state = self.state.lock();
            for path in event.paths {
                let due = state.writes.note(path, sign, Instant::now());
                if state.alarm.is_none_or(|alarm| due + BATCH < alarm) {
                    state.is_asleep = false;
                    self.stirred.notify_one();
                }
            }
        }
    }
}

/// Dropping it ends the threads, and lets go of the watches and the texts.
pub struct Watcher(Arc<Shared>);

impl Watcher {
    /// `announce` is called when there is something for `next`. `rules` say what is never read.
    pub fn start(rules: Rules, announce: impl Fn() + Send + Sync + 'static) -> io::Result<Self> {
        let shared = Arc::new(Shared {
            state: Mutex::default(),
            stirred: Condvar::new(),
            texts: Mutex::new(Texts::new(rules)),
            announce: Box::new(announce),
        });
        let own = Arc::clone(&shared);
        // It is not joined, since it may be waiting for a network disk.
        threads::spawn("mcp-disk", move || Worker::run(&own))?;
        Ok(Self(shared))
    }

    /// Watches the trees `roots`, and no others.
    pub fn set_roots(&self, roots: Vec<PathBuf>) {
        self.0.tell(|state| state.new_roots = Some(roots));
    }

    /// Watches `file` wherever it is, or no longer does. It comes up once it is being watched.
    pub fn set_named(&self, file: PathBuf, is_named: bool) {
        if is_named {
            self.0.texts.lock().named.insert(file.clone());
        } else {
            self.0.texts.lock().named.remove(&file);
        }
        self.0.tell(|state| state.renamed.extend([file]));
    }

    /// Has `file` come up after `delay`, or when a write to it is complete.
    pub fn remind(&self, file: PathBuf, delay: Duration) {
        self.0
            .tell(|state| state.writes.remind(file, delay, Instant::now()));
    }

    pub fn next(&self) -> Option<PathBuf> {
        self.0.state.lock().ready.pop_first()
    }

    pub fn is_being_written(&self, file: &Path) -> bool {
        self.0.state.lock().writes.is_open(file)
    }

    /// How `file` has changed since it was last looked at, if it has and that is known.
    pub fn exchange(&self, file: &Path) -> Option<Rewrite> {
        self.0.texts.lock().exchange(file)
    }

    /// Takes what is now at and below `path` for known, so that it is no change.
    pub fn accept(&self, path: &Path) {
        let mut texts = self.0.texts.lock();
        for file in texts.below(path) {
            texts.exchange(&file);
        }
        texts.keep_new(path);
    }

    pub fn status(&self) -> Status {
        let bytes = self.0.texts.lock().bytes;
        let state = self.0.state.lock();
        Status {
            directories: state.directories,
            bytes,
            is_busy: !state.is_asleep || state.alarm.is_some() || !state.ready.is_empty(),
            problem: state.problem.clone(),
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.0.tell(|state| state.is_stopped = true);
    }
}

struct Worker<'a> {
    shared: &'a Shared,
    watches: Watches,
    survey: Survey,
    ready: Vec<PathBuf>,
}

impl<'a> Worker<'a> {
    fn run(shared: &'a Arc<Shared>) {
        let listener = Arc::clone(shared);
        match Watches::new(move |event| listener.hear(event)) {
            Ok(watches) => {
                let mut worker = Worker {
                    shared,
                    watches,
                    survey: Survey::default(),
                    ready: Vec::new(),
                };
                while worker.step() {}
            }
            Err(error) => Self::complain(shared, &error),
        }
    }

    fn complain(shared: &Shared, error: &notify::Error) {
        shared.state.lock().problem = Some(error.to_string());
        (shared.announce)();
    }

    /// Does what is due and lists one directory, or sleeps. Returns whether to go on.
    fn step(&mut self) -> bool {
        let mut state = self.shared.state.lock();
        state.directories = self.watches.directories.len();
        if state.is_stopped {
            return false;
        }
        let now = Instant::now();
        let mut written = state.writes.take_due(now);
        let (roots, renamed) = (state.new_roots.take(), mem::take(&mut state.renamed));
        if mem::take(&mut state.writes.overflowed) {
            written = vec![PathBuf::from("/")];
        }
        let is_listing = roots.is_some() || !self.survey.queue.is_empty();
        if !is_listing && written.is_empty() && renamed.is_empty() {
            state.alarm = state.writes.next_due().map(|due| due.max(now + BATCH));
            state.is_asleep = true;
            match state.alarm {
                Some(alarm) => _ = self.shared.stirred.wait_until(&mut state, alarm),
                None => self.shared.stirred.wait(&mut state),
            }
            state.is_asleep = false;
            return true;
        }
        drop(state);

        if let Some(roots) = roots {
            self.set_roots(roots);
        }
        if let Some(visit) = self.survey.queue.pop_front() {
            self.list(visit);
        }
        renamed.iter().for_each(|file| self.review_name(file));
        written.iter().for_each(|path| self.look_at(path));
        if !self.ready.is_empty() {
            self.shared.state.lock().ready.extend(self.ready.drain(..));
            (self.shared.announce)();
        }
        true
    }

    fn watch(&mut self, directory: &Path) {
        if let Err(error) = self.watches.add(directory) {
            Self::complain(self.shared, &error);
        }
    }

    fn unwatch_if_idle(&mut self, directory: &Path) {
        let has_named = below(&self.shared.texts.lock().named, directory).any(|_| true);
        if !has_named && below(&self.survey.directories, directory).next().is_none() {
            self.watches.remove(directory);
        }
    }

    fn set_roots(&mut self, roots: Vec<PathBuf>) {
        self.survey.set_roots(roots);
        let mut texts = self.shared.texts.lock();
        for path in texts.below(Path::new("/")) {
            if !self.survey.covers(&path) && !texts.named.contains(&path) {
                texts.drop_name(&path);
            }
        }
        drop(texts);
        for directory in self.watches.directories.clone() {
            self.unwatch_if_idle(&directory);
        }
    }

    fn list(&mut self, Visit { directory, is_new }: Visit) {
        if !self.survey.directories.insert(directory.clone()) {
            return;
        }
        // The watch comes first, so that no write falls between the two.
        self.watch(&directory);
        self.survey.read_ignore_files(&directory);
        for entry in directory.read_dir().into_iter().flatten().flatten() {
            let is_directory = entry.file_type().is_ok_and(|kind| kind.is_dir());
            self.take_in(entry.path(), is_directory, is_new);
        }
    }

    /// Remembers `path`, which is in a listed directory.
    fn take_in(&mut self, path: PathBuf, is_directory: bool, is_new: bool) {
        let is_admitted = self.survey.admits(&path, is_directory);
        let mut texts = self.shared.texts.lock();
        if texts.has_name(&path) {
            return;
        }
        if !is_admitted || (is_directory && !self.survey.plan(path.clone(), is_new)) {
            texts.pass_over(&path);
        } else if !is_directory {
            if is_new && texts.note_new(&path) {
                self.ready.push(path);
            } else {
                texts.keep(&path);
            }
        }
    }

    /// Starts or stops watching `file` for its own sake.
    fn review_name(&mut self, file: &Path) {
        let mut texts = self.shared.texts.lock();
        if texts.named.contains(file) {
            drop(texts);
            // While its directory is missing, one above will tell when that is back.
            if let Some(directory) = file.ancestors().skip(1).find(|above| above.is_dir()) {
                self.watch(directory);
            }
            self.shared.texts.lock().keep(file);
            self.ready.push(file.to_owned());
            return;
        }
        if !self.survey.has_listed(file) {
            texts.drop_name(file);
        } else if !self.survey.admits(file, false) {
            texts.pass_over(file);
        }
        drop(texts);
        for directory in file.ancestors().skip(1) {
            self.unwatch_if_idle(directory);
        }
    }

    fn look_at(&mut self, path: &Path) {
        let metadata = path.symlink_metadata().ok();
        let is_directory = metadata.as_ref().is_some_and(|found| found.is_dir());
        let was_directory = below(&self.survey.directories, path)
            .chain(below(&self.watches.directories, path))
            .any(|_| true);
        if is_directory || was_directory {
            self.look_below(path);
        }
        if let Some(parent) = path.parent().filter(|_| path.ends_with(IGNORE_FILE))
            && self.survey.has_listed(path)
        {
            self.survey.read_ignore_files(parent);
        }
        let mut texts = self.shared.texts.lock();
        if texts.knows(path) || texts.named.contains(path) {
            self.ready.push(path.to_owned());
        } else if metadata.is_none() {
            texts.drop_name(path);
        } else if self.survey.has_listed(path) {
            drop(texts);
            self.take_in(path.to_owned(), is_directory, true);
        }
    }

    /// Starts afresh below `directory`, which has come, gone or been replaced.
    fn look_below(&mut self, directory: &Path) {
        self.watches.remove_below(directory);
        self.survey.forget(directory);
        for root in self.survey.roots.clone() {
            if root.starts_with(directory) {
                self.survey.plan(root, true);
            }
        }
        let files = self.shared.texts.lock().below(directory);
        for file in files {
            let mut texts = self.shared.texts.lock();
            if texts.named.contains(&file) {
                drop(texts);
                self.review_name(&file);
            } else if texts.knows(&file) {
                self.ready.push(file);
            } else if file.symlink_metadata().is_err() {
                texts.drop_name(&file);
            }
        }
    }
}
