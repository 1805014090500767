//! What to look for elsewhere, given the text of something sensitive.
//!
//! A credential file also holds `true`, `localhost` and the project's name. Were
//! those withheld wherever they occur, no source could be read. So a value counts
//! by its name or its randomness, and a plain word only beside its name.

use std::collections::HashSet;

use once_cell::sync::Lazy;
use regex::Regex;

use super::{compile, private_keys};

/// The most bytes of a secret that are looked for.
const LONGEST_CLUE: usize = 4096;

/// The length of the pieces of a private key that are looked for.
const KEY_PIECE: usize = 12;

/// Values that say that there is no secret here.
const NO_SECRET: &[&str] = &[
    "true",
    "false",
    "yes",
    "no",
    "on",
    "off",
    "nil",
    "null",
    "none",
    "required",
    "optional",
    "enabled",
    "disabled",
    "localhost",
    "string",
    "bearer",
    "basic",
];

/// Passwords of development set-ups, which are words of their source too.
const STOCK_PASSWORDS: &[&str] = &[
    "password",
    "secret",
    "postgres",
    "postgresql",
    "mysql",
    "mariadb",
    "redis",
    "admin",
    "administrator",
    "root",
    "guest",
    "user",
    "test",
    "testing",
    "development",
    "production",
    "default",
    "docker",
];

static ASSIGNMENT: Lazy<Regex> = Lazy::new(|| {
    let name = r"([A-Za-z_][A-Za-z0-9_.-]*)";
    let quoted = r#""((?:[^"\\]|\\.)*)"|'([^']*)'"#;
    compile(&format!(
        r#"{name}(?:["']?[ \t]*(?:=>|:=|[=:])[ \t]*(?:{quoted}|([^\s"'{{\[]\S*))|"?[ \t]+(?:\. )?"((?:[^"\\]|\\.)*)")"#
    ))
});
static NETRC: Lazy<Regex> = Lazy::new(|| {
    compile(r"(?:^\s*|\b(?:machine|login|user|port) \S+\s+)(password\s+)([^\s=:]\S*)")
});
static URL_PASSWORD: Lazy<Regex> = Lazy::new(|| compile(r"(://[^\s:/@]*:)([^\s/]+)@"));
static PGPASS: Lazy<Regex> =
    Lazy::new(|| compile(r"^[^\s:]+:(?:[0-9]+|\*):[^\s:]+(:[^\s:]+:)(.+)$"));
static NAME_WORD: Lazy<Regex> = Lazy::new(|| compile("[A-Z]?[a-z]+|[A-Z]+"));
static PLACEHOLDER: Lazy<Regex> = Lazy::new(|| {
    compile(
        r"(?i)^(?:\$[{(]|\$[A-Z_]+$|\{\{|(?:var|local|data)\.|<.*>$|`|your[-_ ]|(?:change|replace)[-_ ]?(?:me|this|it)|x+$|\*+$|todo$|example$|placeholder$|\[REDACTED)",
    )
});
/// A path, a URL, a mail address or a host.
static ADDRESS: Lazy<Regex> = Lazy::new(|| {
    compile(
        r"^(?:(?:~|\.\.?|/[A-Za-z][a-z]*)/[\w./-]*$|[a-z+]+://|(?:[\w.+-]+@)?[a-z0-9.-]+\.(?:com|org|net|io|dev|local|json|pem)(?::[0-9]+)?$)",
    )
});
/// The stars, bullets and boxes before an Org line's words, and the tags after them.
static PROSE: Lazy<Regex> = Lazy::new(|| {
    compile(
        r"^\s*(?:\*+ +(?:TODO |DONE )?|(?:[-+]|[0-9]+[.)]) +(?:\[.\] )?)?(.*?)(?:\s+:[\w@#%:]+:)?\s*$",
    )
});
/// Lines that many Org entries share.
static ORG_SYNTAX: Lazy<Regex> = Lazy::new(|| {
    compile(
        r"^(?:#\+|:[\w-]+:|[<\[]?[0-9]{4}-[0-9]{2}-|SCHEDULED:|DEADLINE:|CLOSED:|CLOCK:|State )",
    )
});

