//! Secrets that are known by where they are kept, and so are found in any copy.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use aho_corasick::AhoCorasick;
use once_cell::sync::{Lazy, OnceCell};
use parking_lot::RwLock;

use super::Secret;
use super::clues::{Clue, Reach};

/// The most clues that are kept of one source.
const MAX_CLUES: usize = 5_000;
/// The most sources that are kept.
const MAX_SOURCES: usize = 1_000;
/// The most copied words that are kept.
const MAX_COPIED: usize = 200;
/// A shorter clue counts only as a whole word.
const WHOLE_WORD_BELOW: usize = 16;

static KNOWN: Lazy<RwLock<Known>> = Lazy::new(Default::default);

thread_local! {
    /// What was released when the work that this thread is doing was handed to it.
    static RELEASED_THEN: RefCell<Option<BTreeSet<String>>> = const { RefCell::new(None) };
}

#[derive(Default)]
struct Known {
    sources: BTreeMap<String, Source>,
    /// The words that the user has cut or copied.
    copied: Vec<String>,
    /// The sources that the running call has permission for.
    released: BTreeSet<String>,
    /// Counts the changes, so that callers can keep what they have found.
    generation: u64,
    /// Built when it is first needed after a change.
    index: OnceCell<Index>,
}

#[derive(Default)]
struct Source {
    clues: BTreeSet<Clue>,
    learned: u64,
}

struct Index {
    automaton: AhoCorasick,
    /// Each pattern of the automaton, with the sources that have it.
    clues: Vec<(Clue, Vec<String>)>,
}

/// Adds `clues` to what is known of `source`.
///
/// Earlier values are kept, for a copy outlives its original. Earlier lines are
/// replaced by new ones, or every stage of a sentence being typed would stay.
pub fn learn(source: &str, clues: Vec<Clue>) {
    let mut clues: BTreeSet<Clue> = clues.into_iter().take(MAX_CLUES).collect();
    let mut known = KNOWN.write();
    if let Some(before) = known.sources.get(source) {
        let has_lines = clues.iter().any(|clue| clue.reach == Reach::Line);
        let kept = before.clues.iter();
        let kept = kept.filter(|clue| match clue.reach {
            Reach::Line => !has_lines,
            Reach::WholeLine => false,
            Reach::Anywhere | Reach::OnceCopied => true,
        });
        for clue in kept {
            if clues.len() < MAX_CLUES {
                clues.insert(clue.clone());
            }
        }
        if clues == before.clues {
            return;
        }
    } else if clues.is_empty() {
        return;
    }
    let learned = known.changed();
    known
        .sources
        .insert(source.into(), Source { clues, learned });
    if known.sources.len() > MAX_SOURCES {
        let oldest = known.sources.values().map(|source| source.learned).min();
        known
            .sources
            .retain(|_, source| Some(source.learned) != oldest);
    }
}

/// Notes that the user has cut or copied `word`, which may be a plain password.
pub fn note_copied(word: &str) {
    let mut known = KNOWN.write();
    if known.copied.iter().any(|copied| copied == word) {
        return;
    }
    known.copied.insert(0, word.into());
    known.copied.truncate(MAX_COPIED);
    let mut clues = known.sources.values().flat_map(|source| &source.clues);
    if clues.any(|clue| clue.reach == Reach::OnceCopied && clue.text == word) {
        known.changed();
    }
}

/// Lets the secrets of `sources`, and of no others, pass.
pub fn release(sources: BTreeSet<String>) {
    let mut known = KNOWN.write();
    known.released = sources;
    known.generation += 1;
}

/// Makes `work` redact by what is released now, since it may run during another client's call.
pub fn as_released_now<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let released = KNOWN.read().released.clone();
    move || {
        let outer = RELEASED_THEN.replace(Some(released));
        let result = work();
        RELEASED_THEN.set(outer);
        result
    }
}

