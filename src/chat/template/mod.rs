//! Renders a Jinja template exactly as transformers does, and traces where each byte came from.
//!
//! minijinja parses the template and runs it. Its instructions are rewritten first, so that all
//! text goes through this module's own operations.

mod arguments;
mod format;
mod hooks;
mod json;
mod library;
mod methods;
mod nesting;
mod operators;
mod piles;
mod printing;
mod program;
mod rewrite;
mod source;
mod strings;
mod tracer;
mod values;
mod variables;

pub(crate) use json::json_text;
pub(crate) use program::{Effort, Program, Variable};
pub(crate) use strings::is_space;
pub(crate) use values::REASONING_FIELDS;
