//! Turns definitions and files into engines, with as little work as possible. A live engine with
//! the same fingerprint is shared. Failing that, the table cache may have one, if the caller
//! allows that. Only then is a definition compiled.

use std::sync::{Arc, Weak};

use super::engine::Engine;
use super::{bundled, table_cache};
use crate::definition::{Definition, Fingerprint, stored};
use crate::error::Result;
use crate::formats::sources::Sources;
use crate::formats::{Contents, LoadRequest};
use crate::sys::per_process::PerProcess;

/// The registry keeps this many of the most recently loaded engines alive. A worker often drops a
/// tokenizer between tasks, and then unpickles the same one again.
const KEPT_ALIVE: usize = 2;

/// Whether loading a tokenizer may read and write the table cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Caching {
    OnDisk,
    Never,
}

#[derive(Default)]
struct Registry {
    in_use: Vec<(Fingerprint, Weak<Engine>)>,
    latest: Vec<Arc<Engine>>,
}

static REGISTRY: PerProcess<Registry> = PerProcess::new();

pub(crate) fn from_definition(definition: Definition, caching: Caching) -> Result<Arc<Engine>> {
    find(definition.fingerprint(), caching).map_or_else(|| compile(definition, caching), Ok)
}

pub(crate) fn from_stored(bytes: &[u8], caching: Caching) -> Result<Arc<Engine>> {
    let verified = stored::verify(bytes)?;
    find(verified.fingerprint, caching).map_or_else(|| compile(verified.read()?, caching), Ok)
}

pub(crate) fn from_contents(contents: Contents, caching: Caching) -> Result<Arc<Engine>> {
    match contents {
        Contents::Stored(bytes) => from_stored(&bytes, caching),
        Contents::Definition(definition) => from_definition(*definition, caching),
    }
}

pub(crate) fn from_request(request: LoadRequest<'_>, caching: Caching) -> Result<Arc<Engine>> {
    let sources = Sources::default();
    if caching == Caching::Never {
        return from_contents(request.read(&sources)?, caching);
    }
    let name = request.name();
    if let Some(engine) = table_cache::follow_shortcut(&name).and_then(|known| find(known, caching))
    {
        return Ok(engine);
    }
    let engine = from_contents(request.read(&sources)?, caching)?;
    table_cache::add_shortcut(&name, sources.into_facts(), &engine);
    Ok(engine)
}

fn find(fingerprint: Fingerprint, caching: Caching) -> Option<Arc<Engine>> {
    let look = |registry: &Registry| {
        let mut same = registry.in_use.iter().filter(|known| known.0 == fingerprint);
        same.find_map(|known| known.1.upgrade())
    };
    let own = look(&REGISTRY.lock());
    own.or_else(|| REGISTRY.find_inherited(look)).or_else(|| match caching {
        Caching::OnDisk => table_cache::load(fingerprint).map(register),
        Caching::Never => None,
    })
}

fn compile(definition: Definition, caching: Caching) -> Result<Arc<Engine>> {
    let engine = match bundled::tables_for(&definition) {
        Some(tables) => {
            Engine::new(Definition { tokens: tables.lexicon.tokens.clone(), ..definition }, tables)?
        }
        None => Engine::compile(definition)?,
    };
    Ok(register(match caching {
        Caching::OnDisk => table_cache::store(&engine).unwrap_or(engine),
        Caching::Never => engine,
    }))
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
