//! Keeps a result within the size that hosts pass on to a model whole.
//!
//! The strictest count the bytes of its JSON, and opencode counts its lines too.

use super::quirks;
use crate::protocol::Json;

/// A name that an error quotes comes from the client, and can be of any size.
const MAX_QUOTED_CHARS: usize = 200;

/// opencode stops at 2,000 lines. A budget beyond the default allows more.
pub const MAX_LINES: usize = 1900;
const BYTES_PER_LINE: usize = 20;
/// A name or a path in a listing, which is of no use in part.
const SHORT_BYTES: usize = 256;
/// More long strings than this belong to entries, which are better dropped than shredded.
const MAX_SHARING: usize = 8;

/// The first `chars` characters of `text`.
pub fn prefix(text: &str, chars: usize) -> &str {
    if text.len() <= chars {
        return text;
    }
    text.char_indices()
        .nth(chars)
        .map_or(text, |(end, _)| &text[..end])
}

/// A client's text, short enough to repeat in an error.
pub fn quoted(text: &str) -> String {
    format!("{:?}", prefix(text, MAX_QUOTED_CHARS))
}

#[derive(Default)]
pub struct Budget {
    /// In characters of plain ASCII. Others count as their bytes in JSON.
    pub chars: Option<usize>,
    /// How to get the rest of a text that was cut.
    pub more: Option<String>,
}

impl Budget {
    /// How many characters from the start of `text` fit.
    pub fn fitting_chars(&self, text: &str) -> usize {
        let end = self.chars.map_or(text.len(), |budget| {
            Scale::of_text(budget).end_within(text, budget)
        });
        text[..end].chars().count()
    }

    /// Cuts `texts` so that together they fit.
    pub fn fit_texts(&self, texts: Vec<&mut String>) {
        if let Some(budget) = self.chars {
            self.share(texts, budget, Scale::of_text(budget));
        }
    }

    /// Drops whole entries from the ends of `listing`'s arrays until it fits, and sets `truncated`.
    pub fn fit_listing(&self, listing: &mut Json, client: &str) {
        let scale = Scale {
            per_line: 0,
            is_doubled: quirks::shows_listings_twice(client),
        };
        if let Some(budget) = self.chars.filter(|_| listing.is_object()) {
            self.shrink(listing, budget, scale);
        }
    }

    fn shrink(&self, listing: &mut Json, budget: usize, scale: Scale) {
        if scale.json(listing) <= budget {
            return;
        }
        listing["truncated"] = true.into();
        let excess = scale.json(listing).saturating_sub(budget);
        let (mut arrays, mut strings) = (Vec::new(), Vec::new());
        empty_out(listing, String::new(), &mut arrays, &mut strings);
        strings.retain(|text| text.len() > SHORT_BYTES);
        if strings.len() <= MAX_SHARING {
            let cost: usize = strings.iter().map(|text| scale.text(text)).sum();
            self.share(strings, cost.saturating_sub(excess).max(budget / 2), scale);
        } else {
            for text in strings {
                self.cut(text, budget / MAX_SHARING, scale);
            }
        }
        drop_members(listing, budget, scale);
        let mut left = budget.saturating_sub(scale.json(listing));
        // Short arrays, such as a node's tags, must not be crowded out by the long ones.
        arrays.sort_by_key(|(_, entries)| entries.len());
        for (pointer, entries) in arrays {
            let Some(Json::Array(kept)) = listing.pointer_mut(&pointer) else {
                continue;
            };
            let comma = scale.char(',');
            for mut entry in entries {
                // An entry that no page could hold would hide all those after it.
                if kept.is_empty() && entry.is_object() && left >= budget / 4 {
                    self.shrink(&mut entry, left.saturating_sub(comma), scale);
                }
                let Some(rest) = left.checked_sub(scale.json(&entry) + comma) else {
                    break;
                };
                left = rest;
                kept.push(entry);
            }
        }
    }

    /// Cuts `texts` to `room` in all. A short one is never lost to a long one.
    fn share(&self, mut texts: Vec<&mut String>, mut room: usize, scale: Scale) {
        texts.sort_by_key(|text| std::cmp::Reverse(text.len()));
        while let Some(text) = texts.pop() {
            self.cut(text, room / (texts.len() + 1), scale);
            if !texts.is_empty() {
                room = room.saturating_sub(scale.text(text));
            }
        }
    }

    /// Cuts `text` to `room`, its last line included.
    fn cut(&self, text: &mut String, room: usize, scale: Scale) {
        if scale.end_within(text, room) == text.len() {
            return;
        }
        let length = text.chars().count();
        let more = self
            .more
            .as_deref()
            .unwrap_or("Ask for less, or have the user raise mcp-server-max-result-chars.");
        let last_line = format!("\n[Truncated: the whole is {length} characters. {more}]");
        text.truncate(scale.end_within(text, room.saturating_sub(scale.text(&last_line))));
        text.push_str(&last_line);
    }
}

/// What text costs on its way to a model.
#[derive(Clone, Copy)]
struct Scale {
    /// The least that a line costs on average.
    per_line: usize,
    /// Whether JSON travels both as itself and inside a string.
    is_doubled: bool,
}

impl Scale {
    fn of_text(budget: usize) -> Self {
        Self {
            per_line: BYTES_PER_LINE.min(budget / MAX_LINES),
            is_doubled: false,
        }
    }

    /// Of `letter` inside a JSON string.
    fn char(self, letter: char) -> usize {
        let (escaped, escaped_twice) = match letter {
            '"' | '\\' => (2, 4),
            '\n' | '\r' | '\t' | '\u{8}' | '\u{c}' => (2, 3),
            ..' ' => (6, 7),
            _ => (letter.len_utf8(), letter.len_utf8()),
        };
        escaped + if self.is_doubled { escaped_twice } else { 0 }
    }

