//! Differences between two texts: as replacements to apply, and as a unified diff.

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::convert::Infallible;
use std::fmt::Write;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::algorithms::{DiffHook, myers};

/// Unchanged lines shown on each side of a change.
const CONTEXT_LINES: usize = 3;
/// After this long the search stops, and what is left counts as replaced.
pub(super) const SEARCH_TIME: Duration = Duration::from_millis(250);
/// Changed lines of more bytes than this are not compared word by word.
/// They are replaced whole, since the comparison's time grows faster than the text.
const MAX_REFINED_BYTES: usize = 16 * 1024;

/// The `old` range of one sequence gives way to the `new` range of another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

impl Change {
    /// The same change, counted in bytes instead of the pieces of `old` and `new`.
    pub(super) fn in_bytes(&self, old: &Pieces, new: &Pieces) -> Self {
        Self {
            old: old.bytes(&self.old),
            new: new.bytes(&self.new),
        }
    }
}

/// Two texts, compared line by line.
pub struct Comparison<'a> {
    old: Pieces<'a>,
    new: Pieces<'a>,
    changes: Vec<Change>,
    deadline: Instant,
}

impl<'a> Comparison<'a> {
    pub fn new(old: &'a str, new: &'a str) -> Self {
        let (old, new) = (
            Pieces::lines(old, 0..old.len()),
            Pieces::lines(new, 0..new.len()),
        );
        let deadline = Instant::now() + SEARCH_TIME;
        let changes = compare(&old, &new, deadline);
        Self {
            old,
            new,
            changes,
            deadline,
        }
    }

    /// The replacements that turn the old text into the new, ascending, counted in characters.
    pub fn replacements(&self) -> Vec<Change> {
        self.in_characters(self.changes.iter().flat_map(|lines| {
            let whole = lines.in_bytes(&self.old, &self.new);
            refine(self.old.text, self.new.text, whole, self.deadline)
        }))
    }

    /// One replacement for each hunk of the unified diff, counted in characters.
    pub fn hunks(&self) -> Vec<Change> {
        self.in_characters(self.changes_by_hunk().map(|hunk| {
            let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
            Change {
                old: self.old.bytes(&(first.old.start..last.old.end)),
                new: self.new.bytes(&(first.new.start..last.new.end)),
            }
        }))
    }

    fn in_characters(&self, changes: impl Iterator<Item = Change>) -> Vec<Change> {
        let (mut old, mut new) = (
            CharCounter::new(self.old.text),
            CharCounter::new(self.new.text),
        );
        changes
            .map(|bytes| Change {
                old: old.range(bytes.old),
                new: new.range(bytes.new),
            })
            .collect()
    }

    /// The unified diff, empty for equal texts. Both texts start at line `first_line` of `label`.
    pub fn unified(&self, label: &str, first_line: usize) -> String {
        if self.changes.is_empty() {
            return String::new();
        }
        let label = label.replace(char::is_control, "?");
        let mut out = format!("--- {label}\n+++ {label}\n");
        for hunk in self.changes_by_hunk() {
            self.write_hunk(&mut out, hunk, first_line);
        }
        out
    }

    fn changes_by_hunk(&self) -> impl Iterator<Item = &[Change]> {
        self.changes
            .chunk_by(|a, b| b.old.start - a.old.end <= 2 * CONTEXT_LINES)
    }

    fn write_hunk(&self, out: &mut String, hunk: &[Change], first_line: usize) {
        let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
        let before = first.old.start.min(CONTEXT_LINES);
        let after = (self.old.len() - last.old.end).min(CONTEXT_LINES);
        let old = first.old.start - before..last.old.end + after;
        let new = first.new.start - before..last.new.end + after;
        // An empty range is named after the line before it.
        let start = |lines: &Range<usize>| first_line + lines.start - usize::from(lines.is_empty());
        let _ = writeln!(
            out,
            "@@ -{},{} +{},{} @@",
            start(&old),
            old.len(),
            start(&new),
            new.len()
        );
        let mut shown = old.start;
        for change in hunk {
            self.old.write_lines(out, ' ', shown..change.old.start);
            self.old.write_lines(out, '-', change.old.clone());
            self.new.write_lines(out, '+', change.new.clone());
            shown = change.old.end;
        }
        self.old.write_lines(out, ' ', shown..old.end);
    }
}

