//! What certain hosts do to a result, told by the name in their `clientInfo`.

use crate::hosts::Host;

/// Their models call tools from scripts, which print a listing's text and its structure.
pub fn shows_listings_twice(client: &str) -> bool {
    client == Host::Codex.client_name() || client == Host::Pi.client_name()
}

/// Gemini CLI makes missing structured content from any text that reads as JSON, and then
/// rejects the result if that is no object, as with a value of 3.
pub fn invents_structured_content(client: &str) -> bool {
    client == Host::Gemini.client_name()
}
