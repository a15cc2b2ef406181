//! What the binding and the command need of chats.

use std::ops::Range;

use arrow_array::{Array, StructArray};

use crate::chat::read::nulls::drop_filled;
use crate::chat::rows::arrow;
use crate::chat::{Chat, ChatMapper, Data, TrainingRows};
use crate::error::Result;

pub use crate::chat::data::{too_deep, too_large};
pub use crate::formats::configuration::templates::template_text;

/// The rows of a table.
pub enum ChatRows<'a> {
    /// Objects of columns, which may have the nulls that Arrow fills in.
    Objects(&'a [Data<'a>]),
    /// Consecutive batches, which must be valid.
    Arrow(&'a [StructArray]),
}

/// Fails if `mapper` cannot work on any data.
pub fn check_mapper(mapper: &ChatMapper) -> Result<()> {
    mapper.0.check(mapper.0.is_paired(&[]))
}

/// The variables of `mapper` that its template never reads. They may be misspelt options.
pub fn unused_variables(mapper: &ChatMapper) -> Result<Vec<&str>> {
    mapper.0.chat.renderer.unused_variables()
}

/// Whether `mapper` makes several rows of some usual conversation.
pub fn may_split(mapper: &ChatMapper) -> Result<bool> {
    mapper.0.chat.may_split(mapper.0.recipe)
}

/// Those of a table's columns that `mapper` may read. The first has text or messages.
pub fn columns_read<'a>(mapper: &ChatMapper, names: &[&'a str]) -> Result<Vec<&'a str>> {
    mapper.0.columns_read(names)
}

/// Maps a table that has the columns `names`.
pub fn map_chats(
    mapper: &ChatMapper,
    names: &[&str],
    rows: ChatRows<'_>,
    threads: usize,
) -> Result<TrainingRows> {
    let is_paired = mapper.0.is_paired(names);
    match rows {
        ChatRows::Objects(rows) => mapper.map_rows(rows.len(), is_paired, threads, &|index| {
            let mut row = rows[index].borrowed();
            drop_filled(&mut row);
            Ok(row)
        }),
        ChatRows::Arrow(batches) => {
            let mut starts = vec![0];
            batches.iter().for_each(|batch| starts.push(starts[starts.len() - 1] + batch.len()));
            mapper.map_rows(starts[batches.len()], is_paired, threads, &|index| {
                let batch = starts.partition_point(|&start| start <= index) - 1;
                arrow::value(&batches[batch], index - starts[batch])
            })
        }
    }
}

/// Like [`Chat::render`], but also gives the bytes that each `generation` block wrote.
pub fn render_with_spans(
    chat: &Chat,
    messages: &[Data<'_>],
) -> Result<(String, Vec<Range<usize>>)> {
    let rendered = chat.render_traced(messages)?;
    let spans = rendered.generated();
    Ok((rendered.text, spans))
}