    /// Where each character of `text` starts, and the cost up to its end.
    fn running_costs(self, text: &str) -> impl Iterator<Item = (usize, usize)> {
        let (mut bytes, mut lines) = (0, 0);
        text.char_indices().map(move |(start, letter)| {
            bytes += self.char(letter);
            lines += usize::from(letter == '\n');
            (start, bytes.max(lines * self.per_line))
        })
    }

    fn text(self, text: &str) -> usize {
        self.running_costs(text).last().map_or(0, |(_, cost)| cost)
    }

    /// The length in bytes of the longest start of `text` that costs at most `room`.
    fn end_within(self, text: &str, room: usize) -> usize {
        self.running_costs(text)
            .find(|(_, cost)| *cost > room)
            .map_or(text.len(), |(start, _)| start)
    }

    fn json(self, value: &Json) -> usize {
        let text = value.to_string();
        let escapes = || text.matches(['"', '\\']).count();
        text.len()
            + if self.is_doubled {
                text.len() + escapes()
            } else {
                0
            }
    }
}

/// Takes the entries out of each outermost array, and finds the strings outside them.
fn empty_out<'a>(
    value: &'a mut Json,
    pointer: String,
    arrays: &mut Vec<(String, Vec<Json>)>,
    strings: &mut Vec<&'a mut String>,
) {
    match value {
        Json::Array(entries) => arrays.push((pointer, std::mem::take(entries))),
        Json::String(text) => strings.push(text),
        Json::Object(members) => members.iter_mut().for_each(|(key, member)| {
            let key = key.replace('~', "~0").replace('/', "~1");
            empty_out(member, format!("{pointer}/{key}"), arrays, strings);
        }),
        _ => {}
    }
}

/// For a listing that is an object of entries, such as files by path: keeps as
/// many as fill half the budget, which leaves the other half for their arrays.
fn drop_members(listing: &mut Json, budget: usize, scale: Scale) {
    let excess = scale.json(listing).saturating_sub(budget);
    let objects = listing
        .as_object_mut()
        .into_iter()
        .flat_map(|fields| fields.values_mut());
    let largest = objects
        .filter_map(Json::as_object_mut)
        .max_by_key(|members| members.len());
    if let Some(members) = largest.filter(|_| excess > 0) {
        let mut used = 0;
        members.retain(|key, member| {
            used += scale.text(key) + scale.json(member) + scale.text(r#""":,"#);
            used <= budget / 2
        });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn budget(chars: usize) -> Budget {
        Budget {
            chars: Some(chars),
            more: Some("Page.".to_owned()),
        }
    }

    fn size(value: &Json) -> usize {
        value.to_string().len()
    }

    #[test]
    fn short_lines_are_counted() {
        let mut text = "x\n".repeat(5000);
        budget(38_000).fit_texts(vec![&mut text]);
        assert!((MAX_LINES - 10..=MAX_LINES).contains(&text.lines().count()));
    }

    #[test]
    fn an_entry_larger_than_the_budget_is_cut_and_kept() {
        let entry = json!({"id": 1, "body": "x".repeat(5000)});
        let mut listing = json!({"entries": [entry, entry]});
        budget(1000).fit_listing(&mut listing, "any");
        assert!(size(&listing) <= 1000);
        let kept = &listing["entries"][0];
        assert_eq!((&kept["id"], &kept["truncated"]), (&json!(1), &json!(true)));
    }

    #[test]
    fn a_short_text_survives_beside_a_long_one() {
        let (mut long, mut short) = ("é".repeat(1000), "output".to_owned());
        budget(100).fit_texts(vec![&mut long, &mut short]);
        assert_eq!((long.len(), short.as_str()), (93, "output"));
        assert!(long.ends_with("é\n[Truncated: the whole is 1000 characters. Page.]"));
    }

    #[test]
    fn a_listing_of_many_files_keeps_whole_ones() {
        let files: Json = (0..500)
            .map(|n| (format!("/a~/{n}"), json!({"lines": [n]})))
            .collect();
        let mut listing = json!({"summary": {"total": 500}, "files": files});
        budget(1000).fit_listing(&mut listing, "any");
        assert!(size(&listing) <= 1000);
        assert_eq!(listing["files"]["/a~/3"], json!({"lines": [3]}));
        assert_eq!(
            (&listing["summary"]["total"], &listing["truncated"]),
            (&json!(500), &json!(true))
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn a_text_fits_as_json(whole in r"(?s).{0,400}", chars in 100usize..1000) {
            let mut text = whole.clone();
            budget(chars).fit_texts(vec![&mut text]);
            prop_assert!(size(&json!(text)) <= chars + 2);
            prop_assert_eq!(text == whole, size(&json!(whole)) <= chars + 2);
        }

        #[test]
        fn a_script_can_print_both_copies(diff in r"(?s).{0,900}", entries: Vec<String>) {
            let mut listing = json!({"diff": diff, "entries": entries});
            budget(4000).fit_listing(&mut listing, "pi");
            prop_assert!(size(&listing) + size(&json!(listing.to_string())) <= 4002);
        }

        #[test]
        fn a_listing_fits_and_keeps_a_prefix(entries: Vec<String>, chars in 100usize..2000) {
            let whole = json!({"entries": entries, "tags": ["a"]});
            let mut listing = whole.clone();
            budget(chars).fit_listing(&mut listing, "any");
            let kept = listing["entries"].as_array().unwrap();
            prop_assert!(size(&listing) <= chars);
            prop_assert_eq!(&kept[..], &whole["entries"].as_array().unwrap()[..kept.len()]);
            prop_assert_eq!(listing["truncated"] == true, size(&whole) > chars);
        }
    }
}