static DELIMITER: Lazy<Regex> = Lazy::new(|| compile(r"(?i)^(?::[a-z]+:$|#\+(?:begin|end)_)"));

/// Where a clue counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// A value, anywhere.
    Anywhere,
    /// A line of prose, anywhere, for as long as its source has it.
    Line,
    /// A line, where it is a whole line, until its source is next learned.
    WholeLine,
    /// A plain word, once the user has cut or copied it.
    OnceCopied,
}

/// Text that gives a secret away. Its first `lead` bytes only say what follows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Clue {
    pub(super) text: String,
    pub(super) lead: usize,
    pub(super) reach: Reach,
    pub(super) kind: &'static str,
}

/// What a text is, which decides how much of it is a clue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nature {
    /// An ordinary text: only its private keys.
    Ordinary,
    /// A sensitive file, or a part of one: its credentials.
    Settings,
    /// Sensitive notes: their sentences too.
    Notes,
    /// A decrypted entry: its short lines too.
    Decrypted,
    /// A credential and nothing else.
    Credential,
}

/// The clues in `text`, which is kept in `source`.
pub fn of(text: &str, nature: Nature, source: &str) -> Vec<Clue> {
    let text = text.trim_start_matches('\u{feff}');
    let kind = match nature {
        Nature::Decrypted => "encrypted",
        _ => "sensitive",
    };
    let mut finder = Finder {
        kind,
        source,
        clues: Vec::new(),
        settings: HashSet::new(),
        secrets: Vec::new(),
    };
    match nature {
        Nature::Ordinary => return of_private_keys(text),
        Nature::Credential => finder.secrets.push(("", text.trim())),
        _ => finder.read(text, nature),
    }
    finder.finish()
}

/// Each line of a key, and pieces of it, by which a line that was cut is known.
fn of_private_keys(text: &str) -> Vec<Clue> {
    let mut lines = Vec::new();
    private_keys::find(text, &mut lines);
    let lines = lines.into_iter().map(|line| &text[line.place]);
    let lines: Vec<_> = lines.filter(|line| line.len() >= 8).collect();
    let pieces = lines.iter().flat_map(|line| {
        let starts = 0..(line.len() + 1).saturating_sub(KEY_PIECE);
        starts.map(|start| &line[start..start + KEY_PIECE])
    });
    // Runs of padding are in any base64.
    let telling = pieces.filter(|piece| piece.bytes().collect::<HashSet<_>>().len() > 6);
    let clue = |text: &str| Clue {
        text: text.into(),
        lead: 0,
        reach: Reach::Anywhere,
        kind: "private-key",
    };
    lines.iter().copied().chain(telling).map(clue).collect()
}

struct Finder<'a> {
    kind: &'static str,
    source: &'a str,
    clues: Vec<Clue>,
    /// The values that are no secrets.
    settings: HashSet<&'a str>,
    /// Each secret, after the text that introduces it.
    secrets: Vec<(&'a str, &'a str)>,
}

impl<'a> Finder<'a> {
    fn read(&mut self, text: &'a str, nature: Nature) {
        // The lines of a certificate are random, and public.
        let armoured = text.contains("-----BEGIN ");
        for (number, line) in text.lines().map(str::trim).enumerate() {
            self.read_assignments(line);
            for pattern in [&NETRC, &URL_PASSWORD, &PGPASS] {
                let found = pattern.captures_iter(line).map(|all| all.extract());
                let found = found.map(|(_, [lead, value])| (lead, value));
                // A comment may well speak of a "login page password reset".
                let is_prose = |(lead, value): &(&str, &str)| {
                    line.starts_with('#') && lead.starts_with("password") && is_plain(value)
                };
                self.secrets.extend(found.filter(|it| !is_prose(it)));
            }
            // `pass` and token files have the secret alone on their first line.
            let alone = !armoured && is_lone_value(line);
            if alone && (number == 0 || is_mixed(line) || nature == Nature::Decrypted) {
                self.secrets.push(("", line));
            }
            if nature == Nature::Decrypted && line.len() >= 4 && !DELIMITER.is_match(line) {
                self.add("", line, Reach::WholeLine);
            }
            if nature != Nature::Settings {
                self.read_prose(line, nature);
            }
        }
    }

