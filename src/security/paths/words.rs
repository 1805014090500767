//! When a word in a file's name says that the file holds secrets.
//!
//! `tokens.txt` has tokens, while `tokens.rs` is about them. All names here are in
//! lower case.

use std::path::Path;

/// Words that programs are written about.
const TOPICS: &[&str] = &[
    "secrets",
    "passwords",
    "credentials",
    "keys",
    "tokens",
    "kubeconfig",
];

const SOURCE: &[&str] = &[
    "asm", "astro", "c", "cc", "cjs", "clj", "cljc", "cljs", "cmake", "coffee", "cpp", "cs", "css",
    "cts", "cxx", "d", "dart", "elm", "erb", "erl", "ex", "exs", "flow", "fs", "go", "gradle",
    "graphql", "groovy", "h", "hh", "hpp", "hrl", "hs", "html", "inc", "java", "jl", "js", "jsx",
    "kt", "kts", "l", "less", "lisp", "lua", "m", "map", "mjs", "ml", "mli", "mm", "mts", "nim",
    "nix", "php", "pl", "pm", "proto", "py", "pyi", "r", "rb", "rkt", "rs", "rst", "s", "sass",
    "scala", "scm", "scss", "sol", "sql", "svelte", "svg", "swift", "tf", "ts", "tsx", "vim",
    "vue", "y", "zig",
];
const LISP: &[&str] = &["el", "elc", "eln"];
const SCRIPTS: &[&str] = &["sh", "bash", "zsh", "fish", "ps1"];
const DOCUMENTS: &[&str] = &["md", "mdx", "adoc", "texi"];
/// Parts of the name of a file that is to be copied and filled in.
const TEMPLATES: &[&str] = &["example", "sample", "template", "tmpl", "dist"];

/// Words that give the topic after them another sense.
const OTHER_SENSES: &[(&str, &[&str])] = &[
    (
        "keys",
        &["hot", "shortcut", "foreign", "primary", "translation"],
    ),
    ("tokens", &["special", "added", "design", "color", "theme"]),
    ("secrets", &["external"]),
];
/// Files that make a directory a package, whatever it is called.
const MANIFESTS: &[&str] = &["cargo.toml", "package.json", "pyproject.toml", "go.mod"];

/// Whether `name` is that of the public list of certificate authorities.
pub fn is_public(name: &str) -> bool {
    matches!(name, "cacert.pem" | "ca-bundle.pem" | "ca-certificates.pem")
}

/// Whether the place of the file `path` shows that `word` in its name is only its subject.
pub fn is_subject_in(path: &Path, word: &str) -> bool {
    let is_above = |levels, name| path.iter().nth_back(levels).is_some_and(|it| it == name);
    let has_suffix = |suffixes: &[&str]| {
        suffixes
            .iter()
            .any(|it| path.extension() == Some(it.as_ref()))
    };
    let is_workflow =
        is_above(2, ".github") && is_above(1, "workflows") && has_suffix(&["yml", "yaml"]);
    let is_translation = ["locales", "locale", "i18n"]
        .iter()
        .any(|name| is_above(1, name) || is_above(2, name));
    match word {
        "passwords" if is_translation => has_suffix(&["yml", "yaml", "json", "po"]),
        "tokens" if is_above(1, "design") => has_suffix(&["json"]),
        _ => is_workflow && is_topic(word),
    }
}

/// Whether `word` is one that programs are written about.
pub fn is_topic(word: &str) -> bool {
    TOPICS.contains(&word)
}

/// Whether `word` occurs in `name` without running into a letter on either side.
pub fn contains(name: &str, word: &str) -> bool {
    let letter = char::is_alphabetic;
    name.match_indices(word).any(|(start, _)| {
        let joined_before = word.starts_with(letter) && name[..start].ends_with(letter);
        let joined_after = word.ends_with(letter) && name[start + word.len()..].starts_with(letter);
        !joined_before && !joined_after
    })
}

/// Whether `word`, which is in `name`, makes the file sensitive.
pub fn marks(word: &str, name: &str) -> bool {
    let (stem, suffix) = split(name);
    if name == word {
        true
    } else if (is_template(name) && !is_template(word)) || has_other_sense(word, name) {
        false
    } else if !word.chars().all(char::is_alphanumeric) {
        // As `.env` is in `vite.env.d.ts`.
        !SOURCE.contains(&suffix) || name.starts_with(word) || name.ends_with(word)
    } else if LISP.contains(&suffix) {
        // Emacs's users keep their credentials in such files.
        matches!(word, "secrets" | "passwords")
    } else if !is_topic(word) {
        true
    } else if SCRIPTS.contains(&suffix) || DOCUMENTS.contains(&suffix) {
        stem.trim_start_matches('.') == word && !matches!(word, "keys" | "tokens")
    } else {
        !SOURCE.contains(&suffix)
    }
}

/// Whether the file `name` may hold secrets just for the directory that it is in.
pub fn is_data(name: &str) -> bool {
    let (stem, suffix) = split(name);
    !SOURCE.contains(&suffix)
        && !LISP.contains(&suffix)
        && stem != "readme"
        && !MANIFESTS.contains(&name)
        && !is_template(name)
}

/// As `keys` has in `hot-keys.org`, but not in `hot-keys-and-api-keys.org`.
fn has_other_sense(word: &str, name: &str) -> bool {
    let Some((_, qualifiers)) = OTHER_SENSES.iter().find(|(topic, _)| *topic == word) else {
        return false;
    };
    name.match_indices(word).all(|(start, _)| {
        let before = name[..start]
            .strip_suffix(['-', '_', ' '])
            .unwrap_or_default();
        let last = before.rsplit(|it: char| !it.is_alphabetic()).next();
        last.is_some_and(|last| qualifiers.contains(&last))
    })
}

fn split(name: &str) -> (&str, &str) {
    let name = name.strip_suffix(".gz").unwrap_or(name);
    name.rsplit_once('.').unwrap_or((name, ""))
}

/// As `.env.example` and `secrets.sample.yml` are, but not `example.com.env`.
fn is_template(name: &str) -> bool {
    let (stem, suffix) = split(name);
    let last_word = stem.rsplit(['.', '-', '_']).next().unwrap_or_default();
    let is_host = matches!(suffix, "com" | "org" | "net");
    TEMPLATES
        .iter()
        .any(|word| suffix.rsplit(['-', '_']).next() == Some(word))
        || (TEMPLATES.contains(&last_word) && !is_host)
}
