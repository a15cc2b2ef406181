//! Keeps compiled tokenizers in the user's cache folder, so that a later process maps their tables
//! and compiles nothing. The cache only saves time: any failure counts as a miss.
//!
//! There are two kinds of entry. *Tables* hold a compiled tokenizer, under its fingerprint. A
//! *shortcut* says which fingerprint some files gave, so that they need not be parsed again. It is
//! followed only if those files still have the same contents.

mod entry;
mod folder;

use super::engine::Engine;
use crate::definition::{Definition, Fingerprint, stored};
use crate::formats::sources::{self, Fact};
use crate::model::Tables;
use crate::model::image::{ImageReader, ImageWriter};
use crate::sys::pages;
use entry::EntryKey;

pub(crate) use folder::CacheFolder;
pub use folder::disable_table_cache;

/// A vocabulary with fewer ids than this compiles in a millisecond or two, and is not kept.
const FEWEST_IDS: u32 = 2048;

/// About how large the tables are, for each token.
const BYTES_PER_TOKEN: usize = 72;

fn folder_for(engine: &Engine) -> Option<CacheFolder> {
    CacheFolder::current().filter(|_| engine.tokens().id_limit() >= FEWEST_IDS)
}

pub(super) fn load(fingerprint: Fingerprint) -> Option<Engine> {
    let mut image = ImageReader::new(CacheFolder::current()?.get(&EntryKey::tables(fingerprint))?);
    let (rules, description) = stored::read_tail(&image.array()).ok()?;
    let tables = Tables::read(&mut image);
    let (tokens, model) = (tables.lexicon.tokens.clone(), tables.model.source());
    let definition = Definition { tokens, model, rules, description }.canonical().ok()?;
    let engine = Engine::new(definition, tables).ok()?;
    Some(engine.with_fingerprint(fingerprint))
}

/// Stores `engine`, and returns its mapped copy, which shares its memory with other processes.
pub(super) fn store(engine: &Engine) -> Option<Engine> {
    let (folder, fingerprint) = (folder_for(engine)?, engine.fingerprint());
    // Workers often start together, so another may have stored it meanwhile.
    load(fingerprint).or_else(|| {
        let mut image =
            ImageWriter(Vec::with_capacity(BYTES_PER_TOKEN * engine.tokens().iter().count()));
        pages::prefer_huge(image.0.spare_capacity_mut());
        image.array(&stored::write_tail(&engine.definition));
        engine.tables.write(&mut image);
        folder.put(&EntryKey::tables(fingerprint), &image.0).ok()?;
        load(fingerprint)
    })
}

/// The fingerprint that `request` gave last time, if its files have not changed since.
pub(super) fn follow_shortcut(request: &[u8]) -> Option<Fingerprint> {
    let shortcut = CacheFolder::current()?.get(&EntryKey::shortcut(request))?;
    let (facts, fingerprint): (Vec<Fact>, _) = serde_json::from_slice(&shortcut).ok()?;
    facts.iter().all(sources::holds).then_some(Fingerprint(fingerprint))
}

pub(super) fn add_shortcut(request: &[u8], facts: Vec<Fact>, engine: &Engine) {
    if let Some(folder) = folder_for(engine)
        && let Ok(shortcut) = serde_json::to_vec(&(facts, engine.fingerprint().0))
    {
        drop(folder.put(&EntryKey::shortcut(request), &shortcut));
    }
}
