//! The work on one block: its documents become ids, and perhaps decimal text. Any thread does this,
//! so that little is left for the one that writes.

use super::decimal::write_decimal;
use super::read::{Documents, Pass};
use super::reports::{Document, Summary};
use super::run::{self, Worked};
use super::setup::Setup;
use crate::error::{Result, refused};
use crate::{Batch, EncodedBatch, Text};

#[derive(Default)]
pub(crate) struct Encoded {
    pub batch: EncodedBatch,
    /// The ids in decimal, if they were asked for, and where each document's end.
    digits: Vec<u8>,
    digit_ends: Vec<usize>,
}

impl Encoded {
    /// Encodes `documents`. If there is a `separator`, it also writes their ids in decimal.
    pub fn fill(
        &mut self,
        setup: &Setup,
        documents: &Documents,
        separator: Option<u8>,
    ) -> Result<Worked> {
        let spare = std::mem::take(&mut self.batch).into_parts().0;
        self.batch = with_call(setup, documents, |call, texts| call.encode_reusing(texts, spare))?;
        self.digits.clear();
        self.digit_ends.clear();
        if let Some(separator) = separator {
            for ids in self.batch.iter() {
                write_decimal(&mut self.digits, ids, separator)?;
                self.digit_ends.push(self.digits.len());
            }
        }
        let ids = self.batch.ids();
        Ok(Worked { tokens: ids.len(), bytes: size_of_val(ids) + self.digits.len() })
    }

    /// One document's ids in decimal, with the separator between them. It is empty if there was no
    /// separator.
    pub fn digits(&self, index: usize) -> &[u8] {
        let end = |index: Option<usize>| self.digit_ends.get(index?).copied();
        &self.digits[end(index.checked_sub(1)).unwrap_or(0)..end(Some(index)).unwrap_or(0)]
    }
}

/// Passes the texts of `documents` to `run`, with the batch call that encodes them on this thread.
pub(crate) fn with_call<T>(
    setup: &Setup,
    documents: &Documents,
    run: impl FnOnce(Batch<'_>, &[Text<'_>]) -> Result<T>,
) -> Result<T> {
    let prefix = if documents.starts { &setup.prefix[..] } else { &[] };
    let suffix = if documents.ends { &setup.suffix[..] } else { &[] };
    let (policy, texts) = (setup.policy(), Vec::from_iter(documents.texts().map(Text::Utf8)));
    let call = setup.bpe.batch().threads(1).special(&policy).prefix(prefix).suffix(suffix);
    run(call.continuing(!documents.starts), &texts)
}

/// Passes each document, or each part of a large one, to `visit`. If there is a `separator`, `visit`
/// also gets the ids in decimal.
pub(crate) fn for_each_document(
    setup: &Setup,
    separator: Option<u8>,
    mut visit: impl FnMut(Document<'_>, &[u8]) -> Result<()> + Send,
) -> Result<Summary> {
    if !setup.options.keep.is_empty() {
        let (keep, parquet) =
            (setup.naming.option("keep"), setup.naming.value("format", "parquet"));
        return Err(refused(format!(
            "{keep} needs shards to go in; write them with {parquet} or jsonl"
        )));
    }
    run::map_in_order(
        Pass { divides_files: true, ..Pass::new(setup) },
        |documents, encoded: &mut Encoded| encoded.fill(setup, documents, separator),
        |documents, encoded| {
            let (input, ends) = (documents.input, documents.ends);
            encoded.batch.iter().enumerate().try_for_each(|(index, ids)| {
                let is_last_ready = index + 1 == documents.len();
                visit(Document { input, ids, ends, is_last_ready }, encoded.digits(index))
            })
        },
    )
}
