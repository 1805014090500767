//! The watcher on the disk. Every file name here is a true name.

use std::path::PathBuf;
use std::time::Duration;

use emacs::{Env, IntoLisp, Result, Value, Vector, defun};

use crate::disk::Watcher;
use crate::emacs::convert::text;
use crate::emacs::running::required;
use crate::security::paths::Rules;

/// Return a new watcher, which reads no file that RULES call sensitive.
/// It says `disk-changed' when `mcp-server-native-disk-next' has a file.
#[defun(user_ptr)]
fn disk_start(rules: &Rules) -> Result<Option<Watcher>> {
    let announce = required()?.server.disk_announcer();
    Ok(Some(Watcher::start(rules.duplicate(), announce)?))
}

/// End WATCHER, and let go of its watches and texts.
#[defun]
fn disk_stop(watcher: &mut Option<Watcher>) -> Result<()> {
    *watcher = None;
    Ok(())
}

/// Have WATCHER watch the trees in the vector ROOTS, and no others.
#[defun]
fn disk_set_roots(watcher: Value, roots: Vector) -> Result<()> {
    let roots = roots.into_iter().map(path).collect::<Result<_>>()?;
    with(watcher, |watcher| watcher.set_roots(roots))
}

/// Have WATCHER watch FILE wherever it is if NAMED, or else no longer.
#[defun]
fn disk_set_named(watcher: Value, file: Value, named: Value) -> Result<()> {
    let file = path(file)?;
    with(watcher, |it| it.set_named(file, named.is_not_nil()))
}

/// Have WATCHER bring up FILE after MILLISECONDS, or when a write to it is complete.
#[defun]
fn disk_remind(watcher: Value, file: Value, milliseconds: u32) -> Result<()> {
    let (file, delay) = (path(file)?, Duration::from_millis(milliseconds.into()));
    with(watcher, |watcher| watcher.remind(file, delay))
}

/// Return the next file that WATCHER says may have changed, or nil.
#[defun]
fn disk_next(watcher: Value) -> Result<Option<String>> {
    Ok(with(watcher, Watcher::next)?.map(|file| file.to_string_lossy().into()))
}

/// Return t if WATCHER knows that a program is in the middle of writing FILE.
#[defun]
fn disk_writing_p(watcher: Value, file: Value) -> Result<bool> {
    let file = path(file)?;
    with(watcher, |watcher| watcher.is_being_written(&file))
}

/// Return (BEFORE . AFTER) if FILE has changed since WATCHER last looked, or nil.
/// Each is its bytes, or nil for no file.
#[defun]
fn disk_exchange<'e>(watcher: Value<'e>, file: Value<'e>) -> Result<Option<Value<'e>>> {
    let (env, file) = (watcher.env, path(file)?);
    with(watcher, |watcher| watcher.exchange(&file))?
        .map(|rewrite| env.cons(rewrite.before.as_deref(), rewrite.after.as_deref()))
        .transpose()
}

/// Have WATCHER take what is now at and below FILE for no change.
#[defun]
fn disk_accept(watcher: Value, file: Value) -> Result<()> {
    let file = path(file)?;
    with(watcher, |watcher| watcher.accept(&file))
}

/// Return (PROBLEM BUSY DIRECTORIES BYTES) for WATCHER.
/// PROBLEM is nil, or says why some changes go unnoticed.
#[defun]
fn disk_status<'e>(env: &'e Env, watcher: Value<'e>) -> Result<Value<'e>> {
    let status = with(watcher, Watcher::status)?;
    env.list([
        status.problem.into_lisp(env)?,
        status.is_busy.into_lisp(env)?,
        status.directories.into_lisp(env)?,
        status.bytes.into_lisp(env)?,
    ])
}

/// Nil, and a watcher that has ended, do nothing and know nothing.
fn with<T: Default>(watcher: Value, work: impl FnOnce(&Watcher) -> T) -> Result<T> {
    if !watcher.is_not_nil() {
        return Ok(T::default());
    }
    let watcher = watcher.into_ref::<Option<Watcher>>()?;
    Ok(watcher.as_ref().map(work).unwrap_or_default())
}

fn path(value: Value) -> Result<PathBuf> {
    text(value).map(PathBuf::from)
}
