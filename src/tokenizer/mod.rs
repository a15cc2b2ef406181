//! [`CoreBPE`], the public handle. All its methods are here, and each is a short call into a module
//! that does the work.

mod build;
mod change;
#[cfg(feature = "chat")]
mod chat;
mod core_bpe;
mod decode;
mod encode;
mod fit;
mod located;
mod look_up;
pub mod stand_in;
mod store;
mod trainer;

pub use build::parse_rank_file;
pub use core_bpe::CoreBPE;
pub use located::Located;
pub use trainer::{Progress, Trained, Trainer};
