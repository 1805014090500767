use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{offers, starts_with, words};

#[test]
fn a_prefix_matches_whole_words_however_they_are_quoted() {
    for (line, prefix) in [
        ("pytest", "pytest"),
        (" pytest\t-x  tests/*.py ", "pytest"),
        ("pytest -k 'a and (b or c)' \"x; y\" a\\;b", "pytest"),
        ("'py'te\"st\" -x", "pytest -x"),
        ("git diff HEAD^ HEAD~2 -- a#b", "git  diff"),
        ("CI=1 make test", "CI='1' make"),
        ("./prüfen 日本", "./prüfen"),
    ] {
        assert!(starts_with(line, prefix), "{line}");
    }
    for (line, prefix) in [
        ("pytest2", "pytest"),
        ("./pytest", "pytest"),
        ("'pytest -x'", "pytest"),
        ("pytest\u{a0}-x", "pytest"),
        ("git", "git diff"),
        ("git difftool", "git diff"),
        ("PATH=. pytest", "pytest"),
        ("'CI=1' make", "CI=1 make"),
        ("CI=1 make", "CI=1"),
        ("ls *", "ls '*'"),
        ("pytest", ""),
        ("pytest", " "),
        ("pytest; ls", "pytest; ls"),
    ] {
        assert!(!starts_with(line, prefix), "{line}");
    }
}

#[test]
fn only_one_simple_command_matches() {
    for rest in [
        "| ls",
        "; ls",
        "&& ls",
        "&",
        "\nls",
        "\rls",
        "> a",
        "2>&1",
        "< a",
        "<(ls)",
        "$(ls)",
        "`ls`",
        "$A",
        "\"$(ls)\"",
        "\"`ls`\"",
        "!!",
        "*(e:ls:)",
        "# a",
        "'a",
        "\"a",
        "\\",
        "\\\nls",
        "'\\' '; ls #'",
        "\0",
        "\u{fffd}",
    ] {
        let line = format!("pytest {rest}");
        assert!(!starts_with(&line, "pytest"), "{line}");
        assert!(offers(&line).is_empty(), "{line}");
    }
}

#[test]
fn the_first_offer_names_the_task() {
    for (line, offer) in [
        ("pytest tests -x", "pytest"),
        (".venv/bin/pytest -q", ".venv/bin/pytest"),
        ("python3.12 -m pytest -k cart", "python3.12 -m pytest"),
        ("python manage.py test", "python manage.py"),
        ("uv run python -m pytest -x", "uv run python -m pytest"),
        ("npx jest cart", "npx jest"),
        ("npm run test:unit -- -u", "npm run test:unit"),
        ("npm test", "npm test"),
        ("cargo test --lib", "cargo test"),
        (" RUST_LOG=debug cargo test a", "RUST_LOG=debug cargo test"),
        ("git status --short", "git status"),
        ("git -C sub status", "git -C sub status"),
        ("make check V=1", "make check"),
        ("make -j4", "make"),
    ] {
        assert_eq!(offers(line).first(), Some(&offer), "{line}");
    }
    assert_eq!(
        offers("cargo test --lib a"),
        ["cargo test", "cargo", "cargo test --lib"]
    );
}

#[test]
fn what_would_allow_anything_is_not_offered() {
    for line in [
        "",
        "A=1",
        "sh -c ls",
        "python",
        "python -c pass",
        "python -m",
        "/usr/bin/env ls",
        "sudo make",
        "rm a",
        "uv run",
        "uv run bash -c ls",
        "npx -y jest",
    ] {
        assert!(offers(line).is_empty(), "{line}");
    }
}

fn quoted(word: &str, style: u8) -> String {
    match style {
        0 => word.chars().map(|c| format!("\\{c}")).collect(),
        1 => word
            .chars()
            .map(|c| match c {
                '\'' | '\\' => format!("\\{c}"),
                _ => format!("'{c}'"),
            })
            .collect(),
        _ => word
            .chars()
            .map(|c| match c {
                '$' | '`' | '!' => format!("\\{c}"),
                '"' | '\\' => format!("\"\\{c}\""),
                _ => format!("\"{c}\""),
            })
            .collect(),
    }
}

fn spelled(words: &[String], style: u8) -> String {
    let words: Vec<_> = words.iter().map(|word| quoted(word, style)).collect();
    words.join(" ")
}

const WORD: &str = r#"[ab é|&;<>()$`!#*~'"\\]{1,3}"#;

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_match_is_a_prefix_of_the_words(
        line in prop::collection::vec(WORD, 1..5),
        other in WORD,
        length in 1..5usize,
        styles in (0..3u8, 0..3u8),
    ) {
        let command = spelled(&line, styles.0);
        let mut prefix = line[..length.min(line.len())].to_vec();
        prop_assert!(starts_with(&command, &spelled(&prefix, styles.1)));
        prefix.last_mut().unwrap().push_str(&other);
        prop_assert!(!starts_with(&command, &spelled(&prefix, styles.1)));
    }

    #[test]
    fn an_operator_between_words_ends_every_match(
        line in prop::collection::vec(WORD, 1..4),
        operator in "[|&;<>()$`\n]",
        style in 0..3u8,
    ) {
        let start = spelled(&line, style);
        let command = format!("{start}{operator} {start}");
        prop_assert!(!starts_with(&command, &spelled(&line[..1], style)));
    }

    #[test]
    fn each_offer_matches_its_command(
        line in r#"((A=1|uv|run|python|-m|git|-x|a|'b c'|\\ |é)[ \t]{0,2}){1,6}"#,
    ) {
        for offer in offers(&line) {
            prop_assert!(starts_with(&line, offer), "{offer:?}");
        }
    }

    /// The shell is the judge: it must run the one command, with the words that were seen here.
    #[test]
    fn the_shell_agrees_on_what_matches(
        rests in prop::collection::vec(r#"([ab =#\\'"]|[ab =#\\'";|&$`(){*]){0,8}"#, 20),
    ) {
        let (mut script, mut expected) = (String::from("set -f\n"), String::new());
        for line in rests.iter().map(|rest| format!("printf '<%s>' - {rest}")) {
            if starts_with(&line, "printf") {
                script += &format!("{line}\n");
                for word in &words(&line).unwrap()[2..] {
                    let parts: Vec<_> =
                        word.text.split("\\\\").map(|part| part.replace('\\', "")).collect();
                    expected += &format!("<{}>", parts.join("\\"));
                }
            }
        }
        let output = Command::new("sh").args(["-c", &script]).output().unwrap();
        prop_assert_eq!(String::from_utf8_lossy(&output.stdout), expected, "{}", script);
        prop_assert!(output.stderr.is_empty());
    }
}
