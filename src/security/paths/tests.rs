use std::fs;
use std::os::unix::fs::symlink;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::*;

const PATTERNS: &[&str] = &[
    "~/.netrc*",
    "~/.ssh/",
    "~/.kube/config",
    "/etc/shadow",
    "deploy/vault/",
    "~/[old] {keys}/",
    ".env",
    "*.pem",
    "id_?.pub",
    "~/Ärzte/",
    "/srv/**/environ",
    "keys",
    "tokens",
    "passwords",
    "credentials",
    "secrets",
    "secrets/",
    "private",
    "settings.py",
];

struct Home {
    _directory: TempDir,
    path: PathBuf,
    rules: Rules,
}

impl Home {
    fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let path = resolve(directory.path());
        let sensitive: Vec<_> = PATTERNS.iter().map(|&pattern| pattern.into()).collect();
        let allowed = ["~/.ssh/known_hosts".into(), ".env.example".into()];
        let rules = Rules::new(&sensitive, &allowed, &[path.join("emacs")], &path).unwrap();
        Self {
            _directory: directory,
            path,
            rules,
        }
    }

    fn place(&self, name: &str) -> PathBuf {
        let file = self.path.join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        file
    }

    fn write(&self, name: &str) -> PathBuf {
        let file = self.place(name);
        fs::write(&file, "text").unwrap();
        file
    }

    fn link(&self, name: &str, target: &str) {
        symlink(self.path.join(target), self.place(name)).unwrap();
    }

    fn origin(&mut self, name: &str) -> Option<String> {
        let origin = self.rules.sensitive_origin(&self.path.join(name))?;
        let short = origin.strip_prefix(&self.path).unwrap_or(&origin);
        Some(short.to_string_lossy().into())
    }
}

#[test]
fn patterns_match_what_they_name() {
    let mut home = Home::new();
    for name in [
        ".netrc",
        ".netrc.gpg",
        ".ssh",
        ".ssh/a/b",
        ".SSH/id",
        ".kube/config",
        "/etc/shadow",
        "p/deploy/vault/x",
        "[old] {keys}/x",
        "p/.env",
        "p/.env.local",
        "p/prod.env",
        "p/A.PEM",
        "p/id_é.pub",
        "ärzte/x",
        ".ssh/two\nlines",
        "/srv/environ",
        "/srv/1/task/2/environ",
        "p/keys",
        "p/api_keys.txt",
        "p/Keys2.json",
        "p/secrets.el",
        "p/my-secrets.el.gz",
        "p/secrets.sh",
        "p/Secrets/prod/db.txt",
        "p/private.py",
        "p/local_settings.py",
        "p/.env.js",
        "p/example.com.env",
        "p/tokens.json",
        "p/design/tokens.txt",
        "p/design/secrets.json",
        "p/locales/en/secrets.yml",
        "p/locales/passwords.txt",
        "p/locales/en/old/passwords.yml",
        "p/.github/secrets.yml",
        "p/.github/workflows/secrets.txt",
        "p/.github/workflows/.env",
        "p/hot-keys-and-api-keys.org",
        "p/snapshot-keys.txt",
        "p/my-cacert.pem",
        "p/secrets/cacert.pem",
        "p/secrets/config.toml",
    ] {
        assert_eq!(home.origin(name).as_deref(), Some(name));
    }
}

#[test]
fn near_misses_and_exceptions_are_not_sensitive() {
    let mut home = Home::new();
    for name in [
        "p/.netrc",
        ".sshd/id",
        ".kube/config2",
        "p/deploy/vaults/x",
        "p/.envrc",
        "p/environment",
        "p/a.pem.txt",
        "p/id_ab.pub",
        "p/redeploy/vault/x",
        "/srv/1/my-environ",
        "p/monkeys.txt",
        "p/keyset",
        "p/ékeys",
        "p/keys/readme",
        "p/keys.ts",
        "p/add_foreign_keys.sql~",
        "p/rotate-secrets.sh",
        "p/keys.md",
        "p/locales/en/passwords.yml",
        "p/design/tokens.json",
        "p/special_tokens_map.json",
        "p/added_tokens.json",
        "p/docs/credentials.rst",
        "p/hot-keys.org",
        "p/.github/workflows/rotate-keys.yml",
        "p/k8s/external-secrets.yaml",
        "p/tokens.l",
        "p/foreign_keys.test",
        "p/src/secrets/Cargo.toml",
        "p/cacert.pem",
        "p/vite.env.d.ts",
        "p/.env.sample",
        "p/secrets.example.yml",
        "p/secrets/mod.rs",
        "p/secrets/README.md",
        "p/init-keys.el",
        "p/init-keys.elc",
        "p/init-keys.el~",
        "p/#init-keys.el#",
        "emacs/lisp/secrets.el",
        ".ssh/known_hosts",
        ".ssh/known_hosts~",
        "p/.env.example",
        "p/~",
        "p/#",
        "/",
    ] {
        assert_eq!(home.origin(name), None, "{name}");
    }
}

