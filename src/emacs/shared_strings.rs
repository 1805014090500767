//! Lisp strings for the texts that come with call after call, so that they make no garbage.

use emacs::{Env, GlobalRef, IntoLisp, Result, Value, Vector};
use once_cell::sync::OnceCell;
use parking_lot::Mutex;

/// Enough for the names and directories of several clients, and the tools that they favour.
const KEPT: usize = 32;

/// The latest texts, in a ring, and the place of the next.
static TEXTS: Mutex<([Option<String>; KEPT], usize)> = Mutex::new(([const { None }; KEPT], 0));
/// A Lisp vector with the string of each text, in the same place.
static STRINGS: OnceCell<GlobalRef> = OnceCell::new();

/// `text` as a string that other calls may hold too, and that Lisp must not change in place.
pub fn shared_string<'e>(env: &'e Env, text: &str) -> Result<Value<'e>> {
    let strings = strings(env)?;
    let (texts, next) = &mut *TEXTS.lock();
    if let Some(place) = texts.iter().position(|kept| kept.as_deref() == Some(text)) {
        return strings.get(place);
    }
    let string = text.into_lisp(env)?;
    strings.set(*next, string)?;
    texts[*next] = Some(text.to_owned());
    *next = (*next + 1) % KEPT;
    Ok(string)
}

fn strings(env: &Env) -> Result<Vector<'_>> {
    let strings = if let Some(strings) = STRINGS.get() {
        strings
    } else {
        let empty = env.make_vector(KEPT, ())?.value();
        STRINGS.get_or_init(|| empty.make_global_ref())
    };
    strings.bind(env).into_rust()
}
