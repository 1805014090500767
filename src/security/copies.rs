//! Which file each line of a program's output was copied from.
//!
//! Three layouts cover grep, ripgrep, xref, occur, diff and Magit: a file's name
//! before each line, a name above numbered lines, and a name above hunks.

use std::ops::Range;

use once_cell::sync::Lazy;
use regex::Regex;

use super::redaction::compile;

static NUMBERED: Lazy<Regex> = Lazy::new(|| compile(r"^(?: *[0-9]+[:-]| +:)"));
static NAMED: Lazy<Regex> = Lazy::new(|| {
    compile(r"^(?:([^:\x00]+)[:\x00][0-9]+[:\x00=-]|([^:\x00]+?)-[0-9]+-|([^:\x00]+)[:\x00])")
});
static HUNK: Lazy<Regex> = Lazy::new(|| compile(r"^@@+ [-+0-9, ]+ @@+ ?"));
/// Lines that stand between a heading and its text, or between two parts of that.
static FILLER: Lazy<Regex> = Lazy::new(|| {
    compile(r"^(?:-+$|\\ |(?:old|new|new file|deleted file) mode |similarity |rename |index )")
});
static HEADING: Lazy<Regex> = Lazy::new(|| {
    compile(
        r#"^(?:(?:---|\+\+\+) "?(?:[abciw]/)?|(?:modified|new file|deleted|renamed|unmerged|File:) +|.* in buffer: )?([^\t"]*)"#,
    )
});
/// The name in `NAME=value`, which helps the reader and is no secret.
static SETTING: Lazy<Regex> = Lazy::new(|| compile(r"^\s*(?:export )?[A-Za-z_][A-Za-z0-9_]*="));

/// A line that stands for a line of a file.
#[derive(Debug, PartialEq)]
pub struct Copy<'a> {
    /// The file's name as the output has it, and its other name if it was renamed.
    pub names: [&'a str; 2],
    /// Where the file's own text is in the output.
    pub place: Range<usize>,
    /// Whether the layout leaves no doubt, even if there is no such file.
    pub certain: bool,
}

/// The lines of `output` that may be copies, in order.
pub fn find(output: &str) -> Vec<Copy<'_>> {
    let mut copies = Vec::new();
    let mut names = ["", ""];
    // Most lines head nothing, so one is taken apart only when text follows it.
    let mut title = None;
    let mut in_hunk = false;
    let mut start = 0;
    for whole in output.split_inclusive('\n') {
        let line = whole.trim_end_matches(['\n', '\r']);
        let rest = &output[start + whole.len()..];
        let mut copy = |names, lead: usize, certain| {
            let place = start + lead..start + line.len();
            copies.extend((!place.is_empty()).then_some(Copy {
                names,
                place,
                certain,
            }));
        };
        let (header, number) = (HUNK.find(line), NUMBERED.find(line));
        if let Some(title) = title.take_if(|_| header.or(number).is_some()).map(heading) {
            names = title.split_once(" -> ").map_or([title; 2], Into::into);
        }
        if line.starts_with("--- ") && rest.starts_with("+++ ") {
            (names, title, in_hunk) = ([heading(line); 2], None, false);
        } else if let Some(header) = header {
            // Git repeats a line of the file after the numbers.
            in_hunk = true;
            copy(names, header.end(), true);
        } else if in_hunk && (line.is_empty() || line.starts_with(['+', '-', ' '])) {
            copy(names, 1, true);
        } else if line.starts_with("+++ ") {
            names[1] = heading(line);
        } else if let Some(number) = number {
            copy(names, number.end(), false);
        } else if !FILLER.is_match(line) {
            (title, in_hunk) = (Some(line), false);
            if let Some((lead, [name])) = NAMED.captures(line).map(|all| all.extract()) {
                // A program's complaint about the file, such as `.env: Permission denied`.
                let complains = lead.len() == name.len() + 1 && line[lead.len()..].starts_with(' ');
                if !complains {
                    copy([name; 2], lead.len(), false);
                }
            }
        }
        start += whole.len();
    }
    copies
}

fn heading(line: &str) -> &str {
    let name = HEADING.captures(line).and_then(|all| all.get(1));
    name.map_or("", |name| name.as_str().trim())
}

/// The part of the copied line at `place` in `output` that is withheld.
pub fn secret_part(output: &str, place: &Range<usize>) -> Range<usize> {
    let line = &output[place.clone()];
    let name = SETTING.find(line).map_or(0, |name| name.end());
    // Base64 ends in `=` too.
    let has_value = !line[name..].trim_matches('=').is_empty();
    place.start + if has_value { name } else { 0 }..place.end
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn copied(output: &str) -> Vec<&str> {
        let copies = find(output).into_iter();
        copies
            .filter(|copy| copy.names.iter().any(|name| name.ends_with(".env")))
            .map(|copy| &output[secret_part(output, &copy.place)])
            .collect()
    }

    #[test]
    fn each_layout_names_its_file() {
        for output in [
            "a.py:1:x\n./sub/.env:12:KEY=one\n.env-13-two\nb.py:2:y\n",
            ".env\x001:KEY=one\r\n.env\x002-two\r\n",
            ".env:KEY=one\n.env:two\n.env: Permission denied\n",
            "a.py\n1:x\n.env\n 9:KEY=one\n--\n12-two\nb.py\n3:y\n",
            "1 match for \"K\" in buffer: .env\n      1:KEY=one\n       :two\n",
            "--- a/.env\n+++ /dev/null\n@@ -2 +0,0 @@ KEY=one\n-two\n--- a/b\n+++ b/b\n@@ -1 +1 @@\n+y\n",
            "modified   .env\n@@ -1 +1 @@\n-KEY=one\n\\ No newline\n+two\nmodified   b\n@@ -1 +1 @@\n+y\n",
            "renamed    .env -> old\n@@ -1 +1 @@\n KEY=one\n+two\n\nRecent commits\n",
        ] {
            assert_eq!(copied(output), ["one", "two"], "{output}");
        }
    }

    #[test]
    fn a_listing_is_no_copy() {
        assert_eq!(
            copied("Untracked files (2)\n.env\nmain.py\n  indented\n"),
            [""; 0]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..Default::default() })]

        #[test]
        fn a_copy_lies_within_one_line(output in r"(\.env|@@ -1 \+1 @@|--- |\+\+\+ |[-+ :=1é\r\n])*") {
            for text in copied(&output) {
                prop_assert!(!text.is_empty() && !text.contains('\n'));
            }
        }
    }
}
