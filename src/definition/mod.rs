//! What a tokenizer is, as plain data, and the form in which users store it.

pub mod alphabet;
pub mod byte_level;
mod chat_templates;
mod decoding;
mod description;
pub mod merges;
pub mod patterns;
pub mod ranks;
mod roles;
mod rules;
mod steps;
pub mod stored;
pub mod tokens;
mod whole;

pub(crate) use alphabet::{Alphabet, Unknown};
pub(crate) use chat_templates::{ChatTemplates, DEFAULT_TEMPLATE, TOOL_TEMPLATE};
pub(crate) use decoding::{Decoding, FirstSpace};
pub(crate) use description::{Description, PairSlot, PairTemplate};
pub(crate) use roles::{Roles, Template};
pub(crate) use rules::{AddedToken, Dialect, Rules};
pub(crate) use steps::{
    Behavior, Delimiter, Form, NormalStep, Normalization, Prefixed, Regex, SplitStep, Syntax,
};
pub use stored::Fingerprint;
pub(crate) use whole::Definition;
