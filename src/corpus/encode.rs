//! The work on one block: its documents become ids, and perhaps decimal text. Any thread does this,
//! so that little is left for the one that writes.

use std::borrow::Cow;

use super::decimal::write_decimal;
use super::read::{BLOCK_BYTES, Documents, Pass};
use super::reports::{Document, Summary};
use super::run::{self, Worked};
use super::setup::Setup;
use super::split::{HASHED_BYTES, Split, hash_of_text};
use crate::error::{Result, refused};
use crate::{Batch, EncodedBatch, Text};

#[derive(Default)]
pub(crate) struct Encoded {
    /// The ids of texts. Conversations have theirs already.
    batch: EncodedBatch,
    /// One for each column of numbers.
    digits: Vec<Digits>,
    /// The split of each document. It is empty if there is no validation split.
    splits: Vec<Split>,
}

/// Rows in decimal, if they were asked for, and where each row ends.
#[derive(Default)]
struct Digits {
    text: Vec<u8>,
    ends: Vec<usize>,
}

/// One row of a column of numbers.
#[derive(Clone)]
pub(crate) struct List<'a> {
    pub values: Cow<'a, [i32]>,
    /// The values in decimal, with the separator between them. It is empty if there is no separator.
    pub digits: Cow<'a, [u8]>,
}

impl List<'_> {
    pub fn into_owned(self) -> List<'static> {
        List { values: self.values.into_owned().into(), digits: self.digits.into_owned().into() }
    }
}

impl Digits {
    fn fill<'a, T: Copy + Into<i64> + 'a>(
        &mut self,
        mut rows: impl Iterator<Item = &'a [T]>,
        separator: Option<u8>,
    ) -> Result<()> {
        self.text.clear();
        self.ends.clear();
        let Some(separator) = separator else { return Ok(()) };
        rows.try_for_each(|row| {
            write_decimal(&mut self.text, row, separator).map(|()| self.ends.push(self.text.len()))
        })
    }

    fn row(&self, index: usize) -> &[u8] {
        let end = |index: Option<usize>| self.ends.get(index?).copied();
        &self.text[end(index.checked_sub(1)).unwrap_or(0)..end(Some(index)).unwrap_or(0)]
    }
}

impl Encoded {
    /// Encodes `documents`. If there is a `separator`, it also writes their numbers in decimal.
    pub fn fill(
        &mut self,
        setup: &Setup,
        documents: &Documents,
        separator: Option<u8>,
    ) -> Result<Worked> {
        self.digits.resize_with(setup.options.lists().len(), Digits::default);
        let conversations = &documents.conversations;
        if setup.labeller.is_none() {
            let spare = std::mem::take(&mut self.batch).into_parts().0;
            self.batch =
                with_call(setup, documents, |call, texts| call.encode_reusing(texts, spare))?;
            self.digits[0].fill(self.batch.iter(), separator)?;
        }
        for (digits, column) in self.digits.iter_mut().zip(&conversations.columns) {
            digits.fill(column.rows(), separator)?;
        }
        let (ids, digits) = (self.batch.ids(), self.digits.iter().map(|digits| digits.text.len()));
        let of_conversations = conversations.id_columns().map(|ids| ids.values.len());
        let tokens = ids.len() + of_conversations.sum::<usize>();
        Ok(Worked { tokens, bytes: size_of_val(ids) + digits.sum::<usize>(), failed: Vec::new() })
    }

    /// Decides which of `documents` are among the `share` that is for validation.
    pub fn choose_splits(&mut self, documents: &Documents, share: f64) {
        // A file's first part is at least a block long, so it has all the text that is hashed.
        const { assert!(HASHED_BYTES <= BLOCK_BYTES) };
        self.splits.clear();
        let split = |hash| Split::of(hash, share);
        match &documents.conversations.hashes[..] {
            [] => self.splits.extend(documents.texts().map(hash_of_text).map(split)),
            hashes => self.splits.extend(hashes.iter().copied().map(split)),
        }
    }

    /// The split of a document that starts in this block.
    pub fn split(&self, index: usize) -> Split {
        self.splits.get(index).copied().unwrap_or_default()
    }

    /// One document's row of a column. Column 0 has ids, and only conversations have more columns.
    pub fn list<'a>(&'a self, documents: &'a Documents, column: usize, index: usize) -> List<'a> {
        let values = match documents.conversations.columns.get(column) {
            Some(column) => column.row(index),
            None => bytemuck::cast_slice(&self.batch[index]),
        };
        List { values: values.into(), digits: self.digits[column].row(index).into() }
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
    let (policy, texts) =
        (setup.options.policy(), Vec::from_iter(documents.texts().map(Text::Utf8)));
    let call = setup.bpe.batch().threads(1).special(&policy).add_special_tokens();
    run(call.prefix(prefix).suffix(suffix).continuing(!documents.starts), &texts)
}

/// Passes each document, or each part of a large one, to `visit`. If there is a `separator`, `visit`
/// also gets the ids in decimal.
pub(crate) fn for_each_document(
    setup: &Setup,
    separator: Option<u8>,
    mut visit: impl FnMut(Document<'_>, &[u8]) -> Result<()> + Send,
) -> Result<Summary> {
    let needs_shards = [
        ("keep", !setup.options.keep.is_empty()),
        ("pack", setup.options.packed_length().is_some()),
    ];
    if let Some((option, _)) = needs_shards.into_iter().find(|&(_, is_set)| is_set) {
        let (option, parquet) =
            (setup.naming.option(option), setup.naming.value("format", "parquet"));
        return Err(refused(format!(
            "{option} needs shards to go in; write them with {parquet} or jsonl"
        )));
    }
    let sides = setup.options.lists().iter().filter(|name| name.ends_with("input_ids")).count();
    run::map_in_order(
        Pass::dividing(setup),
        |documents, encoded: &mut Encoded| encoded.fill(setup, documents, separator),
        |documents, encoded| {
            let (input, ends) = (documents.input, documents.ends);
            for index in 0..documents.len() {
                let is_last_ready = index + 1 == documents.len();
                // In a conversation's columns, ids and labels take turns.
                for column in (0..2 * sides).step_by(2) {
                    let List { values, digits } = encoded.list(documents, column, index);
                    let labels = documents.conversations.columns.get(column + 1);
                    let labels = labels.map_or(&[][..], |labels| labels.row(index));
                    let ids = bytemuck::cast_slice(&values);
                    visit(Document { input, ids, labels, ends, is_last_ready }, &digits)?;
                }
            }
            Ok(())
        },
    )
}
