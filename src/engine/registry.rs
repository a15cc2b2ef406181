//! Turns definitions and files into engines, with as little work as possible. A live engine with
//! the same fingerprint is shared. Failing that, the table cache may have one. Only then is a
//! definition compiled.

use std::sync::{Arc, Weak};

use super::engine::Engine;
use super::{bundled, table_cache};
use crate::bpe::tables::Tables;
use crate::definition::merges::Merges;
use crate::definition::{Definition, Fingerprint, stored};
use crate::error::Result;
use crate::formats::sources::Sources;
use crate::formats::{Contents, LoadRequest};
use crate::sys::per_process::PerProcess;

/// The registry keeps this many of the most recently loaded engines alive. A worker often drops a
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

pub(crate) fn from_contents(contents: Contents) -> Result<Arc<Engine>> {
    match contents {
        Contents::Stored(bytes) => from_stored(&bytes),
        Contents::Definition(definition) => from_definition(*definition),
    }
}

pub(crate) fn from_request(request: LoadRequest<'_>) -> Result<Arc<Engine>> {
    let name = request.name();
    if let Some(engine) = table_cache::follow_shortcut(&name).and_then(find) {
        return Ok(engine);
    }
    let sources = Sources::default();
    let engine = from_contents(request.read(&sources)?)?;
    table_cache::add_shortcut(&name, sources.into_facts(), &engine);
    Ok(engine)
}

fn find(fingerprint: Fingerprint) -> Option<Arc<Engine>> {
    let look = |registry: &Registry| {
        let mut same = registry.in_use.iter().filter(|known| known.0 == fingerprint);
        same.find_map(|known| known.1.upgrade())
    };
    let own = look(&REGISTRY.lock());
    let live = own.or_else(|| REGISTRY.find_inherited(look));
    live.or_else(|| table_cache::load(fingerprint).map(register))
}

fn compile(mut definition: Definition) -> Result<Arc<Engine>> {
    let tables = match bundled::embedded(&definition.tokens) {
        Some((tokens, tables)) if definition.merges == Merges::ByRank => {
            definition.tokens = tokens;
            tables
        }
        _ => Tables::compile(&definition.tokens, &definition.merges, &definition.rules.alphabet)?,
    };
    let engine = Engine::new(definition, tables)?;
    Ok(register(table_cache::store(&engine).unwrap_or(engine)))
}

fn register(engine: Engine) -> Arc<Engine> {
    let (fingerprint, engine) = (engine.fingerprint(), Arc::new(engine));
    let mut registry = REGISTRY.lock();
    registry.latest.truncate(KEPT_ALIVE - 1);
    registry.latest.insert(0, Arc::clone(&engine));
    registry.in_use.retain(|(_, engine)| engine.strong_count() > 0);
    registry.in_use.push((fingerprint, Arc::downgrade(&engine)));
    engine
}
