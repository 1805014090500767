//! From the system's many signs of one write to the moment at which it is complete.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use notify::EventKind;
use notify::event::{AccessKind, AccessMode, ModifyKind};

/// Only Linux says when a writer closes its file.
const HEARS_OF_CLOSING: bool = cfg!(target_os = "linux");
/// The silence after which a write counts as complete.
const QUIET: Duration = Duration::from_millis(if HEARS_OF_CLOSING { 10 } else { 40 });
/// Complete writes that follow each other without a pause are still shown this often.
const MAX_BURST: Duration = Duration::from_millis(60);
/// Git removes a file before it writes the next version.
const QUIET_AFTER_REMOVAL: Duration = Duration::from_millis(100);
/// A writer that keeps its file open, as for a log, is not waited for any longer.
const MAX_WRITE_TIME: Duration = Duration::from_secs(2);
/// Beyond this many unfinished writes, everything is looked at again instead.
const MAX_PENDING: usize = 50_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Sign {
    Writing,
    Written,
    Removed,
}

impl Sign {
    pub fn of(kind: EventKind) -> Option<Self> {
        match kind {
            EventKind::Access(AccessKind::Close(AccessMode::Write)) => Some(Self::Written),
            EventKind::Access(_) => None,
            EventKind::Modify(ModifyKind::Metadata(_)) if HEARS_OF_CLOSING => None,
            EventKind::Modify(ModifyKind::Data(_)) if HEARS_OF_CLOSING => Some(Self::Writing),
            EventKind::Remove(_) => Some(Self::Removed),
            _ => Some(Self::Written),
        }
    }
}

struct Write {
    began: Instant,
    due: Instant,
    is_open: bool,
}

#[derive(Default)]
pub struct Writes {
    pending: HashMap<PathBuf, Write>,
    /// Whether signs have been lost.
    pub overflowed: bool,
}

impl Writes {
    /// Returns when the write to `path` will count as complete, if nothing more is heard.
    pub fn note(&mut self, path: PathBuf, sign: Sign, now: Instant) -> Instant {
        if self.pending.len() >= MAX_PENDING {
            self.overflowed = true;
            return now;
        }
        let began = self.pending.get(&path).map_or(now, |write| write.began);
        let due = match sign {
            Sign::Writing => began + MAX_WRITE_TIME,
            Sign::Written => (now + QUIET).min(began + MAX_BURST),
            Sign::Removed => now + QUIET_AFTER_REMOVAL,
        };
        let is_open = sign == Sign::Writing;
        let write = Write {
            began,
            due,
            is_open,
        };
        self.pending.insert(path, write);
        due
    }

    /// Has `path` come up after `delay`, unless a write to it is under way and brings it up.
    pub fn remind(&mut self, path: PathBuf, delay: Duration, now: Instant) {
        self.pending.entry(path).or_insert(Write {
            began: now + delay,
            due: now + delay,
            is_open: false,
        });
    }

    pub fn is_open(&self, path: &Path) -> bool {
        self.pending.get(path).is_some_and(|write| write.is_open)
    }

    pub fn take_due(&mut self, now: Instant) -> Vec<PathBuf> {
        let due = self.pending.extract_if(|_, write| write.due <= now);
        due.map(|(path, _)| path).collect()
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.pending.values().map(|write| write.due).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_in_pieces_comes_up_once_when_it_is_closed() {
        let (mut writes, start) = (Writes::default(), Instant::now());
        let at = |milliseconds| start + Duration::from_millis(milliseconds);
        for piece in [0, 500, 1000] {
            writes.note("/a".into(), Sign::Writing, at(piece));
            assert!(writes.take_due(at(piece + 499)).is_empty());
        }
        writes.note("/a".into(), Sign::Written, at(1500));
        assert_eq!(writes.take_due(at(1500) + QUIET), [PathBuf::from("/a")]);
        assert_eq!(writes.next_due(), None);
    }

    #[test]
    fn a_writer_that_never_rests_does_not_hold_its_file_back() {
        for (sign, limit) in [(Sign::Writing, MAX_WRITE_TIME), (Sign::Written, MAX_BURST)] {
            let (mut writes, start) = (Writes::default(), Instant::now());
            for tick in 0..=limit.as_millis() as u64 {
                writes.note("/a".into(), sign, start + Duration::from_millis(tick));
            }
            assert_eq!(writes.take_due(start + limit).len(), 1);
        }
    }

    #[test]
    fn a_flood_is_not_kept() {
        let (mut writes, now) = (Writes::default(), Instant::now());
        for number in 0..=MAX_PENDING {
            writes.note(number.to_string().into(), Sign::Written, now);
        }
        assert!(writes.overflowed);
        assert_eq!(writes.pending.len(), MAX_PENDING);
    }
}
