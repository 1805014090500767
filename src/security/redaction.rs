//! Removal of credentials from outgoing text.
//!
//! Only what is unmistakable goes: an agent cannot edit a line that it sees
//! redacted, so a false alarm costs more here than in a secret scanner.

mod clues;
mod environment;
mod formats;
pub mod known;
mod private_keys;
mod secret;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};

use once_cell::sync::Lazy;
use regex::Regex;
use serde_json::Value as Json;

pub use clues::Nature;
pub use environment::learn_environment;
pub use secret::Secret;
pub(super) use secret::compile;

/// No credential that we know is shorter.
const SHORTEST_SECRET: usize = 3;
/// How far past a cut we look, since half a credential is no longer recognised.
const LONGEST_SECRET: usize = 16 << 10;

static ENABLED: AtomicBool = AtomicBool::new(true);

static MARKER: Lazy<Regex> = Lazy::new(|| {
    compile(r"\[REDACTED:(?:private-key|token|password|environment|sensitive|encrypted)\]")
});

/// Switches [`redact`] and [`redact_json`] on or off.
pub fn set_enabled(enabled: bool) {
    ENABLED.store(enabled, Ordering::Relaxed);
    known::note_change();
}

/// Remembers the secrets in `text`, which is kept in `source`, so as to find their copies.
pub fn learn(text: &str, nature: Nature, source: &str) {
    let clues = clues::of(text, nature, source);
    // A private key is a source of its own, whichever files have it.
    let source = match clues.first() {
        Some(first) if nature == Nature::Ordinary => &first.text.clone(),
        _ => source,
    };
    known::learn(source, clues);
}

/// What [`redact`] would replace in `text`, in order and without overlaps.
pub fn secrets(text: &str) -> Vec<Secret> {
    if text.len() < SHORTEST_SECRET || !ENABLED.load(Ordering::Relaxed) {
        return Vec::new();
    }
    merge(find(text, false))
}

/// Replaces each credential in `text` with a marker, unless switched off.
pub fn redact(text: &str) -> Cow<'_, str> {
    replace(text, secrets(text))
}

/// Applies [`redact`] to every string in `json`, object keys included.
pub fn redact_json(json: &mut Json) {
    match json {
        Json::String(text) => {
            if let Cow::Owned(clean) = redact(text) {
                *text = clean;
            }
        }
        Json::Array(items) => items.iter_mut().for_each(redact_json),
        Json::Object(fields) => {
            fields.values_mut().for_each(redact_json);
            if fields
                .keys()
                .any(|key| matches!(redact(key), Cow::Owned(_)))
            {
                *fields = std::mem::take(fields)
                    .into_iter()
                    .map(|(key, value)| (redact(&key).into_owned(), value))
                    .collect();
            }
        }
        _ => {}
    }
}

/// Whether `text` holds a marker that [`redact`] could have put there.
pub fn holds_marker(text: &str) -> bool {
    MARKER.is_match(text)
}

/// `text` up to `end`, redacted more eagerly than by [`redact`], whatever the switch says.
pub(super) fn redact_for_log(text: &str, end: usize) -> Cow<'_, str> {
    if text.len() < SHORTEST_SECRET {
        return Cow::Borrowed(&text[..end]);
    }
    let horizon = (end + LONGEST_SECRET..text.len()).find(|&at| text.is_char_boundary(at));
    let seen = &text[..horizon.unwrap_or(text.len())];
    let mut secrets = find(seen, true);
    formats::find_assignments(seen, &mut secrets);
    secrets.retain(|secret| secret.place.start < end);
    replace(&text[..end], merge(secrets))
}

/// Compiles the patterns, which would otherwise delay the first reply.
pub(super) fn prepare() {
    find("", true);
}

fn find(text: &str, even_released: bool) -> Vec<Secret> {
    let mut secrets = Vec::new();
    private_keys::find(text, &mut secrets);
    formats::find(text, &mut secrets);
    environment::find(text, &mut secrets);
    known::find(text, even_released, &mut secrets);
    secrets
}

/// What stands in for a secret of this `kind`.
pub(super) fn marker(kind: &str) -> String {
    format!("[REDACTED:{kind}]")
}

/// Sorts `secrets`. Those that overlap become one, of the first one's kind.
fn merge(mut secrets: Vec<Secret>) -> Vec<Secret> {
    secrets.sort_by_key(|secret| secret.place.start);
    secrets.dedup_by(|next, last| {
        let overlaps = next.place.start < last.place.end;
        if overlaps {
            last.place.end = last.place.end.max(next.place.end);
        }
        overlaps
    });
    secrets
}

/// Puts markers in place of the merged `secrets`. The last may run past the end.
fn replace(text: &str, secrets: Vec<Secret>) -> Cow<'_, str> {
    if secrets.is_empty() {
        return Cow::Borrowed(text);
    }
    let mut clean = String::with_capacity(text.len());
    let mut done = 0;
    for Secret { place, kind } in secrets {
        clean.push_str(&text[done..place.start]);
        clean.push_str(&marker(kind));
        done = place.end;
    }
    Cow::Owned(clean + &text[done.min(text.len())..])
}
