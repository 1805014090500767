//! Differences between texts.

use emacs::{Env, IntoLisp, Result, Value, defun};

use crate::emacs::convert::text;
use crate::text::diff::{Change, Comparison};
use crate::text::merge::{Grain, Merge};

/// Return the unified diff from the text OLD to the text NEW, headed by LABEL.
/// It is empty when they are equal.
#[defun]
fn diff(old: Value, new: Value, label: Value) -> Result<String> {
    Ok(Comparison::new(&text(old)?, &text(new)?).unified(&text(label)?, 1))
}

/// Return the small replacements that turn the text OLD into the text NEW.
/// The value is a flat list with OLD-START, OLD-END, NEW-START and NEW-END for
/// each, in characters from 0, ascending.
#[defun]
fn replacements(env: &Env, old: String, new: String) -> Result<Value<'_>> {
    offsets(env, Comparison::new(&old, &new).replacements())
}

/// Return (DIFF . REPLACEMENTS) for the texts OLD and NEW.
/// Both start at line FIRST-LINE of what LABEL names.
/// With BY-HUNK, there is one replacement for each hunk of DIFF.
#[defun]
fn compare<'e>(
    env: &'e Env,
    old: String,
    new: String,
    label: String,
    first_line: usize,
    by_hunk: Value,
) -> Result<Value<'e>> {
    let comparison = Comparison::new(&old, &new);
    let changes = if by_hunk.is_not_nil() {
        comparison.hunks()
    } else {
        comparison.replacements()
    };
    env.cons(
        comparison.unified(&label, first_line),
        offsets(env, changes)?,
    )
}

/// Return (REPLACEMENTS . CONFLICTS) for merging OURS and THEIRS, both made from BASE.
/// REPLACEMENTS bring text of THEIRS into OURS, as for `mcp-server-native-replacements'.
/// CONFLICTS has, for each, its start and end in BASE, in OURS and in THEIRS.
/// With BY-WORD, changes to different words of one line do not conflict.
#[defun]
fn merge<'e>(
    env: &'e Env,
    base: String,
    ours: String,
    theirs: String,
    by_word: Value,
) -> Result<Value<'e>> {
    let grain = if by_word.is_not_nil() {
        Grain::Words
    } else {
        Grain::Lines
    };
    let merge = Merge::new([&base, &ours, &theirs], grain);
    let conflicts = merge
        .conflicts
        .into_iter()
        .map(|ranges| numbers(env, ranges.into_iter().flat_map(|at| [at.start, at.end])))
        .collect::<Result<Vec<_>>>()?;
    env.cons(offsets(env, merge.replacements)?, env.list(&conflicts)?)
}

/// The list is flat because every Lisp object made here costs several module calls.
fn offsets(env: &Env, changes: Vec<Change>) -> Result<Value<'_>> {
    let ranges = changes
        .into_iter()
        .flat_map(|change| [change.old, change.new]);
    numbers(env, ranges.flat_map(|at| [at.start, at.end]))
}

fn numbers(env: &Env, numbers: impl Iterator<Item = usize>) -> Result<Value<'_>> {
    let numbers = numbers
        .map(|number| number.into_lisp(env))
        .collect::<Result<Vec<_>>>()?;
    env.list(&numbers)
}
