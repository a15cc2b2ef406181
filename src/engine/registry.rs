//! Turns definitions into engines. If the process already has a live engine with the same
//! fingerprint, that engine is shared and nothing is compiled.

use std::sync::{Arc, Weak};

use super::bundled;
use super::compiled::Engine;
use crate::bpe::tables::Tables;
use crate::definition::merges::Merges;
use crate::definition::{Definition, Fingerprint, stored};
use crate::error::Result;
use crate::sys::per_process::PerProcess;

/// The registry keeps this many of the most recently compiled engines alive. A worker often drops a
/// tokenizer between tasks, and then unpickles the same one again.
const KEPT_ALIVE: usize = 2;

#[derive(Default)]
struct Registry {
    in_use: Vec<(Fingerprint, Weak<Engine>)>,
    latest: Vec<Arc<Engine>>,
}

static REGISTRY: PerProcess<Registry> = PerProcess::new();

pub(crate) fn from_definition(definition: Definition) -> Result<Arc<Engine>> {
    find(definition.fingerprint()).map_or_else(|| compile(definition), Ok)
}

pub(crate) fn from_stored(bytes: &[u8]) -> Result<Arc<Engine>> {
    let verified = stored::verify(bytes)?;
    find(verified.fingerprint).map_or_else(|| compile(verified.read()?), Ok)
}

fn find(fingerprint: Fingerprint) -> Option<Arc<Engine>> {
    let look = |registry: &Registry| {
        let mut same = registry.in_use.iter().filter(|known| known.0 == fingerprint);
        same.find_map(|known| known.1.upgrade())
    };
    let own = look(&REGISTRY.lock());
    own.or_else(|| REGISTRY.find_inherited(look))
}

fn compile(mut definition: Definition) -> Result<Arc<Engine>> {
    let tables = match bundled::embedded(&definition.tokens) {
        Some((tokens, tables)) if definition.merges == Merges::ByRank => {
            definition.tokens = tokens;
            tables
        }
        _ => Tables::compile(&definition.tokens, &definition.merges, &definition.rules.alphabet)?,
    };
    let engine = Arc::new(Engine::new(definition, tables)?);
    let fingerprint = engine.fingerprint();

    let mut registry = REGISTRY.lock();
    registry.latest.truncate(KEPT_ALIVE - 1);
    registry.latest.insert(0, Arc::clone(&engine));
    registry.in_use.retain(|(_, engine)| engine.strong_count() > 0);
    registry.in_use.push((fingerprint, Arc::downgrade(&engine)));
    Ok(engine)
}
