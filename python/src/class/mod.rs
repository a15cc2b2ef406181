//! The Python class `CoreBPE`. Its public methods match those of tiktoken's `CoreBPE`. The methods
//! that start with an underscore are for corebpe's `Encoding`.

mod budget;
mod bulk;
mod chunks;
mod decode;
mod encode;
mod handle;
mod look_up;
mod transformers;
mod vocabulary;

pub use decode::DecodeStream;
pub use handle::{CoreBPE, from_file, from_live, from_ranks_like, from_tokenizer_json};
