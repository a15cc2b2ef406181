//! Gives what a `tokenizers.Tokenizer` gives for one call, for `accelerate`: truncated and padded rows,
//! with their overflowing windows, masks, offsets and word ids. Each function returns `None` for what
//! only that library can answer.

mod offsets;
mod rows;
mod settings;
mod word_ids;

pub use rows::{Column, NO_INDEX, Rows};
pub use settings::{CallSettings, Inputs, Limit, PadTo};
