//! The classes behind `render_chat`, `encode_chat` and `chat_mapper`.

mod chat;
mod data;
mod mapper;

pub use chat::Chat;
pub use mapper::ChatMapper;
