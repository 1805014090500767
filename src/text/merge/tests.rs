use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn merged(texts: Texts, grain: Grain) -> Option<String> {
    let merge = Merge::new(texts, grain);
    let mut text: Vec<char> = texts[1].chars().collect();
    let source: Vec<char> = texts[2].chars().collect();
    for change in merge.replacements.into_iter().rev() {
        text.splice(change.old, source[change.new].iter().copied());
    }
    merge.conflicts.is_empty().then(|| String::from_iter(text))
}

#[test]
fn changes_conflict_only_on_the_same_line_or_in_the_same_gap() {
    for (texts, expected) in [
        (["a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n"], Some("A\nb\nC\n")),
        (["a\nb\n", "é\nb\n", "a\n日\n"], Some("é\n日\n")),
        (["a\n", "a\nmine", "A\n"], Some("A\nmine")),
        (["a\nb\n", "a\nB\n", "b\n"], Some("B\n")),
        (["a\n", "A\n", "A\n"], Some("A\n")),
        (["a\n", "a\nmine\n", "A\nmine\n"], Some("A\nmine\n")),
        (["a\rb\r", "A\rb\r", "a\rb\rc\r"], Some("A\rb\rc\r")),
        (["a b\n", "A b\n", "a B\n"], None),
        (["a\n", "a\nmine\n", "a\ntheirs\n"], None),
        (["a\nb\n", "a\nB\n", "a\n"], None),
        (["a\nb\n", "a\nmine\nb\n", ""], None),
        (["a\n", "a", "a\nb\n"], None),
        (["a\n", "a\nmine\n", "A\nmine\nmore\n"], None),
        (["", "mine\n", "theirs\n"], None),
    ] {
        assert_eq!(
            merged(texts, Grain::Lines).as_deref(),
            expected,
            "{texts:?}"
        );
    }
}

#[test]
fn by_words_one_line_can_take_both_changes() {
    let by_words = |texts| merged(texts, Grain::Words);
    assert_eq!(by_words(["a b\n", "A b\n", "a B\n"]).unwrap(), "A B\n");
    assert_eq!(by_words(["a b\n", "a b!\n", "a B\n"]), None);
}

#[test]
fn a_conflict_is_placed_in_all_three_texts_by_characters() {
    let merge = Merge::new(["é\nb\n", "new\né\nB\n", "é\nbeta\n"], Grain::Lines);
    assert_eq!(merge.conflicts, [[2..4, 6..8, 2..7]]);
}

#[test]
fn long_texts_merge_and_conflict_like_short_ones() {
    let base: String = (0..=LONG_LINES).map(|n| format!("<{n}>\n")).collect();
    let with = |text: &str, line: &str, new: &str| text.replacen(line, new, 1);
    let ours = with(&base, "<7>", "mine");
    let both = merged([&base, &ours, &with(&base, "<8>", "theirs")], Grain::Lines);
    assert!(both == Some(with(&ours, "<8>", "theirs")));
    let clash = Merge::new([&base, &ours, &with(&base, "<7>", "x")], Grain::Lines);
    assert_eq!(clash.conflicts, [[28..32, 28..33, 28..30]]);
}

/// Keeps, drops, changes or adds to each numbered line, as `choices` say.
fn edited(choices: &[u8], who: &str) -> String {
    let line = |(n, choice)| match choice {
        0 => String::new(),
        1 => format!("{who} changed {n}\n"),
        2 => format!("{who} added {n}\nline {n}\n"),
        _ => format!("line {n}\n"),
    };
    choices.iter().copied().enumerate().map(line).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

    #[test]
    fn a_clean_merge_has_each_change_once(choices in prop::collection::vec((0..9u8, 0..9u8), 0..9)) {
        let (our, their): (Vec<u8>, Vec<u8>) = choices.iter().copied().unzip();
        let base = edited(&vec![9; choices.len()], "");
        let (ours, theirs) = (edited(&our, "wé"), edited(&their, "they"));
        let Some(text) = merged([&base, &ours, &theirs], Grain::Lines) else {
            let both = |pair: &[(u8, u8)]| pair.iter().any(|c| c.0 < 3) && pair.iter().any(|c| c.1 < 3);
            prop_assert!(choices.windows(2).chain(choices.chunks(1)).any(both));
            return Ok(());
        };
        let has = |text: &str, line| text.lines().any(|other| other == line);
        let mut expected: Vec<&str> = ours.lines().filter(|l| !has(&base, *l) || has(&theirs, *l)).collect();
        expected.extend(theirs.lines().filter(|line| !has(&base, *line)));
        let mut lines: Vec<&str> = text.lines().collect();
        expected.sort_unstable();
        lines.sort_unstable();
        prop_assert_eq!(lines, expected);
    }

    #[test]
    fn any_texts_merge_alike_from_either_side(
        [base, ours, theirs] in prop::array::uniform3("([abé \r]{0,2}\n){0,6}[ab]?"),
    ) {
        for grain in [Grain::Lines, Grain::Words] {
            prop_assert_eq!(merged([&base, &base, &theirs], grain), Some(theirs.clone()));
            prop_assert_eq!(merged([&base, &ours, &base], grain), Some(ours.clone()));
            prop_assert_eq!(merged([&base, &ours, &theirs], grain), merged([&base, &theirs, &ours], grain));
        }
    }
}
