//! Made-up credentials are put together here, so that no scanner takes them for real.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn filler(length: usize) -> String {
    "a1B2c3D4".chars().cycle().take(length).collect()
}

fn fence(side: &str) -> String {
    format!("-----{side} RSA PRIVATE KEY-----")
}

fn key_lines() -> Vec<String> {
    vec![
        fence("BEGIN"),
        filler(64),
        filler(64),
        "dGFpbA==".into(),
        fence("END"),
    ]
}

#[track_caller]
fn check(before: &str, secret: &str, after: &str, kind: &str) {
    let text = format!("{before}{secret}{after}");
    assert_eq!(redact(&text), format!("{before}{}{after}", marker(kind)));
}

#[test]
fn tokens_go_wherever_they_stand() {
    let tokens = [
        format!("ghp_{}", filler(36)),
        format!("github_pat_{}", filler(82)),
        format!("glpat-{}", filler(20)),
        format!("AKIA{}", filler(16).to_uppercase()),
        format!("AIza{}", filler(35)),
        format!("sk-ant-api03-{}", filler(90)),
        format!("sk-{}", filler(48)),
        format!("xoxb-1234-{}", filler(24)),
        format!("sk_live_{}", filler(24)),
        format!("npm_{}", filler(36)),
        format!("eyJ{0}.eyJ{0}.{0}", filler(20)),
    ];
    for token in &tokens {
        for (before, after) in [("", ""), ("key=\"", "\""), ("x\\n", "\\n"), ("日本", "語")] {
            check(before, token, after, "token");
        }
    }
}

#[test]
fn credentials_known_by_their_surroundings_go() {
    check("aws_secret_access_key = ", &filler(40), "\n", "token");
    check("Authorization: Bearer ", &filler(30), "\r\n", "token");
    check("https://me:", &filler(12), "@example.org/", "password");
}

#[test]
fn netrc_passwords_go_in_every_layout() {
    for (before, secret, after) in [
        ("machine example.org login me password ", "hunter2", "\n"),
        ("machine box login me port 993 password ", "pä$s", " x"),
        (
            "machine example.org password ",
            "\"two words\"",
            " login me",
        ),
        ("default login me password ", "x", ""),
        ("# machine box login me password ", "hunter2", ""),
        ("# machine example.org login me password ", "abc", ""),
        ("\"machine box login me password ", "abc", " port 1\""),
        ("@@\n+machine box login me password ", "abc", ""),
        ("machine box\r\n  login me\r\n  password ", "abc", "\r\n"),
        (
            "1\tmachine box\n2\t login me\n3\t password ",
            "abc",
            "\n4\t",
        ),
        ("machine box\\nlogin me\\npassword ", "abc", "\\nmore"),
    ] {
        check(before, secret, after, "password");
    }
}

#[test]
fn private_keys_go_however_they_are_cut_or_decorated() {
    let lines = key_lines();
    for joint in ["\n", "\r\n", "\\n", "\n  12\t", "\\n\" +\n      \""] {
        for part in [&lines[..], &lines[..3], &lines[2..]] {
            let text = format!("before\n{}\nafter all", part.join(joint));
            let clean = redact(&text);
            assert!(
                !clean.contains("a1B2") && !clean.contains("dGFp"),
                "{clean}"
            );
            assert!(
                clean.starts_with("before\n") && clean.ends_with("\nafter all"),
                "{clean}"
            );
        }
    }
    assert!(!redact(&lines[..4].join("\n")).contains("dGFp"));
}

#[test]
fn a_key_keeps_its_lines() {
    let key = marker("private-key");
    let expected = [fence("BEGIN"), key.clone(), key.clone(), key, fence("END")];
    for joint in ["\n", "\r\n", "\\n", "\n  12\t"] {
        assert_eq!(redact(&key_lines().join(joint)), expected.join(joint));
    }
}

#[test]
fn a_long_word_near_a_fence_is_no_key() {
    for word in [
        "AbstractSingletonProxyFactoryBeanOfVersion2Parser",
        &"3f78".repeat(16),
    ] {
        for text in [
            format!("class {word}:\n    end = {:?}", fence("END")),
            format!(
                "a = {:?}\nb = {word}\nc = {:?}",
                fence("BEGIN"),
                fence("END")
            ),
        ] {
            assert_eq!(redact(&text), text);
        }
    }
}

