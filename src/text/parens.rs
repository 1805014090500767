//! Balance and repair of the parentheses in Emacs Lisp.
//!
//! Both work on tokens, so a parenthesis in a string, a comment, a character literal or an
//! escaped symbol name does not count. Time is linear, and nothing recurses.

mod balance;
mod lexer;
mod repair;

use balance::first_fault;
use lexer::tokens;

/// Where and why a text does not balance. Lines count from 1, columns from 0 in characters.
#[derive(Debug, PartialEq, Eq)]
pub struct Fault {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

/// The first fault in `text`, if it has one.
pub fn check(text: &str) -> Option<Fault> {
    let tokens = tokens(text);
    let (token, mut message) = first_fault(&tokens)?;
    if let Some(edit) = repair::edits(&tokens).first() {
        let (line, _) = position(text, edit.range.start);
        message += &format!("; by the indentation, the mistake is on line {line}");
    }
    let (line, column) = position(text, token.start);
    Some(Fault {
        line,
        column,
        message,
    })
}

/// `text` with the closing parentheses that its indentation implies.
///
/// Only top-level forms that do not balance change. A text that ends inside a string stays as it
/// is, since nothing tells where the string should end.
pub fn repair(text: &str) -> String {
    let tokens = tokens(text);
    if first_fault(&tokens).is_none() {
        return text.to_owned();
    }
    let mut repaired = String::with_capacity(text.len());
    let mut copied = 0;
    for edit in repair::edits(&tokens) {
        repaired += &text[copied..edit.range.start];
        repaired.extend(edit.replacement);
        copied = edit.range.end;
    }
    repaired + &text[copied..]
}

fn position(text: &str, offset: usize) -> (usize, usize) {
    let before = &text[..offset];
    let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
    let line = before.matches('\n').count() + 1;
    (line, before[line_start..].chars().count())
}

#[cfg(test)]
mod tests;
