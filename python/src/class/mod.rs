//! The Python class `CoreBPE`. Its public methods match those of tiktoken's `CoreBPE`. The methods
//! that start with an underscore are for corebpe's `Encoding`.

mod budget;
mod chunks;
mod core_bpe;
mod decode;
mod direct;
mod encode;
mod look_up;
mod many_texts;
mod transformers;
mod vocabulary;

pub use core_bpe::{CoreBPE, from_file, from_live, from_ranks_like, locate};
pub use decode::DecodeStream;
pub use direct::implement_encode;
pub use transformers::{Rows, StandIn, covering_mask};
