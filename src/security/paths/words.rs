//! When a word in a file's name says that the file holds secrets.
//!
//! `tokens.txt` has tokens, while `tokens.rs` is about them. All names here are in
//! lower case.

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
    "kt", "kts", "less", "lisp", "lua", "m", "map", "mjs", "ml", "mli", "mm", "mts", "nim", "nix",
    "php", "pl", "pm", "proto", "py", "pyi", "r", "rb", "rkt", "rs", "s", "sass", "scala", "scm",
    "scss", "sol", "sql", "svelte", "svg", "swift", "tf", "ts", "tsx", "vim", "vue", "zig",
];
const LISP: &[&str] = &["el", "elc", "eln"];
const SCRIPTS: &[&str] = &["sh", "bash", "zsh", "fish", "ps1"];
const DOCUMENTS: &[&str] = &["md", "mdx", "rst", "adoc", "texi"];
/// Parts of the name of a file that is to be copied and filled in.
const TEMPLATES: &[&str] = &["example", "sample", "template", "tmpl", "dist"];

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
    } else if is_template(name) && !is_template(word) {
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
    !SOURCE.contains(&suffix) && !LISP.contains(&suffix) && stem != "readme" && !is_template(name)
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
