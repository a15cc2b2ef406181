//! What goes into a shard: rows, and reports of the records that were skipped.

use std::borrow::Cow;

use crate::chat::Changes;
use crate::corpus::encode::List;
use crate::corpus::plan::RecordEnd;
use crate::corpus::read::Kept;
use crate::corpus::reports::Skip;
use crate::corpus::split::Split;

/// A document, or a part of one.
#[derive(Clone)]
pub(crate) struct ShardRow<'a> {
    pub ids: List<'a>,
    /// The other columns of a conversation, such as its labels.
    pub more: Vec<List<'a>>,
    pub tokens: usize,
    pub kept: Kept<'a>,
    /// Whether the document ends here.
    pub ends: bool,
    pub split: Split,
    /// What became of the conversations that start in it.
    pub changes: Changes,
}

impl<'a> ShardRow<'a> {
    pub fn lists(&self) -> impl Iterator<Item = &List<'a>> {
        [&self.ids].into_iter().chain(&self.more)
    }

    /// Joins each list of `other` to this row's.
    pub fn append(&mut self, other: &ShardRow<'_>) {
        self.tokens += other.tokens;
        self.changes += other.changes;
        let lists = [&mut self.ids].into_iter().chain(&mut self.more);
        for (List { values, digits }, more) in lists.zip(other.lists()) {
            values.to_mut().extend_from_slice(&more.values);
            if !digits.is_empty() {
                digits.to_mut().push(b',');
                digits.to_mut().extend_from_slice(&more.digits);
            }
        }
    }

    pub fn shrink_to_fit(&mut self) {
        for List { values, digits } in [&mut self.ids].into_iter().chain(&mut self.more) {
            values.to_mut().shrink_to_fit();
            digits.to_mut().shrink_to_fit();
        }
    }

    pub fn into_owned(self) -> ShardRow<'static> {
        let Self { ids, more, tokens, kept, ends, split, changes } = self;
        let more = more.into_iter().map(List::into_owned).collect();
        ShardRow {
            ids: ids.into_owned(),
            more,
            tokens,
            kept: kept.into_owned(),
            ends,
            split,
            changes,
        }
    }
}

/// A record, or a part of one, and where it ends in the input.
pub(super) enum Item<'a> {
    /// A shard may begin with this row only if it `starts` a record.
    Document {
        row: ShardRow<'a>,
        starts: bool,
        end: RecordEnd,
    },
    Skipped {
        skip: Cow<'a, Skip>,
        is_dropped: bool,
        end: RecordEnd,
    },
}

impl Item<'_> {
    pub fn into_owned(self) -> Item<'static> {
        match self {
            Self::Document { row, starts, end } => {
                Item::Document { row: row.into_owned(), starts, end }
            }
            Self::Skipped { skip, is_dropped, end } => {
                Item::Skipped { skip: Cow::Owned(skip.into_owned()), is_dropped, end }
            }
        }
    }
}
