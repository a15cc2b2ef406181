//! [`CoreBPE`], the public handle. All its methods are here, and each is a short call into a module
//! that does the work.

mod build;
mod change;
#[cfg(feature = "chat")]
mod chat;
mod decode;
mod encode;
mod fit;
mod handle;
mod look_up;
mod store;
mod train;

pub use build::parse_rank_file;
pub use handle::CoreBPE;
pub use train::{Progress, Trained, Trainer};
