//! The three-way merge of two texts that were made from one.
//!
//! `similar` merges as git does, for which changes conflict as soon as they touch. Somebody who
//! types on the line below an agent's edit expects both, so each conflict gets a closer look.

#[cfg(test)]
mod tests;

use std::array;
use std::collections::HashSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{MergeResolution, TextMerge};

use super::diff::{Change, CharCounter, Pieces, SEARCH_TIME, compare, refine};

/// Up to this many lines, the worst merge takes a fraction of a second.
const LONG_LINES: usize = 30_000;
/// After this long, the search through longer texts stops.
const LONG_SEARCH_TIME: Duration = Duration::from_secs(1);

/// The base, our text and theirs.
type Texts<'a> = [&'a str; 3];
/// A range in each of the three texts.
pub type Region = [Range<usize>; 3];

/// The unit that only one side may change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grain {
    Lines,
    Words,
}

/// What it takes to give our text their changes. Both lists ascend, and count characters.
pub struct Merge {
    /// From our text to theirs, outside the conflicts.
    pub replacements: Vec<Change>,
    pub conflicts: Vec<Region>,
}

impl Merge {
    pub fn new(texts: Texts, grain: Grain) -> Self {
        let (taken, conflicts) = merge_in_time(texts).unwrap_or_else(|| merge_lines(texts, grain));
        let [_, ours, theirs] = texts;
        let deadline = Instant::now() + SEARCH_TIME;
        let [mut old, mut new] = [ours, theirs].map(CharCounter::new);
        let mut counters = texts.map(CharCounter::new);
        Self {
            replacements: taken
                .into_iter()
                .flat_map(|whole| refine(ours, theirs, whole, deadline))
                .map(|bytes| Change {
                    old: old.range(bytes.old),
                    new: new.range(bytes.new),
                })
                .collect(),
            conflicts: conflicts
                .iter()
                .map(|bytes| array::from_fn(|i| counters[i].range(bytes[i].clone())))
                .collect(),
        }
    }
}

/// Their changes and the conflicts, in bytes.
type Outcome = (Vec<Change>, Vec<Region>);

fn merge_lines(texts: Texts, grain: Grain) -> Outcome {
    let [base, ours, theirs] = texts;
    let lines = TextMerge::from_lines(base, ours, theirs);
    let starts = [
        line_starts(|index| lines.base_line(index)),
        line_starts(|index| lines.ours_line(index)),
        line_starts(|index| lines.theirs_line(index)),
    ];
    let deadline = Instant::now() + SEARCH_TIME;
    let (mut taken, mut conflicts) = (Vec::new(), Vec::new());
    for part in lines.regions() {
        let at = [part.base_range(), part.ours_range(), part.theirs_range()];
        let region: Region = array::from_fn(|i| starts[i][at[i].start]..starts[i][at[i].end]);
        match part.resolution() {
            MergeResolution::Theirs => {
                let [_, old, new] = region;
                taken.push(Change { old, new });
            }
            MergeResolution::Conflict => match untangle(texts, &region, grain, deadline) {
                Some(changes) => taken.extend(changes),
                None => conflicts.push(region),
            },
            _ => {}
        }
    }
    (taken, conflicts)
}

/// `TextMerge` takes no deadline, and needs seconds for a long text that has been shuffled.
/// So long texts get a search with one first, and if that runs out they conflict as a whole.
fn merge_in_time(texts: Texts) -> Option<Outcome> {
    let lines = |text: &str| memchr::memchr_iter(b'\n', text.as_bytes()).count();
    if texts.iter().all(|text| lines(text) <= LONG_LINES) {
        return None;
    }
    let (whole, deadline) = (
        texts.map(|text| 0..text.len()),
        Instant::now() + LONG_SEARCH_TIME,
    );
    match untangle(texts, &whole, Grain::Lines, deadline) {
        Some(taken) => Some((taken, Vec::new())),
        None => (Instant::now() > deadline).then(|| (Vec::new(), vec![whole])),
    }
}

