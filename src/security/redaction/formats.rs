//! Credentials that their shape gives away.
//!
//! Each pattern is searched by itself and starts with a few fixed strings. The
//! regex crate then skips ordinary text with vector instructions, which it cannot
//! do for a set of patterns.

use once_cell::sync::Lazy;
use regex::Regex;

use super::{Secret, compile};

/// The start of a word.
const WORD_START: &str = r"(?-u:\b)";

/// What also starts a word: an escape, as in printed Lisp, JSON or a URL.
const ESCAPE: &str = r"(?:\\[nrt]|%3[dD])";

/// Space between netrc fields, which may be escaped and may hold a line number.
const GAP: &str = r"(?:[ \t]|\\[rt]|\r|(?:\n|\\n)(?: *[0-9]+[\t:| ])?)+";

const TOKENS: &[&str] = &[
    r"gh[pousr]_[A-Za-z0-9]{36,}",                          // GitHub
    r"github_pat_[A-Za-z0-9_]{40,}",                        // GitHub
    r"gl(?:pat|rt|dt|ptt)-[A-Za-z0-9_-]{20,}",              // GitLab
    r"(?:AKIA|ASIA)[A-Z0-9]{16}(?-u:\b)",                   // AWS
    r"AIza[A-Za-z0-9_-]{34}(?:-|[A-Za-z0-9_](?-u:\b))",     // Google
    r"(?:ya29\.|GOCSPX-)[A-Za-z0-9_-]{24,}",                // Google
    r"sk-(?:ant|proj|svcacct|admin|or)-[A-Za-z0-9_-]{24,}", // Anthropic, OpenAI
    r"sk-[A-Za-z0-9]{32,}",                                 // OpenAI
    r"(?:xox[abeprs]|xapp)-[0-9][A-Za-z0-9-]{16,}",         // Slack
    r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{20,}",      // Stripe
    r"(?:npm|hf|gsk|dop_v1|shpat)_[A-Za-z0-9]{30,}",        // npm, Hugging Face and others
    r"pypi-AgE[A-Za-z0-9_-]{40,}",                          // PyPI
    r"hv[sb]\.[A-Za-z0-9_-]{40,}",                          // Vault
    r"SG\.[A-Za-z0-9_-]{22}\.[A-Za-z0-9_-]{40,}",           // SendGrid
    r"AGE-SECRET-KEY-1[A-Z0-9]{50,}",                       // age
    r"eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{16,}", // JSON Web Token
];

/// A pattern whose first group is the secret, if `is_real` agrees.
struct Format {
    regex: Regex,
    kind: &'static str,
    is_real: fn(&str) -> bool,
}

impl Format {
    fn new(kind: &'static str, is_real: fn(&str) -> bool, pattern: &str) -> Self {
        Self {
            regex: compile(pattern),
            kind,
            is_real,
        }
    }

    fn find(&self, text: &str, secrets: &mut Vec<Secret>) {
        // Unlike a search for groups, this allocates nothing.
        if !self.regex.is_match(text) {
            return;
        }
        let values = self.regex.captures_iter(text).filter_map(|all| all.get(1));
        let real = values.filter(|value| (self.is_real)(value.as_str()));
        secrets.extend(real.map(|value| Secret {
            place: value.range(),
            kind: self.kind,
        }));
    }
}

/// The start of a line or a string, past a line's number or a diff's sign.
const OPENS_LINE: &str = r#"(?:\A|[\n\r\t"':|>+-]|\\[nt])[ 0-9]*"#;

static FORMATS: Lazy<[Format; 7]> = Lazy::new(|| {
    let tokens = TOKENS.join("|");
    [
        Format::new("token", |_| true, &format!("{WORD_START}({tokens})")),
        Format::new("token", |_| true, &format!("{ESCAPE}({tokens})")),
        Format::new(
            "token",
            |_| true,
            r#"(?i-u:secret_?access_?key)[\\"' \t]*[=:][\\"' \t]*([A-Za-z0-9/+]{40,})"#,
        ),
        Format::new(
            "token",
            looks_random,
            r#"(?i-u:authorization)[\\"' .:=,]+(?i-u:bearer|basic|token) ([A-Za-z0-9._~+/-]{16,}=*)"#,
        ),
        Format::new(
            "password",
            looks_random,
            r"://[A-Za-z0-9._%+-]*:([A-Za-z0-9._~%!*+=^&-]{8,})@[A-Za-z0-9]",
        ),
        Format::new("password", |_| true, &netrc_pattern(OPENS_LINE)),
        Format::new("password", is_no_word, &netrc_pattern("")),
    ]
});

/// `PASSWORD=word` and `:secret "word"`. The value holds no code, so none can hide in it.
static ASSIGNMENT: Lazy<Format> = Lazy::new(|| {
    let name = "(?i-u:password|passwd|passphrase|secret|token|api[_-]?key)";
    let joint = r#"(?:\\?["']?[ \t]*[=:][ \t]*\\?["']?|[ \t]+\\?")"#;
    let pattern = format!(r#"{name}{joint}([^\s"'`()\[\\;|&]+)"#);
    Format::new("password", |_| true, &pattern)
});

/// Prose has "machine" and "password" too, so a dotted host or a login must come between.
/// A host with no dot must also follow `opening`, for "machine learning login page" is prose.
fn netrc_pattern(opening: &str) -> String {
    let word = r"[!-\[\]-~]+";
    let field = format!("{GAP}(?:login|user|port|account){GAP}{word}");
    let host = r"[A-Za-z0-9_-]+\.[A-Za-z0-9_.:^/-]+";
    let entry = format!(
        "machine{GAP}{host}|{opening}machine{GAP}{word}{field}|default{GAP}login{GAP}{word}"
    );
    let value = r#"\\"[^"\n]*\\"|"[^"\n]*"|(?:[^\s\\]|\\[^nr\s])+"#;
    format!("(?:{entry})(?:{field})*{GAP}password{GAP}({value})")
}

/// Whether `value` is more than a word of a sentence.
fn is_no_word(value: &str) -> bool {
    let word = value.trim_end_matches(['.', ',']);
    !word.bytes().all(|byte| byte.is_ascii_lowercase())
}

/// Tells a generated value from a placeholder such as `YOUR_TOKEN_HERE`.
fn looks_random(value: &str) -> bool {
    value.bytes().any(|byte| byte.is_ascii_digit())
        && value.bytes().any(|byte| byte.is_ascii_alphabetic())
}

pub(super) fn find(text: &str, secrets: &mut Vec<Secret>) {
    FORMATS.iter().for_each(|format| format.find(text, secrets));
}

/// Finds what may be a password, and may as well be ordinary source.
pub(super) fn find_assignments(text: &str, secrets: &mut Vec<Secret>) {
    ASSIGNMENT.find(text, secrets);
}
