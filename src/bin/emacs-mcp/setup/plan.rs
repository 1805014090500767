//! The steps of a set-up, which can be shown before they are taken.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{self, Command, Output, Stdio};

use mcp_server_native::protocol::Json;

use super::bridge::{find_program, shell_line};

/// Marks the files that are ours alone. Those of earlier versions must still be known by it.
pub const SIGNATURE: &str = "Connects to Emacs. Written and replaced by emacs-mcp setup.";

enum Step {
    Write(PathBuf, String),
    Delete(PathBuf),
    /// Removes a directory of ours, unless the user has put something there.
    Tidy(PathBuf),
    Run(Vec<String>),
    Say(String),
}

pub struct Plan {
    pub is_removal: bool,
    steps: Vec<Step>,
}

impl Plan {
    pub fn new(is_removal: bool) -> Self {
        let steps = Vec::new();
        Self { is_removal, steps }
    }

    pub fn is_empty(&self) -> bool {
        self.steps.iter().all(|step| matches!(step, Step::Say(_)))
    }

    /// Plans for `file`, which is ours alone, to hold `text` or to go.
    pub fn own(&mut self, file: &Path, text: String) -> io::Result<()> {
        match read(file)? {
            Some(old) if !old.contains(SIGNATURE) && self.is_removal => {
                self.say(format!("{} is not ours, and stays.", file.display()));
            }
            Some(old) if !old.contains(SIGNATURE) => {
                return Err(problem(file, "it is not ours. Move it away first"));
            }
            Some(_) if self.is_removal => self.delete(file),
            old if self.is_removal || old.as_ref() == Some(&text) => {}
            _ => self.write(file, text)?,
        }
        Ok(())
    }

    /// Like [`Self::own`], for the file `name` in a `directory` that is ours too.
    pub fn own_json(&mut self, directory: &Path, name: &str, value: &Json) -> io::Result<()> {
        let (file, planned) = (directory.join(name), self.steps.len());
        self.own(&file, format!("{value:#}\n"))?;
        if let [Step::Delete(_)] = self.steps[planned..] {
            let parents = file.ancestors().skip(1);
            let ours = parents.take_while(|parent| parent.starts_with(directory));
            self.steps.extend(ours.map(|it| Step::Tidy(it.into())));
        }
        Ok(())
    }

    pub fn write(&mut self, file: &Path, text: String) -> io::Result<()> {
        if file.metadata().is_ok_and(|it| it.permissions().readonly()) {
            return Err(problem(file, "it is read-only"));
        }
        self.steps.push(Step::Write(file.into(), text));
        Ok(())
    }

    pub fn delete(&mut self, file: &Path) {
        self.steps.push(Step::Delete(file.into()));
    }

    pub fn run(&mut self, words: Vec<String>) -> io::Result<()> {
        host_program(&words[0])?;
        self.steps.push(Step::Run(words));
        Ok(())
    }

    pub fn say(&mut self, text: String) {
        self.steps.push(Step::Say(text));
    }

    /// Prints each step, and takes it unless this is a `dry_run`.
    pub fn carry_out(self, dry_run: bool) -> io::Result<()> {
        for step in self.steps {
            if !dry_run {
                step.take()?;
            }
            // A reader that has gone must not leave the set-up half done.
            let _ = io::stdout().write_all(step.report(dry_run).as_bytes());
        }
        Ok(())
    }
}

impl Step {
    fn take(&self) -> io::Result<()> {
        match self {
            Self::Write(file, text) => replace(file, text).map_err(|error| problem(file, error)),
            Self::Delete(file) => fs::remove_file(file).map_err(|error| problem(file, error)),
            Self::Tidy(directory) => fs::remove_dir(directory).or(Ok(())),
            Self::Run(words) => match output_of(words)? {
                output if output.status.success() => Ok(()),
                output => Err(failure(words, &output)),
            },
            Self::Say(_) => Ok(()),
        }
    }

    fn report(&self, dry_run: bool) -> String {
        let (done, planned, what) = match self {
            Self::Write(file, _) => ("Wrote", "Would write", file.display().to_string()),
            Self::Delete(file) => ("Deleted", "Would delete", file.display().to_string()),
            Self::Run(words) => ("Ran", "Would run", shell_line(words)),
            Self::Tidy(_) => return String::new(),
            Self::Say(text) => return format!("{text}\n"),
        };
        format!("{} {what}\n", if dry_run { planned } else { done })
    }
}

/// The text of `file`, or `None` if there is no such file.
pub fn read(file: &Path) -> io::Result<Option<String>> {
    match file.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound && !file.is_symlink() => Ok(None),
        Ok(metadata) if !metadata.is_file() => Err(problem(file, "it is no regular file")),
        _ => fs::read_to_string(file).map_or_else(|it| Err(problem(file, it)), |it| Ok(Some(it))),
    }
}

/// The object in `file`, which is empty if the file is absent or blank.
pub fn read_object(file: &Path) -> io::Result<Json> {
    let text = read(file)?.filter(|text| !text.trim().is_empty());
    let object = serde_json::from_str(text.as_deref().unwrap_or("{}"));
    object
        .map(Json::Object)
        .map_err(|error| problem(file, format!("it is no JSON object ({error})")))
}

pub fn problem(file: &Path, reason: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("Cannot use {}: {reason}.", file.display()))
}

/// Runs a host's command where no project's settings apply.
pub fn output_of(words: &[String]) -> io::Result<Output> {
    let program = std::path::absolute(host_program(&words[0])?)?;
    let mut command = Command::new(&program);
    let command = command.args(&words[1..]).current_dir("/");
    let output = command.stdin(Stdio::null()).output();
    output.map_err(|error| problem(&program, error))
}

pub fn failure(words: &[String], output: &Output) -> io::Error {
    let said = [&output.stdout[..], &output.stderr].concat();
    let said = String::from_utf8_lossy(&said);
    io::Error::other(format!("{} failed: {}", shell_line(words), said.trim()))
}

fn host_program(name: &str) -> io::Result<PathBuf> {
    find_program(Path::new(name)).ok_or_else(|| {
        io::Error::other(format!(
            "{name} is not on the PATH. Install it, or run this in a shell that finds it."
        ))
    })
}

/// Replaces `file` in one step. A link stays a link, and the permissions stay.
fn replace(file: &Path, text: &str) -> io::Result<()> {
    let file = file.canonicalize().unwrap_or(file.into());
    file.parent().map_or(Ok(()), fs::create_dir_all)?;
    let permissions = file.metadata().ok().map(|it| it.permissions());
    let draft = file.with_extension(format!("{}.tmp", process::id()));
    let mut stream = OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(permissions.as_ref().map_or(0o666, PermissionsExt::mode))
        .open(&draft)?;
    let written = (stream.write_all(text.as_bytes()))
        .and_then(|()| permissions.map_or(Ok(()), |kept| stream.set_permissions(kept)))
        .and_then(|()| fs::rename(&draft, file));
    written.inspect_err(|_| drop(fs::remove_file(&draft)))
}
