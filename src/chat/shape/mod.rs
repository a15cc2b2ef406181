//! Gives a conversation to a template in the form that the template takes.
//!
//! Templates disagree. Qwen wants a call's arguments as an object, and DeepSeek as text. Llama wants
//! content as text, and Idefics in parts. Made-up conversations show which form arrives whole.

mod form;
mod learn;
pub(crate) mod samples;
mod speaker;

pub(crate) use form::Form;
pub(crate) use form::{Arguments, Thoughts};
pub(crate) use speaker::Speaker;
