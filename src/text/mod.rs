//! Text as callers hold it.

mod borrowed;
mod side;
mod transcode;

pub use borrowed::Text;
pub use side::Side;
