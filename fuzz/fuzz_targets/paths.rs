//! No spelling hides a sensitive file, and a pattern means what a naive matcher says.
//!
//! The input is a name, or a name, NUL and a pattern. All paths are under a home that does not exist.
#![no_main]

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libfuzzer_sys::fuzz_target;
use mcp_server_native::security::paths::{Patterns, Rules};
use once_cell::sync::Lazy;
use unicode_normalization::UnicodeNormalization;

const HOME: &str = "/nonexistent/home";

static RULES: Lazy<Rules> = Lazy::new(|| {
    let patterns = ["~/.ssh/", "~/.netrc*", ".env", "*.pem", "secrets", "keys"];
    Rules::new(&patterns.map(String::from), &[], &[], Path::new(HOME)).unwrap()
});

fuzz_target!(|input: &[u8]| {
    let mut parts = input.split(|&byte| byte == 0);
    let name = parts.next().unwrap_or_default();
    if matches!(name, b"" | b"." | b"..") || name.contains(&b'/') || name.len() > 200 {
        return;
    }
    check_spellings(name);
    if let (Ok(name), Some(Ok(pattern))) = (str::from_utf8(name), parts.next().map(str::from_utf8))
        && !pattern.contains('/')
        && !matches!(pattern, "" | "~")
        && pattern.len() <= 16
    {
        check_pattern(name, pattern);
    }
});

/// `template`, under the home, with `name` in place of each `%`.
fn path(template: &str, name: &[u8]) -> PathBuf {
    let pieces: Vec<_> = template.split('%').map(str::as_bytes).collect();
    Path::new(HOME).join(OsStr::from_bytes(&pieces.join(name)))
}

fn check_spellings(name: &[u8]) {
    let is_sensitive = |template, name| RULES.is_sensitive_elsewhere(&path(template, name));
    for template in [
        ".ssh/%",
        ".SSH/%/%",
        "%/../.ssh/./a",
        ".netrc%",
        "%/.env",
        "%/%.pem",
        "%-secrets",
        "Secrets.%",
    ] {
        assert!(is_sensitive(template, name), "{:?}", path(template, name));
    }
    let verdict = is_sensitive("a/%", name);
    let shouted = name.to_ascii_uppercase();
    assert_eq!(is_sensitive("A/%", &shouted), verdict, "letter case counts");
    assert_eq!(
        is_sensitive("a/./%/..//%", name),
        verdict,
        "a detour counts"
    );
    // A leading ! would spell a directory, and a copy of a copy is nothing that Emacs makes.
    if verdict && !name.starts_with(b"!") && !name.iter().any(|byte| b"#~".contains(byte)) {
        for copy in ["a/%~", "a/%.~2~", "a/#%#"] {
            assert!(is_sensitive(copy, name), "{:?}", path(copy, name));
        }
    }
    assert!(!is_sensitive("%/notes.txt", &[b"a", name].concat()));
}

fn check_pattern(name: &str, pattern: &str) {
    let (patterns, file) = ([pattern.to_owned()], path("%", name.as_bytes()));
    let allowed = Patterns::allowed(&patterns, Path::new(HOME)).expect("any text is a pattern");
    let spellings =
        |text: &str| -> [Vec<char>; 2] { [text.chars().collect(), text.nfc().collect()] };
    let (names, patterns) = (spellings(name), spellings(pattern));
    let expected = patterns
        .iter()
        .any(|it| names.iter().any(|name| naive_match(it, name)));
    assert_eq!(allowed.matches(&file), expected);
}

fn naive_match(pattern: &[char], name: &[char]) -> bool {
    // `reached[n]` says whether the pattern so far matches the first n characters.
    let mut reached: Vec<_> = (0..=name.len()).map(|count| count == 0).collect();
    for &wanted in pattern {
        let step = |count: usize| match wanted {
            '*' => reached[..=count].contains(&true),
            _ => count > 0 && reached[count - 1] && (wanted == '?' || wanted == name[count - 1]),
        };
        reached = (0..=name.len()).map(step).collect();
    }
    reached[name.len()]
}
