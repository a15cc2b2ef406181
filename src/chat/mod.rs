//! Renders conversations with a model's chat template, encodes them, and labels them for training.
//!
//! ```
//! use corebpe::CoreBPE;
//! use corebpe::chat::{Data, IGNORED, TrainOn};
//!
//! let chat = CoreBPE::from_name("qwen")?.chat();
//! let messages = [Data::message("user", "Hi"), Data::message("assistant", "Hello")];
//! let text = "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\nHello<|im_end|>\n";
//! assert_eq!(chat.render(&messages)?, text);
//!
//! let labels = chat.label(&messages, TrainOn::Assistant)?.labels;
//! assert_eq!(labels[8..], [IGNORED, 9707, 151645, IGNORED]);
//! # Ok::<(), corebpe::Error>(())
//! ```
//!
//! [`Chat`] takes one conversation at a time, and [`ChatMapper`] the rows of a data set. A
//! [`Rollout`] grows a conversation from the ids that a model samples.

mod account;
mod advice;
mod arrivals;
mod atoms;
mod chat;
mod choices;
mod continuation;
pub(crate) mod data;
mod data_serde;
mod drafts;
mod endings;
mod guard;
mod habits;
mod joining;
pub(crate) mod labelling;
mod labels;
mod loss;
mod media;
pub(crate) mod message;
mod options;
pub(crate) mod read;
mod renderer;
pub(crate) mod roles;
mod rollout;
pub(crate) mod rows;
pub(crate) mod shape;
mod sketch;
mod template;
mod traced;
mod turns;
mod verbatim;

pub use chat::Chat;
pub use choices::{Layout, NoLabels, Overflow, TrainOn};
pub use data::Data;
pub use labels::{IGNORED, Labelled};
pub use options::ChatOptions;
pub use rollout::Rollout;
pub use rows::{Changes, ChatMapper, Column, TrainingRows};
