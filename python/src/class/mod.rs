//! The `CoreBPE` class. Its methods without an underscore are those of tiktoken's class. The others
//! serve `Encoding`.

mod budget;
mod bulk;
mod decode;
mod encode;
mod handle;
mod look_up;
mod side;

pub use decode::DecodeStream;
pub use handle::{CoreBPE, from_bytes, from_file, from_name, from_tokenizer_json};
