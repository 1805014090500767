//! What the finders of secrets share.

use std::ops::Range;

use regex::Regex;

/// Where a credential is, and the word for it in the marker.
pub struct Secret {
    pub place: Range<usize>,
    pub kind: &'static str,
}

pub fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("built-in patterns are valid")
}
