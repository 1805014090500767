//! Armoured private keys, whole or cut, however their lines are decorated.
//!
//! A key may arrive with line numbers, with escaped newlines, or as a page that
//! lacks one of its two fences. So the rule is not "from fence to fence" but
//! "the long runs of base64 that follow or precede a fence closely". Source code
//! that only names a fence has no such run, and stays. Each line is a secret of
//! its own, so that the lines of a text keep their numbers.

use std::ops::Range;

use once_cell::sync::Lazy;
use regex::Regex;

use super::{Secret, compile};

/// Bytes from the opening fence to the body: room for `Proc-Type:` or `Comment:` lines.
const HEADER_ROOM: usize = 240;
/// Bytes between two lines of the body: room for quotes, indentation and numbers.
const LINE_ROOM: usize = 48;
/// Bytes from the last full line to the closing fence: room for a short line and a checksum.
const TAIL_ROOM: usize = 120;

static FENCE: Lazy<Regex> =
    Lazy::new(|| compile(r"-----(BEGIN|END) [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----"));
static BODY_LINE: Lazy<Regex> = Lazy::new(|| compile(r"[A-Za-z0-9+/]{40,}=*"));
static SHORT_LINE: Lazy<Regex> =
    Lazy::new(|| compile(r#"(?:\\n|\A|[^A-Za-z0-9+/=\\])([A-Za-z0-9+/=]{2,})"#));
static SHORT_LAST_LINE: Lazy<Regex> =
    Lazy::new(|| compile(r"\A(?:\r?\n|\\n)(?: *[0-9]+\t)?([A-Za-z0-9+/]+=*)(?:\z|[\r\n\\\x22])"));
/// What may stand between two lines of a key: no word, but for an escape.
static DECORATION: Lazy<Regex> = Lazy::new(|| compile(r"\A(?:[^A-Za-z]|\\[rn])*\z"));
static BASE64_LINES: Lazy<Regex> =
    Lazy::new(|| compile(r"\A(?:\r?\n[ \t]*[A-Za-z0-9+/=]+)+\r?\n[ \t]*\z"));

pub(super) fn find(text: &str, secrets: &mut Vec<Secret>) {
    let mut start = 0;
    let mut opened = false;
    let mut look = |span: Range<usize>, opened, closes| {
        let lines = key_lines(&text[span.clone()], opened, closes);
        secrets.extend(lines.into_iter().map(|line| Secret {
            place: span.start + line.start..span.start + line.end,
            kind: "private-key",
        }));
    };
    for fence in FENCE.find_iter(text) {
        let closes = fence.as_str().starts_with("-----END");
        look(start..fence.start(), opened, closes);
        (start, opened) = (fence.end(), !closes);
    }
    look(start..text.len(), opened, false);
}

/// The lines of a key in `part`, which a fence `opened` or which one `closes`.
fn key_lines(part: &str, opened: bool, closes: bool) -> Vec<Range<usize>> {
    if !opened && !closes {
        return Vec::new();
    }
    if opened && closes && BASE64_LINES.is_match(part) {
        return short_lines(part, 0);
    }
    let mut lines = Vec::new();
    for body in bodies(part) {
        let (start, end) = (body[0].start, body[body.len() - 1].end);
        let follows_fence = opened && start <= HEADER_ROOM;
        let precedes_fence = closes && part.len() - end <= TAIL_ROOM;
        let is_key = (follows_fence && DECORATION.is_match(&part[..start]))
            || ((follows_fence || precedes_fence)
                && body.iter().any(|line| looks_encoded(&part[line.clone()])));
        if !is_key {
            continue;
        }
        lines.extend(body);
        if precedes_fence {
            lines.extend(short_lines(part, end));
        } else if let Some(last) = SHORT_LAST_LINE
            .captures(&part[end..])
            .and_then(|all| all.get(1))
        {
            lines.push(end + last.start()..end + last.end());
        }
    }
    lines
}

/// The runs of base64 that end a line of `text`, from `start` on.
fn short_lines(text: &str, start: usize) -> Vec<Range<usize>> {
    let runs = SHORT_LINE
        .captures_iter(&text[start..])
        .filter_map(|all| all.get(1));
    runs.map(|run| start + run.start()..start + run.end())
        .filter(|run| {
            let rest = &text[run.end..];
            rest.starts_with(['\r', '\n', '\\', '"', '\''])
                || rest.trim_start_matches(' ').is_empty()
        })
        .collect()
}

/// The groups of long lines of base64 that follow one another in `text`.
fn bodies(text: &str) -> Vec<Vec<Range<usize>>> {
    let mut bodies: Vec<Vec<Range<usize>>> = Vec::new();
    let mut end = 0;
    for line in BODY_LINE.find_iter(text) {
        // The `n` of an escaped newline is no part of the key.
        let escaped = text[..line.start()].ends_with('\\');
        let place = line.start() + usize::from(escaped)..line.end();
        match bodies.last_mut() {
            Some(body) if line.start() - end <= LINE_ROOM => body.push(place),
            _ => bodies.push(vec![place]),
        }
        end = line.end();
    }
    bodies
}

/// Tells base64, of which two fifths are capitals, from a long name or a hash.
fn looks_encoded(line: &str) -> bool {
    let capitals = line.bytes().filter(u8::is_ascii_uppercase).count();
    capitals * 4 >= line.len()
        && line.bytes().any(|byte| byte.is_ascii_lowercase())
        && line.bytes().any(|byte| !byte.is_ascii_alphabetic())
}
