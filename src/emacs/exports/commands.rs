//! Prefixes of shell commands.

use emacs::{IntoLisp, Result, Value, defun};

use crate::emacs::convert::text;
use crate::security::commands;

/// Return t if LINE is one simple command whose first words are those of PREFIX.
#[defun]
fn command_starts_with_p(line: Value, prefix: Value) -> Result<bool> {
    Ok(commands::starts_with(&text(line)?, &text(prefix)?))
}

/// Return the prefixes of the command LINE that are worth allowing, the likeliest first.
#[defun]
fn command_offers(line: Value<'_>) -> Result<Value<'_>> {
    let offers = commands::offers(&text(line)?)
        .into_iter()
        .map(|offer| offer.into_lisp(line.env))
        .collect::<Result<Vec<_>>>()?;
    line.env.list(&offers)
}
