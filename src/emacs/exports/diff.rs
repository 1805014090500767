//! Differences between texts.

use emacs::{Env, IntoLisp, Result, Value, defun};

use crate::emacs::convert::text;
use crate::text::diff::{Change, Comparison};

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

/// The list is flat because every Lisp object made here costs several module calls.
fn offsets(env: &Env, changes: Vec<Change>) -> Result<Value<'_>> {
    let offsets = changes
        .into_iter()
        .flat_map(|change| {
            [
                change.old.start,
                change.old.end,
                change.new.start,
                change.new.end,
            ]
        })
        .map(|offset| offset.into_lisp(env))
        .collect::<Result<Vec<_>>>()?;
    env.list(&offsets)
}
