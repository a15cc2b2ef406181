//! What a tokenizer is, as plain data, and the form in which users store it.

pub mod byte_level;
pub mod merges;
pub mod patterns;
mod rules;
pub mod stored;
pub mod tokens;
mod whole;

pub(crate) use rules::{
    AddedToken, Behavior, Dialect, Form, Normalization, Rules, SplitStep, Template,
};
pub use stored::Fingerprint;
pub(crate) use whole::Definition;
