//! [`StandIn`], which answers for a `tokenizers.Tokenizer`. Only the Python binding uses it.

use std::ops::Range;

use super::core_bpe::CoreBPE;
use crate::as_tokenizers::{CallSettings, Inputs, Rows};
use crate::definition::Model;
use crate::engine::registry::Caching;
use crate::error::Result;
use crate::formats::{LoadRequest, PostProcessor};

/// corebpe's version of a loaded `tokenizers.Tokenizer`.
pub struct StandIn {
    /// It gives the ids of each text.
    pub bpe: CoreBPE,
    processor: PostProcessor,
}

impl StandIn {
    /// Takes the JSON of the whole tokenizer, and that of its post-processor.
    pub fn new(tokenizer: &[u8], processor: &[u8]) -> Result<Self> {
        let bpe =
            CoreBPE::from_request(LoadRequest::Live { tokenizer, config: b"{}" }, Caching::OnDisk)?;
        Ok(Self { bpe, processor: PostProcessor::parse(processor)? })
    }

    /// Whether a single text has a type id other than 0, which the rows here lack.
    pub fn has_type_ids(&self) -> bool {
        self.processor.has_type_ids
    }

    /// Whether tokenizers gives the sequence ids that the rows here have.
    pub fn knows_sequence_ids(&self) -> bool {
        self.processor.is_regular
    }

    /// Whether tokenizers keeps special tokens out of a text when it is told to split them.
    pub fn splits_alike(&self) -> bool {
        matches!(self.bpe.engine.definition.model, Model::Bpe(_))
    }

    /// The id that tokenizers names by the text that it stands for, if there is one.
    pub fn id_of_any_text(&self) -> Option<u32> {
        let definition = &self.bpe.engine.definition;
        Some(definition.rules.unknown?.id).filter(|_| matches!(definition.model, Model::Unigram(_)))
    }

    /// The rows of a call and all their ids, which it writes into `spare`.
    pub fn encode(
        &self,
        inputs: Inputs<'_>,
        settings: CallSettings,
        threads: usize,
        spare: Vec<u32>,
    ) -> Result<Option<(Rows, Vec<u32>)>> {
        if settings.splits_special && !self.splits_alike() {
            return Ok(None);
        }
        Rows::encode(self.bpe.runner(), threads, &self.processor, inputs, settings, spare)
    }

    /// The word id of each token of each sequence. `rows` must be from the same `inputs`.
    pub fn word_ids(
        &self,
        rows: &Rows,
        inputs: Inputs<'_>,
        threads: usize,
    ) -> Result<Vec<Vec<u32>>> {
        rows.word_ids(self.bpe.runner(), threads, inputs)
    }

    /// The offsets of each row, or `None` for all those of an input. `rows` must be from the same `inputs`.
    pub fn offsets(
        &self,
        rows: &Rows,
        inputs: Inputs<'_>,
        threads: usize,
    ) -> Result<Vec<Option<Vec<Range<usize>>>>> {
        rows.offsets(self.bpe.runner(), threads, &self.processor, inputs)
    }
}
