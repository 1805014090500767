//! Text algorithms that are too slow in Lisp.

pub mod diff;
pub mod merge;
pub mod nesting;
pub mod parens;
