//! Whether a shell command starts with a prefix that the user has allowed.
//!
//! Only one simple command has words here. Whatever might make a shell run or open
//! something else has none, and so matches no prefix.

mod offers;
#[cfg(test)]
mod tests;

use std::iter::Peekable;
use std::str::CharIndices;

pub use offers::offers;

/// Lists, pipes, redirections, subshells, substitutions and history expansion.
const OPERATORS: &str = "|&;<>()$`!";
/// Unless quoted, these turn a word into file names or into several words.
const PATTERNS: &str = "*?[]{}~";

#[derive(Debug)]
struct Word {
    /// Without its quotes. A backslash stands before itself and before a quoted pattern character.
    text: String,
    /// The offset in the line just after it.
    end: usize,
}

/// Whether LINE is one simple command whose first words are those of PREFIX.
pub fn starts_with(line: &str, prefix: &str) -> bool {
    let (Some(line), Some(prefix)) = (words(line), words(prefix)) else {
        return false;
    };
    prefix.len() <= line.len() && prefix.iter().zip(&line).all(|(a, b)| a.text == b.text)
}

/// The words of LINE, if it is one simple command that names a program.
fn words(line: &str) -> Option<Vec<Word>> {
    // U+FFFD stands for any byte that is not text.
    if line.contains(|c: char| (c.is_control() && c != '\t') || c == char::REPLACEMENT_CHARACTER) {
        return None;
    }
    let mut characters = line.char_indices().peekable();
    let mut words = Vec::new();
    let mut has_program = false;
    loop {
        while characters.next_if(|&(_, c)| is_blank(c)).is_some() {}
        let Some(&(start, first)) = characters.peek() else {
            return has_program.then_some(words);
        };
        if first == '#' {
            return None;
        }
        let text = word(&mut characters)?;
        let end = characters.peek().map_or(line.len(), |&(offset, _)| offset);
        if !has_program && !is_assignment(&line[start..end]) {
            // In quotes, what looks like an assignment is a program.
            if text.contains('=') {
                return None;
            }
            has_program = true;
        }
        words.push(Word { text, end });
    }
}

fn word(characters: &mut Peekable<CharIndices>) -> Option<String> {
    let mut text = String::new();
    while let Some((_, character)) = characters.next_if(|&(_, c)| !is_blank(c)) {
        match character {
            '\\' => push_quoted(&mut text, characters.next()?.1),
            '\'' | '"' => quotation(character, characters, &mut text)?,
            _ if OPERATORS.contains(character) => return None,
            _ => text.push(character),
        }
    }
    Some(text)
}

fn quotation(quote: char, characters: &mut Peekable<CharIndices>, text: &mut String) -> Option<()> {
    loop {
        let character = characters.next()?.1;
        match (quote, character, characters.peek().map(|&(_, next)| next)) {
            _ if character == quote => return Some(()),
            // Fish takes these for escapes and other shells do not.
            ('\'', '\\', Some('\'' | '\\')) => return None,
            ('"', '$' | '`' | '!', _) => return None,
            ('"', '\\', Some('"' | '\\')) => push_quoted(text, characters.next()?.1),
            _ => push_quoted(text, character),
        }
    }
}

fn push_quoted(text: &mut String, character: char) {
    if character == '\\' || PATTERNS.contains(character) {
        text.push('\\');
    }
    text.push(character);
}

fn is_blank(character: char) -> bool {
    matches!(character, ' ' | '\t')
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| {
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}