/// The byte at which each line starts, and the end of the last.
fn line_starts<'a>(line: impl Fn(usize) -> Option<&'a str>) -> Vec<usize> {
    let mut starts = vec![0];
    let mut end = 0;
    while let Some(text) = line(starts.len() - 1) {
        end += text.len();
        starts.push(end);
    }
    starts
}

/// Their changes in `region`, as bytes to replace in our text, if they only lie next to ours.
fn untangle(texts: Texts, region: &Region, grain: Grain, deadline: Instant) -> Option<Vec<Change>> {
    let region = without_agreed_lines(texts, region);
    let attempt = |grain| {
        let cut = match grain {
            Grain::Lines => Pieces::lines,
            Grain::Words => Pieces::words,
        };
        let [base, ours, theirs] = array::from_fn(|i| cut(texts[i], region[i].clone()));
        let [our_changes, their_changes] = [ours, theirs].map(|side| {
            let changes = compare(&base, &side, deadline);
            let in_bytes = changes.iter().map(|change| change.in_bytes(&base, &side));
            in_bytes.collect::<Vec<_>>()
        });
        if grain == Grain::Lines && add_the_same_line(texts, &our_changes, &their_changes) {
            return None;
        }
        interleave(texts, &region, &our_changes, &their_changes, grain)
    };
    attempt(Grain::Lines).or_else(|| (grain == Grain::Words).then(|| attempt(grain))?)
}

/// Leaves out the lines that both sides start or end with, as when an agent has copied the draft.
fn without_agreed_lines(texts: Texts, region: &Region) -> Region {
    let mut region = region.clone();
    for at_start in [true, false] {
        loop {
            let [base, ours, theirs] = array::from_fn(|i| {
                let mut lines = texts[i][region[i].clone()].split_inclusive('\n');
                if at_start {
                    lines.next()
                } else {
                    lines.next_back()
                }
            });
            let Some(line) = ours.filter(|_| ours == theirs) else {
                break;
            };
            for range in &mut region[usize::from(base != ours)..] {
                if at_start {
                    range.start += line.len();
                } else {
                    range.end -= line.len();
                }
            }
        }
    }
    region
}

/// Whether taking both sides' changes would put in twice what may be meant once.
fn add_the_same_line([_, ours, theirs]: Texts, our: &[Change], their: &[Change]) -> bool {
    fn added<'a>(text: &'a str, changes: &[Change]) -> HashSet<&'a str> {
        changes
            .iter()
            .flat_map(|change| text[change.new.clone()].lines())
            .filter(|line| line.contains(char::is_alphanumeric))
            .collect()
    }
    !added(ours, our).is_disjoint(&added(theirs, their))
}

/// Moves their changes from the base to our text, unless one clashes with one of ours.
fn interleave(
    [_, ours, theirs]: Texts,
    region: &Region,
    our_changes: &[Change],
    their_changes: &[Change],
    grain: Grain,
) -> Option<Vec<Change>> {
    let precedes = |first: &Change, text: &str, second: &Change| {
        let added = &text[first.new.clone()];
        let may_touch = grain == Grain::Lines
            // Nothing says which of two insertions in one place comes first.
            && !(first.old.is_empty() && second.old.is_empty())
            && (added.is_empty() || added.ends_with('\n'));
        first.old.end < second.old.start || (first.old.end == second.old.start && may_touch)
    };
    let mut our_changes = our_changes.iter().peekable();
    let (mut in_base, mut in_ours) = (region[0].start, region[1].start);
    let mut moved = Vec::new();
    for their in their_changes {
        while let Some(our) = our_changes.next_if(|our| precedes(our, ours, their)) {
            (in_base, in_ours) = (our.old.end, our.new.end);
        }
        if our_changes
            .peek()
            .is_some_and(|our| !precedes(their, theirs, our))
        {
            return None;
        }
        let start = in_ours + (their.old.start - in_base);
        moved.push(Change {
            old: start..start + their.old.len(),
            new: their.new.clone(),
        });
    }
    Some(moved)
}