/// What the clues in `text` would withhold wherever it stood alone.
fn values(text: &str, nature: Nature) -> Vec<String> {
    let clues = clues::of(text, nature, "/home/me/my-shop/.env").into_iter();
    clues
        .filter(|clue| clue.lead == 0 && clue.reach <= clues::Reach::Line)
        .map(|clue| clue.text)
        .collect()
}

#[test]
fn a_credential_is_learned_from_every_format() {
    for text in [
        "DB_PASSWORD=plum-harbour",
        "\u{feff}export API_TOKEN='plum-harbour' # old\r\n",
        "A=1\nSTRIPE_KEY = \"plum-harbour\"",
        r#"{"user":"me","clientSecret":"plum-harbour","n":1}"#,
        "users:\n  - token: plum-harbour",
        "//registry.example/:_authToken=plum-harbour",
        "machine a.example login me password plum-harbour port 1",
        "db.example:5432:*:me:plum-harbour",
        "DATABASE_URL=postgres://me:plum-harbour@db/shop",
        "(setq my-api-key \"plum-harbour\")",
        "plum-harbour\nlogin: me",
    ] {
        assert_eq!(values(text, Nature::Settings), ["plum-harbour"], "{text}");
    }
    let random = filler(20);
    assert_eq!(
        values(&format!("MAILGUN={random}"), Nature::Settings),
        [random]
    );
}

#[test]
fn settings_are_not_learned() {
    let text = "DEBUG=true\nHOST=localhost\nUSE_TOKEN=false\nREGION=us-east-1\nPORT=5432\n\
        MODEL=big-model-2024-07-18\nTOKEN_URL=https://a.example/token\nAPI_KEY=your-key-here\n\
        SECRET=${OTHER}\nDB_PASSWORD=postgres\nPASSWORD=my-shop\nDB_USER=shop_app\n\
        DB_PASS=shop_app\nKEY_FILE=/etc/key\nSSH_KEY=~/.ssh/id\nEMPTY_TOKEN=\n[default]\n\
        root:x:0:0:root:/root:/bin/bash";
    assert_eq!(values(text, Nature::Settings), [""; 0]);
}

#[test]
fn decrypted_lines_are_learned_without_their_syntax() {
    let text =
        "** TODO Move the hidden money :a:\n:PROPERTIES:\nSCHEDULED: <2024-01-01>\n- pin 4711\nok";
    assert_eq!(
        values(text, Nature::Decrypted),
        ["Move the hidden money", "pin 4711"]
    );
}

#[test]
fn a_short_decrypted_line_goes_as_a_whole_line_while_it_is_decrypted() {
    learn("hazel\n", Nature::Decrypted, "nuts.org");
    check("@@\n-", "hazel", "\n", "encrypted");
    check("12\t  ", "hazel", "", "encrypted");
    assert_eq!(redact("a hazel\nhazel tree"), "a hazel\nhazel tree");
    learn("", Nature::Decrypted, "nuts.org");
    assert_eq!(redact("hazel"), "hazel");
}

#[test]
fn a_plain_password_goes_beside_its_name_until_it_is_copied() {
    learn("SHED_PASSWORD=marzipan", Nature::Settings, "shed");
    check("+SHED_PASSWORD=", "marzipan", "\n", "sensitive");
    assert_eq!(redact("some marzipan"), "some marzipan");
    known::note_copied("marzipan");
    check("some ", "marzipan", "", "sensitive");
    assert_eq!(redact("marzipans"), "marzipans");
}

#[test]
fn an_identifier_goes_only_beside_its_name() {
    let settings = "# machine learning login page password reset\n\
                    COOKIE_KEY=visitor_id\nDB_PASSWORD=my_barn_db\n\
                    PASSPHRASE=calm_otter_eats_figs\nPASSWORD=calm_otter_7";
    learn(settings, Nature::Settings, "stable");
    learn("lone_heron\n", Nature::Settings, "pond");
    let source = "visitor_id = connect('my_barn_db')  # password reset";
    assert_eq!(redact(source), source);
    check("COOKIE_KEY=", "visitor_id", "\n", "sensitive");
    for secret in ["calm_otter_eats_figs", "calm_otter_7", "lone_heron"] {
        check("x = ", secret, "", "sensitive");
    }
}

