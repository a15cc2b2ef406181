//! The way from a [`CoreBPE`] to conversations.

use std::sync::Arc;

use super::handle::CoreBPE;
use crate::chat::Chat;

impl CoreBPE {
    /// Renders, encodes and labels conversations, with the chat template from the model's folder or
    /// GGUF file. The bundled `qwen` uses ChatML. See the [`chat`](crate::chat) module.
    pub fn chat(&self) -> Chat {
        Chat::new(Arc::clone(&self.engine), self.threads, self.cache_bytes)
    }
}