#[test]
fn case_and_composition_are_folded_on_both_sides() {
    for (pattern, name) in [
        ("/Ärzte/", "/a\u{308}RZTE/x"),
        ("/A\u{308}rzte/", "/ärzte"),
        ("/ΚΛΕΙΔΙΆΣ", "/κλειδια\u{301}ς"),
        ("/ключ.*", "/КЛЮЧ.txt"),
        ("/\u{d55c}/", "/\u{1112}\u{1161}\u{11ab}/x"),
        ("id_?.pub", "/id_e\u{301}.pub"),
        ("id_?.pub", "/id_İ.pub"),
        ("id_??.pub", "/id_鍵🔑.pub"),
        ("*.key", "/a.\u{212a}ey"),
        (".netrc*", "/.netrc\u{301}"),
        ("clés", "/mes-CLE\u{301}S.txt"),
        ("cle\u{301}s", "/mes-clés.txt"),
    ] {
        let patterns = Patterns::sensitive(&[pattern.into()], Path::new("/h")).unwrap();
        assert!(patterns.matches(Path::new(name)), "{pattern} {name}");
    }
}

#[test]
fn an_exception_minds_case_but_not_composition() {
    let allowed = Patterns::allowed(&["/Ärzte/".into()], Path::new("/h")).unwrap();
    assert!(allowed.matches(Path::new("/A\u{308}rzte/x")));
    assert!(!allowed.matches(Path::new("/ärzte/x")));
    assert!(!allowed.matches(Path::new("/Arzte/x")));
}

#[test]
fn backups_and_auto_saves_count_as_their_original() {
    let mut home = Home::new();
    for name in ["a.pem~", "a.pem.~12~", "#a.pem#", ".#a.pem", "a.pem.~HEAD~"] {
        assert_eq!(home.origin(name).as_deref(), Some("a.pem"), "{name}");
    }
    let flat = format!("{}/.ssh/a!!b", home.path.display()).replace('/', "!");
    for name in [format!("backups/{flat}~"), format!("saves/#{flat}#")] {
        assert_eq!(home.origin(&name).as_deref(), Some(".ssh/a!b"), "{name}");
    }
}

#[test]
fn links_to_a_sensitive_file_count() {
    let mut home = Home::new();
    let key = home.write(".ssh/deep/id");
    home.link("p/notes", ".ssh/deep/id");
    home.link("p/folder", ".ssh");
    home.link("p/dangling", ".ssh/new");
    home.link("p/.env.example", ".ssh/deep/id");
    home.link("emacs/x.el", ".ssh/deep/id");
    fs::hard_link(key, home.place("p/hard")).unwrap();
    for name in [
        "p/notes",
        "p/folder/deep/id",
        "p/hard",
        "p/.env.example",
        "emacs/x.el",
    ] {
        assert_eq!(home.origin(name).as_deref(), Some(".ssh/deep/id"), "{name}");
    }
    assert_eq!(home.origin("p/dangling").as_deref(), Some(".ssh/new"));
    fs::hard_link(home.write("p/.env"), home.place("p/copy")).unwrap();
    assert_eq!(home.origin("p/copy").as_deref(), Some("p/.env"));
}

#[test]
fn the_targets_of_sensitive_links_count_once_they_are_made() {
    let mut home = Home::new();
    home.write("dotfiles/ssh/id");
    assert_eq!(home.origin("dotfiles/netrc"), None);
    // Directory times are coarse, and the links must not fall in the same tick.
    std::thread::sleep(std::time::Duration::from_millis(20));
    home.link(".netrc", "dotfiles/netrc");
    home.link(".ssh", "dotfiles/ssh");
    home.link(".ssh/work", "drive/work");
    assert_eq!(home.origin("dotfiles/netrc").as_deref(), Some(".netrc"));
    assert_eq!(home.origin("dotfiles/netrc~").as_deref(), Some(".netrc"));
    assert_eq!(home.origin("dotfiles/ssh/id").as_deref(), Some(".ssh/id"));
    assert_eq!(home.origin("drive/work").as_deref(), Some(".ssh/work"));
    assert_eq!(home.origin("dotfiles/vimrc"), None);
}

