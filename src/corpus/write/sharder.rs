//! Decides where one shard ends and the next begins.
//!
//! That depends only on the documents since the shard began, and on their places in the input. So
//! it is the same for any size of block, and after resuming from the end of any shard.

use std::collections::VecDeque;
use std::io::{self, Write};

use super::checked::{Checked, writing};
use super::committer::{Committer, Ended};
use super::folder::Folder;
use super::receipts::Name;
use super::shard::{Layout, ShardWriter};
use crate::EncodedBatch;
use crate::corpus::Skip;
use crate::corpus::plan::{Place, Unit};
use crate::corpus::read::Documents;
use crate::error::Result;

/// The disk is asked to catch up after this many tokens, so that the last wait for it is short.
const SYNC_TOKENS: u64 = 2 << 20;

pub(super) struct Sharder<'a> {
    /// The units still to do, each with the number of its next shard.
    units: VecDeque<(Unit, usize)>,
    layout: &'a Layout,
    shard_tokens: u64,
    folder: &'a Folder,
    committer: &'a Committer,
    shard: Option<ShardWriter>,
    skips: Option<Checked>,
    /// The end of the last record taken.
    place: Option<Place>,
    unsynced: u64,
}

impl<'a> Sharder<'a> {
    pub fn new(
        units: Vec<(Unit, usize)>,
        (layout, shard_tokens): (&'a Layout, u64),
        folder: &'a Folder,
        committer: &'a Committer,
    ) -> Self {
        let (shard, skips, place, unsynced) = Default::default();
        Self {
            units: units.into(),
            layout,
            shard_tokens,
            folder,
            committer,
            shard,
            skips,
            place,
            unsynced,
        }
    }

    pub fn take(&mut self, documents: &Documents, batch: &EncodedBatch) -> Result<()> {
        writing(&self.folder.path, self.write(documents, batch))
    }

    fn write(&mut self, documents: &Documents, batch: &EncodedBatch) -> io::Result<()> {
        let mut skips = documents.skips.iter().peekable();
        for index in 0..=batch.len() {
            while let Some(skipped) = skips.next_if(|skipped| skipped.after == index) {
                self.record(&skipped.skip)?;
                self.place = Some(skipped.end);
            }
            if index == batch.len() {
                break;
            }
            // Ending a shard only when tokens arrive for the next means that none is left empty.
            if documents.starts && !batch[index].is_empty() && self.is_full() {
                self.end_shard(false)?;
            }
            let name = self.name();
            let shard = match &mut self.shard {
                Some(shard) => shard,
                none => none.insert(ShardWriter::create(
                    self.layout,
                    &self.folder.scratch,
                    self.folder.stem(name),
                )?),
            };
            shard.write(&batch[index], documents.kept(index), documents.ends)?;
            self.place = Some(documents.end_of(index));
        }
        self.unsynced += batch.ids().len() as u64;
        if let Some(shard) = self.shard.as_ref().filter(|_| self.unsynced >= SYNC_TOKENS) {
            self.committer.sync_soon(shard.file.try_clone()?);
            self.unsynced = 0;
        }
        if documents.ends_unit { self.end_shard(true) } else { Ok(()) }
    }

    fn name(&self) -> Name {
        let (unit, shard) = &self.units[0];
        Name { unit: unit.index, shard: *shard }
    }

    fn record(&mut self, skip: &Skip) -> io::Result<()> {
        let path = self.folder.receipts().skips_path(self.name());
        let skips = match &mut self.skips {
            Some(skips) => skips,
            none => none.insert(Checked::create(&self.folder.scratch, path, 0)?),
        };
        let Skip { path, line, cause } = skip;
        let entry =
            serde_json::json!({"path": path.to_string_lossy(), "line": line, "cause": cause});
        writeln!(skips, "{entry}")
    }

    /// Where the size of the rest of the unit is known, its tokens are estimated from the shard so
    /// far, and shared evenly, so that the unit does not end with a scrap.
    fn is_full(&self) -> bool {
        let (unit, tokens) =
            (&self.units[0].0, self.shard.as_ref().map_or(0, |shard| shard.tokens));
        let start = unit.done.map_or(Some(0), |done| done.bytes);
        let (tokens, target) = (tokens as f64, self.shard_tokens as f64);
        match start.zip(self.place.and_then(|place| place.bytes)) {
            Some((start, at)) if start < at && at <= unit.bytes && tokens < 1.5 * target => {
                let total = tokens * (unit.bytes - start) as f64 / (at - start) as f64;
                let shards = (total / target - 0.25).ceil();
                shards > 1.0 && tokens >= total / shards
            }
            _ => tokens >= target,
        }
    }

    fn end_shard(&mut self, is_last: bool) -> io::Result<()> {
        let (name, mut shard) = (self.name(), self.shard.take());
        let is_unreadable = |shard: &mut ShardWriter| {
            shard.tokens == 0 && self.layout.format == crate::corpus::Format::Megatron
        };
        if let Some(empty) = shard.take_if(is_unreadable) {
            let cause = format!("{} empty documents would make an empty shard", empty.documents);
            self.record(&Skip {
                path: self.folder.stem(name).file_name().unwrap_or_default().into(),
                line: 0,
                cause,
            })?;
        }
        let end = self.place.take();
        self.committer.commit(Ended { name, shard, skips: self.skips.take(), end, is_last })?;
        if is_last {
            self.units.pop_front();
        } else {
            (self.units[0].0.done, self.units[0].1) = (end, name.shard + 1);
        }
        Ok(())
    }
}
