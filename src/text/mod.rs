//! Text in the forms that callers keep it in: UTF-8, Latin-1, UTF-16 or UTF-32.

mod borrowed;
mod side;
mod transcode;

pub use borrowed::Text;
pub use side::Side;
