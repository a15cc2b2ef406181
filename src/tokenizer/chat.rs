//! The way from a [`CoreBPE`] to conversations.

use std::sync::Arc;

use super::core_bpe::CoreBPE;
use crate::chat::{Chat, Data};
use crate::error::{Error, Result};
use crate::pipeline::policy::SpecialPolicy;

impl CoreBPE {
    /// Renders, encodes and labels conversations, with the chat template from the model's folder or
    /// GGUF file. The bundled `qwen` uses ChatML. See the [`chat`](crate::chat) module.
    pub fn chat(&self) -> Chat {
        Chat::new(Arc::clone(&self.engine), self.threads, self.cache_bytes)
    }

    /// Fails if another library would give a chat other ids. It encodes the rendered text like any
    /// other, and so doubles a space that the template writes in place of SentencePiece's own.
    pub(super) fn check_chats_for_export(&self) -> Result<()> {
        let (chat, messages) = (self.chat(), [Data::message("user", "a")]);
        if self.engine.definition.rules.conventions().template_space_is_prefix
            && let (Ok(text), Ok(ids)) = (chat.render(&messages), chat.encode(&messages))
            && self.encode(&text, &SpecialPolicy::ALLOW)? != ids
        {
            return Err(Error::Unsupported(
                "an export cannot express this tokenizer exactly, because each message of a chat would \
                 gain a space; use the tokenizer.json of the model's makers"
                    .into(),
            ));
        }
        Ok(())
    }
}