/// Forgets every source, as when the policy has changed.
pub fn forget() {
    let mut known = KNOWN.write();
    known.sources.clear();
    known.changed();
}

/// A number that differs whenever redaction may give another result.
pub fn generation() -> u64 {
    KNOWN.read().generation
}

/// Notes that redaction has changed for a reason of its own.
pub(super) fn note_change() {
    KNOWN.write().generation += 1;
}

/// The known secrets of this `kind` that `text` holds, released or not.
pub fn of_kind(text: &str, kind: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    KNOWN.read().search(text, |place, clue, _| {
        if clue.kind == kind && clue.reach != Reach::WholeLine {
            found.insert(text[place].to_owned());
        }
    });
    found
}

/// Finds the known secrets, and those that are released too if `even_released`.
pub(super) fn find(text: &str, even_released: bool, secrets: &mut Vec<Secret>) {
    let known = KNOWN.read();
    let then = RELEASED_THEN.with_borrow(Clone::clone);
    let released = then.as_ref().unwrap_or(&known.released);
    let (mut found, mut passing) = (Vec::new(), BTreeSet::new());
    known.search(text, |place, clue, sources| {
        if !even_released && sources.iter().any(|source| released.contains(source)) {
            passing.insert(place.end);
        } else {
            let kind = clue.kind;
            found.push(Secret { place, kind });
        }
    });
    // Another file may have the same value under another name.
    found.retain(|secret| !passing.contains(&secret.place.end));
    secrets.append(&mut found);
}

impl Known {
    fn changed(&mut self) -> u64 {
        self.index = OnceCell::new();
        self.generation += 1;
        self.generation
    }

    fn search(&self, text: &str, mut found: impl FnMut(Range<usize>, &Clue, &[String])) {
        if self.sources.is_empty() {
            return;
        }
        let index = self.index.get_or_init(|| self.build_index());
        for hit in index.automaton.find_overlapping_iter(text) {
            let (clue, sources) = &index.clues[hit.pattern()];
            let counts = match clue.reach {
                Reach::WholeLine => is_whole_line(text, hit.range()),
                _ if clue.kind == "private-key" => true,
                _ => {
                    clue.text.len() - clue.lead >= WHOLE_WORD_BELOW
                        || is_whole_word(text, hit.range())
                }
            };
            if counts {
                found(hit.start() + clue.lead..hit.end(), clue, sources);
            }
        }
    }

    fn build_index(&self) -> Index {
        let mut clues: BTreeMap<Clue, Vec<String>> = BTreeMap::new();
        for (name, source) in &self.sources {
            for clue in &source.clues {
                if clue.reach != Reach::OnceCopied || self.copied.contains(&clue.text) {
                    clues.entry(clue.clone()).or_default().push(name.clone());
                }
            }
        }
        Index {
            automaton: AhoCorasick::new(clues.keys().map(|clue| &clue.text))
                .expect("the limits keep the automaton small"),
            clues: clues.into_iter().collect(),
        }
    }
}

fn is_whole_word(text: &str, place: Range<usize>) -> bool {
    let (before, after) = (&text[..place.start], &text[place.end..]);
    let joins = |character: char| character.is_ascii_alphanumeric();
    let escaped = ["\\n", "\\t", "\\r"]
        .iter()
        .any(|end| before.ends_with(end));
    (escaped || !before.ends_with(joins)) && !after.starts_with(joins)
}

/// Whether only indentation, a diff's sign or a line's number shares the line of `place`.
fn is_whole_line(text: &str, place: Range<usize>) -> bool {
    let before = text[..place.start].trim_end_matches([' ', '\t']);
    let before = before.trim_end_matches(|lead: char| lead.is_ascii_digit() || "+-".contains(lead));
    let after = text[place.end..].trim_start_matches([' ', '\t', '\r']);
    (before.is_empty() || before.ends_with('\n')) && (after.is_empty() || after.starts_with('\n'))
}
