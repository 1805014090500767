//! Wildcards that match characters, made of `globset`'s, which match bytes.
//!
//! A pattern and a name are both folded, and each character beyond ASCII is padded to four
//! bytes. Then `?` can say "one ASCII byte, or four others".

use std::iter;

use globset::{Error, GlobBuilder, GlobSet, GlobSetBuilder};
use unicode_normalization::UnicodeNormalization;

/// One character of a padded name: ASCII but for the slash, or else four other bytes.
const ANY_CHARACTER: &str = "{[\x01-.0-\x7f],[!\x01-\x7f][!\x01-\x7f][!\x01-\x7f][!\x01-\x7f]}";

#[derive(Clone, Copy)]
pub enum Case {
    Minded,
    Ignored,
}

impl Case {
    /// `text`, folded, as it is written and with its accents composed.
    ///
    /// macOS may store `é` as `e` and an accent. The written form counts too, so that an accent
    /// after `.netrc` cannot take the file out of `.netrc*`.
    pub fn spellings(self, text: &str) -> impl Iterator<Item = String> {
        let fold = move |character| self.fold(character);
        let written: String = text.chars().map(fold).collect();
        let composed = (!text.is_ascii()).then(|| text.nfd().map(fold).nfc().collect());
        let composed = composed.filter(|composed| *composed != written);
        iter::once(written).chain(composed)
    }

    /// One character stays one, for the sake of `?`. Going by the capital joins `ς` with `σ`.
    fn fold(self, character: char) -> char {
        fn only(mut characters: impl ExactSizeIterator<Item = char>) -> Option<char> {
            (characters.len() == 1).then(|| characters.next())?
        }
        match self {
            Self::Minded => character,
            Self::Ignored if character.is_ascii() => character.to_ascii_lowercase(),
            Self::Ignored => {
                let capital = only(character.to_uppercase()).unwrap_or(character);
                only(capital.to_lowercase()).unwrap_or(capital)
            }
        }
    }
}

/// Patterns in which only `*`, `?` and `**` are special: brackets and braces occur in real names.
#[derive(Clone)]
pub struct Globs {
    set: GlobSet,
    case: Case,
}

impl Globs {
    /// Matches base names.
    pub fn names(patterns: &[String], case: Case) -> Result<Self, Error> {
        Self::new(patterns, case, |pattern| [component(pattern)])
    }

    /// Matches the paths that `patterns` name, and all that lies below them.
    pub fn trees(patterns: &[String], case: Case) -> Result<Self, Error> {
        Self::new(patterns, case, tree)
    }

    fn new<const N: usize>(
        patterns: &[String],
        case: Case,
        globs: fn(&str) -> [String; N],
    ) -> Result<Self, Error> {
        let mut set = GlobSetBuilder::new();
        for pattern in patterns.iter().flat_map(|it| case.spellings(it)) {
            for glob in globs(&padded(&pattern)) {
                let mut glob = GlobBuilder::new(&glob);
                set.add(
                    glob.literal_separator(true)
                        .backslash_escape(true)
                        .build()?,
                );
            }
        }
        let set = set.build()?;
        Ok(Self { set, case })
    }

    pub fn is_match(&self, name: &str) -> bool {
        let mut spellings = self.case.spellings(name);
        spellings.any(|name| self.set.is_match(padded(&name)))
    }
}

fn padded(text: &str) -> String {
    let mut padded = String::with_capacity(text.len());
    for character in text.chars() {
        padded.push(character);
        if !matches!(character, '\x01'..='\x7f') {
            padded.extend(iter::repeat_n('\0', 4 - character.len_utf8()));
        }
    }
    padded
}

/// Globs for what the path `pattern` names, and for what lies below it.
fn tree(pattern: &str) -> [String; 2] {
    let mut parts: Vec<_> = pattern.split('/').filter(|it| !it.is_empty()).collect();
    while parts.pop_if(|last| *last == "**").is_some() {}
    let glob = |part| match part {
        "**" => "/**".to_owned(),
        part => format!("/{}", component(part)),
    };
    let top: String = parts.into_iter().map(glob).collect();
    [format!("{top}/**"), top]
}

fn component(pattern: &str) -> String {
    let mut glob = String::new();
    for character in pattern.chars() {
        match character {
            '*' if glob.ends_with('*') => {}
            '?' => glob.push_str(ANY_CHARACTER),
            '[' | ']' | '{' | '}' | '\\' => glob.extend(['\\', character]),
            other => glob.push(other),
        }
    }
    glob
}