    fn read_assignments(&mut self, line: &'a str) {
        let mut from = 0;
        while let Some(all) = ASSIGNMENT.captures_at(line, from) {
            let mut groups = all.iter().skip(1).flatten();
            let (Some(name), Some(value)) = (groups.next(), groups.next()) else {
                return;
            };
            let bare = all.get(4).is_some();
            let lead = &line[name.start()..value.start()];
            let text = match bare {
                true => value.as_str().trim_end_matches([',', ';']),
                false => value.as_str(),
            };
            let opens_line = matches!(&line[..name.start()], "" | "export " | "- ");
            from = value.end();
            if is_secret_name(name.as_str()) {
                self.secrets.push((lead, text));
                let rest = line[value.start()..].split(" #").next().unwrap_or_default();
                if bare && opens_line && rest.trim_end().len() > value.len() {
                    self.secrets.push((lead, rest.trim_end()));
                }
            } else if opens_line && !is_setting_name(name.as_str()) && is_random(text) {
                self.secrets.push((lead, text));
            } else {
                self.settings.extend((opens_line || !bare).then_some(text));
                // As in `//registry.example/:_authToken=…`, but not for ever.
                if bare && value.len() < 256 {
                    from = value.start();
                }
            }
        }
    }

    fn read_prose(&mut self, line: &'a str, nature: Nature) {
        let Some((_, [words])) = PROSE.captures(line).map(|all| all.extract()) else {
            return;
        };
        if ORG_SYNTAX.is_match(words) {
            return;
        }
        let count = words.split_whitespace().count();
        let has_number = words.bytes().filter(u8::is_ascii_digit).count() >= 3;
        let telling = match nature {
            Nature::Decrypted => words.len() >= 16 || (words.len() >= 6 && has_number),
            _ => words.len() >= 24 && count >= 4,
        };
        if telling {
            self.add("", words, Reach::Line);
        }
        let random = words.split_whitespace().filter(|word| is_random(word));
        self.secrets.extend(random.map(|word| ("", word)));
    }

    fn finish(mut self) -> Vec<Clue> {
        // A shell's history is full of commands and code that look like passwords.
        let is_history = self.source.ends_with("history") || self.source.ends_with("histfile");
        for (lead, value) in std::mem::take(&mut self.secrets) {
            let lowered = value.to_lowercase();
            if value.len() < 3
                || (is_history && !is_random(value))
                || NO_SECRET.contains(&lowered.as_str())
                || PLACEHOLDER.is_match(value)
                || (ADDRESS.is_match(value) && !value.split('/').any(is_random))
            {
                continue;
            }
            // A password that is also the user's or the project's name is all over the source.
            let common = STOCK_PASSWORDS.contains(&lowered.as_str())
                || (!is_random(value) && self.settings.contains(value))
                || self.source.contains(value);
            let plain = is_plain(value) || (!lead.is_empty() && is_identifier(value));
            if !common && !plain {
                self.add("", value, Reach::Anywhere);
                continue;
            }
            if !lead.is_empty() {
                self.add(lead, value, Reach::Anywhere);
            }
            if !common {
                self.add("", value, Reach::OnceCopied);
            }
        }
        self.clues
    }

    /// Adds `value` as it stands, and as Lisp and JSON print it.
    fn add(&mut self, lead: &str, value: &str, reach: Reach) {
        let end = (0..=value.len().min(LONGEST_CLUE)).rfind(|&at| value.is_char_boundary(at));
        let value = &value[..end.unwrap_or_default()];
        let printed = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"");
        for (lead, value) in [(lead.into(), value.into()), (printed(lead), printed(value))] {
            let clue = Clue {
                text: format!("{lead}{value}"),
                lead: lead.len(),
                reach,
                kind: self.kind,
            };
            if self.clues.last() != Some(&clue) {
                self.clues.push(clue);
            }
        }
    }
}

