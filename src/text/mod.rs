//! Text in the forms that callers keep it in: UTF-8, Latin-1, UTF-16 or UTF-32.

#[cfg(feature = "cli")]
pub(crate) mod escape;
mod side;
mod text;
mod transcode;

pub use side::Side;
pub use text::Text;
