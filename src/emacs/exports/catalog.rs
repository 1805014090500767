//! What clients are offered, what they may send and be sent, and what they have subscribed to.

use emacs::{Env, Error, Result, Value, Vector, defun};
use serde_json::json;

use crate::emacs::convert::{Style, name_of, text, to_json, to_lisp};
use crate::emacs::running::{required, running};
use crate::protocol::Json;
use crate::server::{Budget, Definition, Origin, Section};

fn section(symbol: Value) -> Result<Section> {
    let name = name_of(symbol)?;
    Section::ALL
        .into_iter()
        .find(|section| section.name() == name)
        .ok_or_else(|| Error::msg("no such section"))
}

/// Check DESCRIPTION, an entry of KIND's list: `tools', `resources' or `prompts'.
/// Return what is wrong with it. Else return nil, and have a running server keep it.
#[defun]
fn define(kind: Value, description: Value) -> Result<Option<String>> {
    let definition = Definition::new(section(kind)?, to_json(description)?);
    Ok(definition
        .map(|definition| running().map(|running| running.server.define(definition)))
        .err())
}

/// Return ARGUMENTS as the handler of the tool with DESCRIPTION gets them from a client.
/// If they do not fit its schema, return a string that says why.
#[defun]
fn tool_arguments<'e>(description: Value<'e>, arguments: Value<'e>) -> Result<Value<'e>> {
    let tool = Definition::new(Section::Tools, to_json(description)?).map_err(Error::msg)?;
    let mut arguments = match to_json(arguments)? {
        Json::Null => json!({}),
        given => given,
    };
    tool.interpret_arguments(&mut arguments, Origin::Lisp);
    let checked = tool.check_arguments(&arguments);
    let outcome = checked.map_or_else(Json::from, |()| arguments);
    to_lisp(description.env, &outcome, Style::Alist)
}

/// Return how many characters from the start of STRING fit a result's BUDGET.
#[defun]
fn fitting_chars(string: Value, budget: Option<usize>) -> Result<usize> {
    let budget = Budget {
        chars: budget,
        more: None,
    };
    let text = text(string)?;
    match budget.fitting_chars(&text) {
        // Raw bytes may have merged on their way here, so only Emacs can count the whole.
        all if all == text.chars().count() => string.env.call("length", (string,))?.into_rust(),
        part => Ok(part),
    }
}

/// Offer the entries of KIND whose keys are in the vector LISTED.
/// Those in HIDDEN are kept but turned off, and the rest are forgotten.
#[defun]
fn publish(kind: Value, listed: Vector, hidden: Vector) -> Result<()> {
    let keys = |vector: Vector| vector.into_iter().map(text).collect::<Result<Vec<_>>>();
    required()?
        .server
        .publish(section(kind)?, &keys(listed)?, &keys(hidden)?);
    Ok(())
}

/// Let the requests go on that wait for the catalog to be filled.
#[defun]
fn ready() -> Result<()> {
    required()?.server.announce_ready();
    Ok(())
}

/// Return (URI KEY VARIABLES) for each resource that a client wants to hear of.
#[defun]
fn subscribed(env: &Env) -> Result<Value<'_>> {
    let server = &required()?.server;
    let resolve = |uri: String| {
        server
            .resolve_resource(&uri)
            .map(|(key, variables)| json!([uri, key, variables]))
    };
    to_lisp(
        env,
        &server
            .subscribed()
            .into_iter()
            .filter_map(resolve)
            .collect(),
        Style::Alist,
    )
}

/// Tell the subscribers of URI that it has changed.
#[defun]
fn resource_changed(uri: Value) -> Result<()> {
    required()?.server.announce_resource_change(&text(uri)?);
    Ok(())
}
