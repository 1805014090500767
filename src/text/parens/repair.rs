//! Inferring closing parentheses from indentation.
//!
//! A line belongs to every open form that starts left of it. So the closers between two lines are
//! made to end just the forms that do not. Closers within a line are trusted while a form is open.

use std::ops::Range;

use super::balance::first_fault;
use super::lexer::{Kind, Token};

pub struct Edit {
    pub range: Range<usize>,
    pub replacement: Option<char>,
}

/// The edits that balance each top-level form, in order. None if the text is cut short.
pub fn edits(tokens: &[Token]) -> Vec<Edit> {
    let mut repair = Repair::default();
    if !matches!(
        tokens.last().map(|last| last.kind),
        Some(Kind::Unfinished(_))
    ) {
        let forms = tokens.chunk_by(|_, next| !starts_top_level_form(next));
        forms
            .filter(|form| first_fault(form).is_some())
            .for_each(|form| repair.form(form));
    }
    repair.edits
}

fn starts_top_level_form(token: &Token) -> bool {
    token.indent == 0 && matches!(token.kind, Kind::Open { .. })
}

fn is_closer(token: &Token) -> bool {
    matches!(token.kind, Kind::Close(_))
}

#[derive(Default)]
struct Repair {
    /// The indentation and the closer of each open form, innermost last.
    open: Vec<(usize, char)>,
    edits: Vec<Edit>,
}

impl Repair {
    fn form(&mut self, tokens: &[Token]) {
        let mut end = 0;
        let mut closers_from = 0;
        for (index, token) in tokens.iter().enumerate() {
            if is_closer(token) {
                continue;
            }
            let closers = &tokens[closers_from..index];
            self.close(self.due_before(token, closers), closers, end, token.start);
            if let Kind::Open { closer } = token.kind {
                self.open.push((token.indent, closer));
            }
            (end, closers_from) = (token.end, index + 1);
        }
        self.close(self.open.len(), &tokens[closers_from..], end, usize::MAX);
    }

    /// How many forms end between the previous token and `next`, where `closers` stand now.
    fn due_before(&self, next: &Token, closers: &[Token]) -> usize {
        if next.starts_line {
            let inner_first = self.open.iter().rev();
            inner_first
                .take_while(|(indent, _)| *indent >= next.indent)
                .count()
        } else {
            closers.len().min(self.open.len())
        }
    }

    /// Turns `closers`, which lie between the offsets `after` and `before`, into the `due` ones.
    fn close(&mut self, due: usize, closers: &[Token], mut after: usize, before: usize) {
        let due = self.open.split_off(self.open.len() - due);
        let mut found = closers.iter();
        for &(_, closer) in due.iter().rev() {
            match found.next() {
                Some(token) => {
                    after = token.end;
                    if token.kind != Kind::Close(closer) {
                        self.edit(token.start..token.end, Some(closer));
                    }
                }
                None => self.edit(after..after, Some(closer)),
            }
        }
        for surplus in found {
            // A space keeps the next token from running into the previous one.
            let replacement = (surplus.end == before).then_some(' ');
            self.edit(surplus.start..surplus.end, replacement);
        }
    }

    fn edit(&mut self, range: Range<usize>, replacement: Option<char>) {
        self.edits.push(Edit { range, replacement });
    }
}
