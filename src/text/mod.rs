//! Text in the forms that callers keep it in: UTF-8, Latin-1, UTF-16 or UTF-32.

mod side;
mod text;
mod transcode;

pub use side::Side;
pub use text::Text;
