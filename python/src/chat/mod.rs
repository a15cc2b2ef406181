//! The classes behind `render_chat`, `encode_chat` and `chat_mapper`.

mod conversation;
mod data;
mod mapper;

pub use conversation::Chat;
pub use mapper::ChatMapper;
