//! Where the tokens of a text first fail to balance.

use super::lexer::{Kind, Token};

/// The token at fault, and what is wrong with it.
pub fn first_fault(tokens: &[Token]) -> Option<(&Token, String)> {
    // A missing quote turns code into text, so faults before it may be its consequences.
    if let Some(token) = tokens.last()
        && let Kind::Unfinished(what) = token.kind
    {
        return Some((token, format!("The text ends inside this {what}")));
    }
    let mut open = Vec::new();
    for token in tokens {
        match token.kind {
            Kind::Open { closer } => open.push((token, closer)),
            Kind::Close(found) => match open.pop() {
                None => return Some((token, format!("This {found} closes nothing"))),
                Some((_, closer)) if closer != found => {
                    return Some((token, format!("This {found} stands where {closer} is due")));
                }
                Some(_) => {}
            },
            Kind::Atom | Kind::Unfinished(_) => {}
        }
    }
    let &(token, closer) = open.first()?;
    let message = match open.len() {
        1 => format!("The form that starts here lacks a closing {closer}"),
        count => format!("The form that starts here lacks {count} closing parentheses"),
    };
    Some((token, message))
}