#[test]
fn a_value_outlives_its_file_and_passes_only_while_released() {
    learn(r#"TOKEN='fig"tree-77'"#, Nature::Settings, "orchard");
    learn("TOKEN=pear-tree-78", Nature::Settings, "orchard");
    check("\"", r#"fig\"tree-77"#, "\"", "sensitive");
    let unpermitted = known::as_released_now(|| redact("pear-tree-78"));
    known::release(["orchard".to_owned()].into());
    assert_eq!(unpermitted(), marker("sensitive"));
    let permitted = known::as_released_now(|| redact("pear-tree-78"));
    assert_eq!(redact("pear-tree-78"), "pear-tree-78");
    assert_eq!(redact_for_log("pear-tree-78", 12), marker("sensitive"));
    known::release([].into());
    assert_eq!(permitted(), "pear-tree-78");
    check("", "pear-tree-78", "", "sensitive");
}

#[test]
fn ordinary_text_stays() {
    let fences = format!(
        "if s.starts_with({:?}) && s.ends_with({:?})",
        fence("BEGIN"),
        fence("END")
    );
    let certificate = key_lines()
        .join("\n")
        .replace("RSA PRIVATE KEY", "CERTIFICATE");
    for text in [
        "password = form[\"password\"]",
        "(setq token (auth-source-pick-first-password :host host))",
        "# machine learning login page password reset",
        "Fix the machine learning user guide password section.",
        "the default password is empty on a machine with password login",
        "task-0123456789abcdef0123456789abcdef0123",
        "postgres://user:password@localhost/db",
        "Authorization: Bearer YOUR_ACCESS_TOKEN_HERE",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        &fences,
        &certificate,
    ] {
        assert!(matches!(redact(text), Cow::Borrowed(_)), "{text}");
    }
}

#[test]
fn only_secret_looking_variables_are_learned() {
    learn_environment([
        "SERVICE_API_KEY=made-up.value(1)",
        "PGPASSWORD=made-up-value-2",
        "DB_PASSWORD=postgres",
        "PASSWORD_STORE_DIR=somewhere-else",
        "SIGNING_KEY=/home/me/key",
        "TOKENIZERS_MODE=parallel-9",
        "UNSET_TOKEN",
    ]);
    check("is ", "made-up.value(1)", "!", "environment");
    check("", "made-up-value-2", "", "environment");
    let ordinary = "postgres somewhere-else /home/me/key parallel-9";
    assert_eq!(redact(ordinary), ordinary);
}

#[test]
fn json_is_redacted_at_any_depth() {
    let token = format!("ghp_{}", filler(36));
    let mut value = json!({"a": [1, {"b": token}], token.clone(): null});
    redact_json(&mut value);
    assert_eq!(
        value,
        json!({"a": [1, {"b": marker("token")}], marker("token"): null})
    );
}

#[test]
fn only_our_markers_are_recognised() {
    assert!(holds_marker(&format!("a {} b", marker("private-key"))));
    assert!(!holds_marker("[REDACTED] and [REDACTED:other]"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn every_clue_is_a_part_of_its_text(text in r#"(password|_KEY|://|[ =:@'é\n*a1-])*"#) {
        for clue in clues::of(&text, Nature::Decrypted, "") {
            prop_assert!(clue.lead < clue.text.len() && text.contains(&clue.text), "{clue:?}");
        }
    }

    #[test]
    fn no_mixture_hides_a_token_or_splits_a_character(
        pieces in prop::collection::vec(
            prop_oneof![
                "\\PC{0,12}",
                prop::sample::select(key_lines()),
                Just("machine a.b password ".to_owned()),
                Just("\\".to_owned()),
                Just("\n".to_owned()),
            ],
            0..12,
        ),
        place in 0..12usize,
    ) {
        let mut pieces = pieces;
        pieces.insert(place.min(pieces.len()), format!(" ghp_{} ", "Zq7".repeat(12)));
        let text = pieces.concat();
        let clean = redact(&text);
        prop_assert!(!clean.contains("Zq7Zq7") && holds_marker(&clean));
    }
}