#[test]
fn a_cycle_of_links_ends() {
    let mut home = Home::new();
    home.link("a", "b/b");
    home.link("b", "a/a");
    assert_eq!(home.origin("a"), None);
}

#[test]
fn a_directory_above_a_sensitive_file_is_known() {
    let home = Home::new();
    let config = home.write(".kube/config");
    assert_eq!(
        home.rules.sensitive_below(&home.path.join(".kube")),
        Some(config)
    );
    assert_eq!(home.rules.sensitive_below(&home.path.join("p")), None);
}

#[test]
fn any_directory_may_be_home_on_another_host() {
    let rules = Home::new().rules;
    for name in [
        "/root/.ssh/id",
        "/~/.netrc",
        "/etc/x/../shadow",
        "/srv/a.pem~",
    ] {
        assert!(rules.is_sensitive_elsewhere(Path::new(name)), "{name}");
    }
    assert!(!rules.is_sensitive_elsewhere(Path::new("/etc/hosts")));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_spelling_hides_a_file_in_a_sensitive_tree(
        detours in prop::collection::vec(prop::sample::select(&["./", "x/../", "p/up/", ".//"]), 0..6),
        name in "[^/\0.][^/\0]{0,12}",
    ) {
        let mut home = Home::new();
        home.link("p/up", ".");
        let spelling = format!("{}.ssh/{name}", detours.concat());
        prop_assert!(home.origin(&spelling).is_some());
    }

    #[test]
    fn resolving_agrees_with_the_kernel(
        steps in prop::collection::vec(prop::sample::select(&["a", "b", "..", ".", "l", "r"]), 0..5),
    ) {
        let home = Home::new();
        home.write("a/b/a/file");
        home.link("l", "a/b");
        symlink("../..", home.path.join("a/b/r")).unwrap();
        let path = home.path.join(steps.join("/"));
        let resolved = resolve(&path);
        prop_assert_eq!(&resolve(&resolved), &resolved);
        if let Ok(real) = path.canonicalize() {
            prop_assert_eq!(resolved, real);
        }
    }

    #[test]
    fn a_word_matches_only_between_separators(before in "[a-j_. -]{0,3}", after in "[a-d_. -]{0,3}") {
        let patterns = Patterns::sensitive(&["keys".into()], Path::new("/h")).unwrap();
        let apart = !before.ends_with(char::is_alphabetic) && !after.starts_with(char::is_alphabetic);
        prop_assert_eq!(patterns.matches(Path::new(&format!("/p/{before}keys{after}"))), apart);
    }

    #[test]
    fn any_name_is_a_pattern_for_itself(name in r"[a-c\[\]{},!\\^é *?-]{1,10}") {
        let file = format!("/no-such-directory/{name}");
        let patterns = Patterns::sensitive(std::slice::from_ref(&file), Path::new("/h")).unwrap();
        prop_assert!(patterns.matches(Path::new(&file)));
        prop_assert!(!patterns.matches(Path::new("/elsewhere/x")));
    }
}

/// What the absolute `pattern` means, as a regex over characters.
fn meaning(pattern: &str) -> regex::Regex {
    let parts = pattern.split('/').skip(1).map(|part| match part {
        "**" => "(/.*)?".to_owned(),
        part => format!("/{}", regex::escape(part))
            .replace(r"\*", "[^/]*")
            .replace(r"\?", "[^/]"),
    });
    regex::Regex::new(&format!("(?s)^{}(/.*)?$", parts.collect::<String>())).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 512,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn wildcards_count_characters_and_not_bytes(
        pattern in r"(/([aé鍵🔑*?*?]{1,3}|\*\*|[*?][.,{\[\n]\*?)){1,3}",
        paths in prop::collection::vec(r"(/[aé鍵🔑][aé鍵🔑.,{\[\n]{0,2}){1,3}", 64),
    ) {
        let patterns = Patterns::allowed(std::slice::from_ref(&pattern), Path::new("/h")).unwrap();
        let meaning = meaning(&pattern);
        for path in paths {
            prop_assert_eq!(patterns.matches(Path::new(&path)), meaning.is_match(&path), "{}", path);
        }
    }
}
