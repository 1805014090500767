//! The prefixes that a question about a command offers.
//!
//! A useful prefix names a task, as `cargo test` does. `python` and `sudo` name none.

use super::{is_assignment, words};

/// What these run, destroy or send is all in their arguments.
const UNBOUNDED: &str = ". awk builtin busybox cd chmod chown chroot command coproc cp curl dd \
    doas emacs emacsclient env eval exec find flock gawk kill killall ln mv nc nice nohup \
    parallel pkexec pkill rm rmdir rsync scp sed setsid shred socat source ssh stdbuf strace su \
    sudo tee time timeout truncate watch wget xargs";
/// These run the script or the module that follows.
const INTERPRETERS: &str = "Rscript bash csh dash fish julia ksh lua node osascript perl php \
    pwsh pypy python ruby sh tcsh zsh";
/// These run the command that follows.
const LAUNCHERS: &str = "bunx npx pnpx uvx";
/// These do so after `run`, `exec` or `dlx`.
const ENVIRONMENTS: &str = "bun bundle cabal conda deno hatch npm pdm pipenv pipx pixi pnpm \
    poetry rye stack uv yarn";
/// Options may come before their subcommand, so that no early word names the task.
const SUITES: &str = "apt aws az brew cargo docker dotnet gcloud gh git go helm hg jj kubectl \
    pip podman svn systemctl terraform";
/// A plain word after these is a file or a filter, and no subcommand.
const SINGLE_TASKS: &str = "ava black ctest eslint flake8 jest ls mocha mypy nox phpunit \
    prettier pylint pyright pytest rspec rubocop shellcheck tox tsc unittest vitest";

/// Prefixes of LINE, the likeliest first. There is none unless it is one simple command.
pub fn offers(line: &str) -> Vec<&str> {
    let words = words(line).unwrap_or_default();
    let texts: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
    let program = texts.iter().take_while(|text| is_assignment(text)).count();
    let Some((usual, least)) = task(&texts, program) else {
        return Vec::new();
    };
    let mut lengths = vec![usual, least];
    lengths.dedup();
    lengths.extend((usual < words.len()).then_some(usual + 1));
    lengths
        .into_iter()
        .map(|length| line[..words[length - 1].end].trim_start_matches([' ', '\t']))
        .collect()
}

/// How many of WORDS name the task of the program at the index AT, and how many name that program.
fn task(words: &[&str], mut at: usize) -> Option<(usize, usize)> {
    loop {
        let program = words.get(at).filter(|word| !word.starts_with('-'))?;
        let name = program.rsplit('/').next().unwrap_or(program);
        let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let among = |names: &str| names.split(' ').any(|it| it == name || it == unversioned);
        let next = words.get(at + 1).copied().unwrap_or_default();
        if among(UNBOUNDED) {
            return None;
        } else if among(LAUNCHERS) {
            at += 1;
        } else if (among(INTERPRETERS) && next == "-m" && name.starts_with("py"))
            || (among(ENVIRONMENTS) && matches!(next, "run" | "exec" | "dlx"))
        {
            at += 2;
        } else if among(INTERPRETERS) {
            return (!next.is_empty() && !next.starts_with('-')).then_some((at + 2, at + 2));
        } else if is_subcommand(next) && !among(SINGLE_TASKS) {
            return Some((at + 2, at + 1));
        } else if among(SUITES) || among(ENVIRONMENTS) {
            return Some((words.len(), at + 1));
        } else {
            return Some((at + 1, at + 1));
        }
    }
}

fn is_subcommand(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_lowercase())
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
}
