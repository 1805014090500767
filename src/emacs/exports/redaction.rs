//! Redaction, and the secrets that it is told of.

use std::borrow::Cow;
use std::path::PathBuf;

use emacs::{IntoLisp, Result, Value, Vector, defun};

use crate::emacs::convert;
use crate::security::paths::Rules;
use crate::security::redaction::{self, Nature, Secret, known};
use crate::security::survey::{self, Survey};

/// Return STRING with a marker in place of each credential.
#[defun]
fn redact(string: Value<'_>) -> Result<Value<'_>> {
    match redaction::redact(&convert::text(string)?) {
        Cow::Borrowed(_) => Ok(string),
        Cow::Owned(clean) => clean.into_lisp(string.env),
    }
}

/// Return t if STRING holds a redaction marker.
#[defun]
fn redaction_marker_p(string: Value<'_>) -> Result<bool> {
    Ok(redaction::holds_marker(&convert::text(string)?))
}

/// Switch redaction on if ENABLED, and learn the secrets in ENVIRONMENT.
/// ENVIRONMENT is a vector of strings like those of `process-environment'.
#[defun]
fn redaction_configure(enabled: Value<'_>, environment: Vector<'_>) -> Result<()> {
    redaction::learn_environment(texts(environment)?.iter().map(String::as_str));
    redaction::set_enabled(enabled.is_not_nil());
    Ok(())
}

/// Return the secrets in STRING as a sorted list of (START END KIND).
#[defun]
fn secrets_in(string: Value<'_>) -> Result<Value<'_>> {
    let text = same_length_text(string)?;
    spans(string, &text, redaction::secrets(&text))
}

/// Like `mcp-server-native-secrets-in', for what STRING has from sensitive files.
/// It is the output of a program in DIRECTORY, and RULES say what is sensitive.
#[defun]
fn secrets_copied_in<'e>(
    rules: &mut Rules,
    string: Value<'e>,
    directory: Value,
) -> Result<Value<'e>> {
    let text = same_length_text(string)?;
    let places = survey::copies_in(rules, &text, &path(directory)?);
    let kind = "sensitive";
    spans(
        string,
        &text,
        places
            .into_iter()
            .map(|place| Secret { place, kind })
            .collect(),
    )
}

/// Learn the secrets in STRING, which is kept in SOURCE.
/// NATURE is "ordinary", "settings", "notes", "decrypted" or "credential".
#[defun]
fn secrets_learn(string: Value, nature: String, source: Value) -> Result<()> {
    let nature = match nature.as_str() {
        "settings" => Nature::Settings,
        "notes" => Nature::Notes,
        "decrypted" => Nature::Decrypted,
        "credential" => Nature::Credential,
        _ => Nature::Ordinary,
    };
    redaction::learn(&convert::text(string)?, nature, &convert::text(source)?);
    Ok(())
}

/// Under RULES, learn the secrets in the local FILE.
#[defun]
fn secrets_learn_file(rules: &mut Rules, file: Value) -> Result<()> {
    survey::learn_file(rules, &path(file)?);
    Ok(())
}

/// Forget every secret that was learned, and return a new survey of the disk.
#[defun(user_ptr)]
fn secrets_start() -> Result<Survey> {
    known::forget();
    Ok(Survey::default())
}

/// Bring SURVEY up to date with the files in DIRECTORY that RULES call sensitive.
/// Unless FORCE is non-nil, a look of a moment ago will do.
#[defun]
fn secrets_survey(
    survey: &mut Survey,
    rules: &mut Rules,
    directory: Value,
    force: Value,
) -> Result<()> {
    survey.look(rules, &path(directory)?, force.is_not_nil());
    Ok(())
}

/// Note that the user has cut or copied WORD.
#[defun]
fn secrets_note_copied(word: Value) -> Result<()> {
    known::note_copied(&convert::text(word)?);
    Ok(())
}

/// Let the secrets of the vector SOURCES, and no others, pass.
#[defun]
fn secrets_release(sources: Vector) -> Result<()> {
    known::release(texts(sources)?.into_iter().collect());
    Ok(())
}

/// Return a number that differs whenever redaction may give another result.
#[defun]
fn secrets_generation() -> Result<u64> {
    Ok(known::generation())
}

/// Return a list of the known parts of decrypted entries that STRING has.
#[defun]
fn secrets_decrypted_in(string: Value<'_>) -> Result<Value<'_>> {
    let found = known::of_kind(&convert::text(string)?, "encrypted");
    let found = found.into_iter().map(|text| text.into_lisp(string.env));
    string.env.list(&found.collect::<Result<Vec<_>>>()?)
}

fn path(value: Value) -> Result<PathBuf> {
    convert::text(value).map(PathBuf::from)
}

fn texts(vector: Vector) -> Result<Vec<String>> {
    vector.into_iter().map(convert::text).collect()
}

/// `string` with one character for each of its own, though raw bytes would join.
fn same_length_text(string: Value) -> Result<String> {
    let env = string.env;
    let text = convert::text(string)?;
    if text.chars().count() == env.call("length", [string])?.into_rust::<usize>()? {
        return Ok(text);
    }
    let characters = env.call("string-to-multibyte", [string])?;
    let not_unicode = "[^\u{1}-\u{d7ff}\u{e000}-\u{10ffff}\0]";
    convert::text(env.call("replace-regexp-in-string", (not_unicode, "?", characters))?)
}

/// The sorted and separate `secrets` of `text`, with characters counted for bytes.
fn spans<'e>(string: Value<'e>, text: &str, secrets: Vec<Secret>) -> Result<Value<'e>> {
    let (mut bytes, mut characters) = (0, 0);
    let mut count = |offset: usize| {
        characters += text[bytes..offset].chars().count();
        bytes = offset;
        characters
    };
    let span = |Secret { place, kind }| {
        string
            .env
            .list((count(place.start), count(place.end), kind))
    };
    string
        .env
        .list(&secrets.into_iter().map(span).collect::<Result<Vec<_>>>()?)
}
