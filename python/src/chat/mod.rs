//! The classes behind the methods of `Encoding` for conversations.

mod auditor;
mod chat;
mod data;
mod mapper;
mod rollout;
mod tables;

pub use auditor::Auditor;
pub use chat::Chat;
pub use mapper::ChatMapper;
pub use rollout::Rollout;