/// Narrows changed lines to the bytes that differ, so that markers in the rest stay put.
pub(super) fn refine(
    old_text: &str,
    new_text: &str,
    whole: Change,
    deadline: Instant,
) -> Vec<Change> {
    let whole = trim(old_text, new_text, whole);
    let size = whole.old.len() + whole.new.len();
    if whole.old.is_empty() || whole.new.is_empty() || size > MAX_REFINED_BYTES {
        return vec![whole];
    }
    let old = Pieces::words(old_text, whole.old.clone());
    let new = Pieces::words(new_text, whole.new.clone());
    let parts: Vec<Change> = compare(&old, &new, deadline)
        .iter()
        .map(|words| words.in_bytes(&old, &new))
        .collect();
    // Unrelated texts share only spaces and stray words, which are not worth an edit each.
    let removed: usize = parts.iter().map(|part| part.old.len()).sum();
    if removed * 4 > whole.old.len() * 3 {
        vec![whole]
    } else {
        parts
    }
}

/// A text cut at byte offsets: piece `i` is `bounds[i]..bounds[i + 1]`.
pub(super) struct Pieces<'a> {
    text: &'a str,
    bounds: Vec<usize>,
}

impl<'a> Pieces<'a> {
    /// Only a line feed ends a line, as in an Emacs buffer.
    pub(super) fn lines(text: &'a str, range: Range<usize>) -> Self {
        let ends = memchr::memchr_iter(b'\n', &text.as_bytes()[range.clone()]);
        let mut bounds = vec![range.start];
        bounds.extend(ends.map(|at| range.start + at + 1));
        if bounds.last() != Some(&range.end) {
            bounds.push(range.end);
        }
        Self { text, bounds }
    }

    /// Runs of ASCII letters and digits, and every other character by itself.
    pub(super) fn words(text: &'a str, range: Range<usize>) -> Self {
        let mut bounds = Vec::new();
        let mut in_word = false;
        for (at, character) in text[range.clone()].char_indices() {
            let is_word = character.is_ascii_alphanumeric();
            if !(in_word && is_word) {
                bounds.push(range.start + at);
            }
            in_word = is_word;
        }
        bounds.push(range.end);
        Self { text, bounds }
    }

    pub(super) fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub(super) fn get(&self, index: usize) -> &'a str {
        &self.text[self.bounds[index]..self.bounds[index + 1]]
    }

    pub(super) fn bytes(&self, pieces: &Range<usize>) -> Range<usize> {
        self.bounds[pieces.start]..self.bounds[pieces.end]
    }

    fn write_lines(&self, out: &mut String, sign: char, lines: Range<usize>) {
        for line in lines.map(|index| self.get(index)) {
            out.push(sign);
            out.push_str(line);
            if !line.ends_with('\n') {
                out.push_str("\n\\ No newline at end of file\n");
            }
        }
    }
}

/// The changes between two sequences of pieces, ascending.
pub(super) fn compare(old: &Pieces, new: &Pieces, deadline: Instant) -> Vec<Change> {
    let started = Instant::now();
    let shorter = old.len().min(new.len());
    let head = (0..shorter)
        .take_while(|&i| old.get(i) == new.get(i))
        .count();
    let tail = (1..=shorter - head)
        .take_while(|&i| old.get(old.len() - i) == new.get(new.len() - i))
        .count();
    let (old_end, new_end) = (old.len() - tail, new.len() - tail);
    let [old_shared, new_shared] = shared_pieces(old, head..old_end, new, head..new_end);

    // What came so far takes linear time, and must leave a long text time for an easy search.
    let deadline = deadline + started.elapsed();
    let mut matches = Matches(Vec::new());
    let Ok(()) = myers::diff_deadline_raw(
        &mut matches,
        &old_shared.ids,
        0..old_shared.ids.len(),
        &new_shared.ids,
        0..new_shared.ids.len(),
        Some(deadline),
    );

    let pairs = matches
        .0
        .iter()
        .map(|&(o, n)| (old_shared.indices[o], new_shared.indices[n]));
    let (mut old_next, mut new_next) = (head, head);
    let mut changes: Vec<Change> = Vec::new();
    for (old_index, new_index) in pairs.chain([(old_end, new_end)]) {
        if (old_index, new_index) != (old_next, new_next) {
            let change = Change {
                old: old_next..old_index,
                new: new_next..new_index,
            };
            match changes.last_mut() {
                Some(last) if slides_back_to(last, &change, old, new) => {
                    last.old.end += change.old.len();
                    last.new.end += change.new.len();
                }
                _ => changes.push(change),
            }
        }
        (old_next, new_next) = (old_index + 1, new_index + 1);
    }
    changes
}

