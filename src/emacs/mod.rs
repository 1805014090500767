//! Everything that touches Emacs's module interface.

mod convert;
mod exports;
mod running;
mod shared_strings;
mod signals;
mod wake;
mod watchdog;

use emacs::{Env, Result};

emacs::plugin_is_GPL_compatible!();

#[emacs::module(name = "mcp-server-native", mod_in_name = false)]
fn init(_: &Env) -> Result<()> {
    Ok(())
}