fn name_words(name: &str) -> Vec<String> {
    let words = NAME_WORD.find_iter(name);
    words.map(|word| word.as_str().to_lowercase()).collect()
}

/// Whether `name` is that of a credential, like `DB_PASSWORD` or `clientSecret`.
fn is_secret_name(name: &str) -> bool {
    const ENDINGS: &[&str] = &[
        "password",
        "passwd",
        "passphrase",
        "secret",
        "token",
        "apikey",
        "credentials",
    ];
    const WORDS: &[&str] = &[
        "pass",
        "pwd",
        "pw",
        "pin",
        "pat",
        "auth",
        "salt",
        "authorization",
    ];
    const PLAIN_KEYS: &[&str] = &[
        "primary",
        "foreign",
        "index",
        "hash",
        "range",
        "sort",
        "partition",
        "public",
        "cache",
    ];
    let words = name_words(name);
    let is_key = |pair: &[String]| pair[1] == "key" && !PLAIN_KEYS.contains(&pair[0].as_str());
    !is_setting_name(name)
        && (words
            .iter()
            .any(|word| ENDINGS.iter().any(|end| word.ends_with(end)))
            || words
                .last()
                .is_some_and(|word| WORDS.contains(&word.as_str()))
            || words.windows(2).any(is_key))
}

/// Whether `name` is about a secret or a thing, like `TOKEN_URL` or `PROJECT_ID`.
fn is_setting_name(name: &str) -> bool {
    const ENDINGS: &[&str] = &[
        "file",
        "path",
        "dir",
        "uri",
        "endpoint",
        "id",
        "name",
        "user",
        "username",
        "type",
        "method",
        "command",
        "cmd",
        "backend",
        "helper",
        "version",
        "commit",
        "sha",
        "ttl",
        "expiry",
        "length",
        "header",
        "algorithm",
        "prefix",
        "at",
        "in",
    ];
    let words = name_words(name);
    words
        .last()
        .is_some_and(|word| ENDINGS.contains(&word.as_str()))
}

/// Whether `line` is one word that is neither syntax nor an assignment.
fn is_lone_value(line: &str) -> bool {
    !line.contains(char::is_whitespace)
        && !line.trim_end_matches('=').contains(['=', ':'])
        && !line.ends_with(['=', ',']) | is_random(line)
        && !line.starts_with(['[', '{', '(', '<', '#', ';', '"', '-'])
}

/// Whether `value` is a short word or number, such as any text may have.
fn is_plain(value: &str) -> bool {
    let length = value.chars().count();
    let is_word = value.chars().all(char::is_alphabetic)
        && (value.chars().skip(1).all(char::is_lowercase) || value.chars().all(char::is_uppercase));
    length < 6
        || (is_word && length < 12)
        || (length < 10 && value.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Whether `value` is a name such as source has, like `session_id`. More words make a passphrase.
fn is_identifier(value: &str) -> bool {
    let is_word = |word: &str| {
        (1..12).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_lowercase())
    };
    (2..=3).contains(&value.split('_').count()) && value.split('_').all(is_word)
}

fn is_mixed(value: &str) -> bool {
    value.len() >= 8
        && value.contains(|character: char| character.is_ascii_digit())
        && value.contains(char::is_alphabetic)
}

/// Whether a program made `value`: it has a long run in which letters and digits alternate.
fn is_random(value: &str) -> bool {
    !value.contains(char::is_whitespace)
        && value
            .split(|character: char| !character.is_ascii_alphanumeric())
            .any(|run| {
                let pairs = run.as_bytes().windows(2);
                let changes =
                    pairs.filter(|two| two[0].is_ascii_digit() != two[1].is_ascii_digit());
                run.len() >= 12 && changes.count() >= 3
            })
}
