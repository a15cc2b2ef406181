//! Packs consecutive conversations into full rows.
//!
//! Conversations are gathered in a window, and packed when it is full. A window's rows then act as
//! one record, which ends where the window does. So a shard starts only where a window starts, and a
//! job that resumes there gathers the same windows.

use std::borrow::Cow;

use super::item::{Item, ShardRow};
use crate::chat::rows::packing::pack;
use crate::corpus::plan::RecordEnd;
use crate::corpus::reports::Skip;
use crate::corpus::split::Split;
use crate::error::Result;

/// A window holds enough for this many rows. Its last row is seldom full.
const WINDOW_ROWS: usize = 256;

/// This bounds a window's memory where rows are long. Each token takes 12 bytes.
const MAX_WINDOW_TOKENS: usize = 2 << 20;

/// Where rows are longer still, a window holds enough for this many.
const FEWEST_WINDOW_ROWS: usize = 8;

/// A skipped record fills a window as this many tokens do.
const SKIP_TOKENS: usize = 64;

pub(super) struct Packer {
    max_length: usize,
    window_tokens: usize,
    rows: Vec<ShardRow<'static>>,
    /// Each with whether it was dropped.
    skips: Vec<(Skip, bool)>,
    tokens: usize,
    /// Where the window ends, unless it is empty.
    end: Option<RecordEnd>,
}

impl Packer {
    pub fn new(max_length: usize, shard_tokens: u64) -> Self {
        let window_tokens = max_length.saturating_mul(WINDOW_ROWS).min(MAX_WINDOW_TOKENS);
        let window_tokens = window_tokens.max(max_length.saturating_mul(FEWEST_WINDOW_ROWS));
        let window_tokens = shard_tokens.min(window_tokens as u64) as usize;
        Self {
            max_length,
            window_tokens,
            rows: Vec::new(),
            skips: Vec::new(),
            tokens: 0,
            end: None,
        }
    }

    /// Takes an item, and returns those that are now ready to be written.
    pub fn take(&mut self, item: Item<'_>) -> Result<Vec<Item<'static>>> {
        // A window never ends between the rows of one conversation.
        let starts_record = !matches!(item, Item::Document { starts: false, .. });
        let is_full = starts_record && self.tokens >= self.window_tokens;
        let mut ready = if is_full { self.end_window()? } else { Vec::new() };
        match item.into_owned() {
            Item::Document { row, end, .. } => {
                (self.tokens, self.end) = (self.tokens + row.tokens, Some(end));
                self.rows.push(row);
            }
            Item::Skipped { skip, is_dropped, end } if self.end.is_some() => {
                (self.tokens, self.end) = (self.tokens + SKIP_TOKENS, Some(end));
                self.skips.push((skip.into_owned(), is_dropped));
            }
            before_window => ready.push(before_window),
        }
        Ok(ready)
    }

    pub fn end_window(&mut self) -> Result<Vec<Item<'static>>> {
        let Some(end) = self.end.take() else { return Ok(Vec::new()) };
        let mut items = Vec::new();
        for split in Split::BOTH {
            let rows = self.rows.extract_if(.., |row| row.split == split);
            let (lengths, mut rows): (Vec<_>, Vec<_>) =
                rows.map(|row| (row.tokens, Some(row))).unzip();
            for members in pack(&lengths, self.max_length)? {
                // Each conversation is freed once it is copied, so the window is never held twice.
                let mut members = members.into_iter().filter_map(|member| rows[member].take());
                let Some(mut row) = members.next() else { continue };
                members.for_each(|member| row.append(&member));
                row.shrink_to_fit();
                items.push(Item::Document { row, starts: items.is_empty(), end });
            }
        }
        let skipped =
            |(skip, is_dropped)| Item::Skipped { skip: Cow::Owned(skip), is_dropped, end };
        items.extend(self.skips.drain(..).map(skipped));
        self.tokens = 0;
        Ok(items)
    }
}
