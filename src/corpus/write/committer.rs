//! A thread that waits for the disk, so that the others need not.

use std::fs::File;
use std::sync::mpsc::{self, SyncSender};
use std::{io, thread};

use super::checked::Checked;
use super::folder::Folder;
use super::names::Name;
use super::receipts::Receipt;
use super::shard::ShardWriter;
use crate::error::Result;

/// A shard that has all its documents. If there were none, only its receipt is written.
pub(super) struct Ended {
    pub name: Name,
    pub shard: Option<ShardWriter>,
    pub skips: Option<Checked>,
    /// All of it but what `shard` and `skips` say.
    pub receipt: Receipt,
}

enum Task {
    Sync(File),
    Commit(Box<Ended>),
}

pub(super) struct Committer(SyncSender<Task>);

impl Committer {
    /// Has the data of `file` written out, unless the disk is busy anyway.
    pub fn sync_soon(&self, file: File) {
        drop(self.0.try_send(Task::Sync(file)));
    }

    /// If this fails, [`with_committer`] returns the reason.
    pub fn commit(&self, ended: Ended) -> io::Result<()> {
        self.0.send(Task::Commit(Box::new(ended))).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

/// Runs `work`, and waits until all that it handed over is committed, even if it fails.
pub(super) fn with_committer<T>(
    folder: &Folder,
    work: impl FnOnce(&Committer) -> Result<T>,
) -> Result<T> {
    let (sender, tasks) = mpsc::sync_channel(1);
    let carry_out = move || {
        tasks.into_iter().try_for_each(|task| match task {
            Task::Sync(file) => file.sync_data(),
            Task::Commit(ended) => {
                let Ended { name, shard, skips, receipt } = *ended;
                if shard.is_some() {
                    folder.remove_earlier_work()?;
                }
                let shard = shard.map(ShardWriter::commit).transpose()?;
                let has_skips = skips.map(Checked::commit).transpose()?.is_some();
                folder.receipts.write(name, &Receipt { shard, has_skips, ..receipt })
            }
        })
    };
    thread::scope(|scope| {
        let committing = thread::Builder::new().spawn_scoped(scope, carry_out)?;
        let result = work(&Committer(sender));
        let committed = committing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        folder.writing(committed).and(result)
    })
}
