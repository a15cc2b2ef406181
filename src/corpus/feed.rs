//! Feeds the documents of a job to a trainer. Each thread counts the blocks that it has parsed.

use super::read::{Documents, Pass};
use super::reports::Summary;
use super::run::{self, Worked};
use super::setup::Setup;
use crate::error::{Result, refused};
use crate::{Text, Trainer};

pub(super) fn feed(setup: &Setup, trainer: &Trainer) -> Result<Summary> {
    if setup.labeller.is_some() {
        let chat = setup.naming.option("chat");
        return Err(refused(format!("a vocabulary is trained on plain texts; leave out {chat}")));
    }
    let pass = Pass { cutters: std::slice::from_ref(trainer.base()), ..Pass::new(setup) };
    let policy = setup.options.policy();
    let count = |documents: &Documents, (): &mut ()| {
        let texts = Vec::from_iter(documents.texts().map(Text::Utf8));
        trainer.feed_block(&texts, !documents.starts, &policy)?;
        Ok(Worked::default())
    };
    run::map_in_order(pass, count, |_, ()| Ok(()))
}