/// Whether `change` only adds or only drops pieces, and could as well do so right after `last`.
/// Joining the two leaves the text between them next to the text that follows.
fn slides_back_to(last: &Change, change: &Change, old: &Pieces, new: &Pieces) -> bool {
    let (pieces, range) = match (change.old.is_empty(), change.new.is_empty()) {
        (true, _) => (new, &change.new),
        (_, true) => (old, &change.old),
        _ => return false,
    };
    (1..=change.old.start - last.old.end)
        .all(|back| pieces.get(range.start - back) == pieces.get(range.end - back))
}

/// The pieces of one side that the other side has too. Equal pieces have equal ids.
#[derive(Default)]
struct Shared {
    indices: Vec<usize>,
    ids: Vec<usize>,
}

/// Leaves out the pieces that cannot match, which would make a rewrite take quadratic time.
fn shared_pieces(
    old: &Pieces,
    old_range: Range<usize>,
    new: &Pieces,
    new_range: Range<usize>,
) -> [Shared; 2] {
    let mut ids = HashMap::with_capacity(old_range.len());
    let old_ids: Vec<usize> = old_range
        .clone()
        .map(|index| *ids.entry(old.get(index)).or_insert(index))
        .collect();
    let mut is_shared = vec![false; old.len()];
    let [mut old_shared, mut new_shared] = [Shared::default(), Shared::default()];
    for index in new_range {
        if let Some(&id) = ids.get(new.get(index)) {
            is_shared[id] = true;
            new_shared.indices.push(index);
            new_shared.ids.push(id);
        }
    }
    (old_shared.indices, old_shared.ids) = old_range
        .zip(old_ids)
        .filter(|&(_, id)| is_shared[id])
        .unzip();
    [old_shared, new_shared]
}

/// The pairs of old and new indices that the search found equal.
struct Matches(Vec<(usize, usize)>);

impl DiffHook for Matches {
    type Error = Infallible;

    fn equal(&mut self, old: usize, new: usize, length: usize) -> Result<(), Infallible> {
        self.0.extend((old..old + length).zip(new..));
        Ok(())
    }
}

/// Drops the characters that both sides of a change in bytes start and end with.
fn trim(old: &str, new: &str, change: Change) -> Change {
    fn common(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
        a.zip(b)
            .take_while(|(a, b)| a == b)
            .map(|(a, _)| a.len_utf8())
            .sum()
    }
    let (old, new) = (&old[change.old.clone()], &new[change.new.clone()]);
    let head = common(old.chars(), new.chars());
    let tail = common(old[head..].chars().rev(), new[head..].chars().rev());
    Change {
        old: change.old.start + head..change.old.end - tail,
        new: change.new.start + head..change.new.end - tail,
    }
}

/// Turns ascending byte offsets into character offsets in one pass.
pub(super) struct CharCounter<'a> {
    text: &'a str,
    byte: usize,
    chars: usize,
}

impl<'a> CharCounter<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self {
            text,
            byte: 0,
            chars: 0,
        }
    }

    fn advance(&mut self, byte: usize) -> usize {
        self.chars += self.text[self.byte..byte].chars().count();
        self.byte = byte;
        self.chars
    }

    pub(super) fn range(&mut self, bytes: Range<usize>) -> Range<usize> {
        self.advance(bytes.start)..self.advance(bytes.end)
    }
}
