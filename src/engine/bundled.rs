//! The encodings that are compiled into the library. Their tables are read in place from the
//! binary, so loading one neither builds nor copies them.

use std::sync::Arc;

use once_cell::race::OnceBox;

use super::engine::Engine;
use crate::definition::{Definition, Rules};
use crate::error::{Error, Result};
use crate::formats::known_encodings;
use crate::model::Tables;
use crate::model::image::{ImageReader, OnCacheLine};
use crate::sys::array::Array;

/// The compiled tokens and tables of one rank file. `bytes` is empty if the cargo feature is off.
struct Image {
    feature: &'static str,
    bytes: &'static OnCacheLine<[u8]>,
}

macro_rules! image {
    ($feature:literal) => {
        Image {
            feature: $feature,
            bytes: &OnCacheLine(*include_bytes!(concat!(env!("OUT_DIR"), "/", $feature))),
        }
    };
}

static R50K: Image = image!("r50k");
static P50K: Image = image!("p50k");
static CL100K: Image = image!("cl100k");
static O200K: Image = image!("o200k");
static QWEN: Image = image!("qwen");

impl Image {
    fn read(&self) -> Option<Tables> {
        let mut reader = ImageReader::new(Array::new(&self.bytes.0));
        (!self.bytes.0.is_empty()).then(|| Tables::read_bundled(&mut reader))
    }
}

struct Encoding {
    name: &'static str,
    image: &'static Image,
    rules: fn() -> Rules,
    engine: OnceBox<Arc<Engine>>,
}

const fn encoding(name: &'static str, image: &'static Image, rules: fn() -> Rules) -> Encoding {
    Encoding { name, image, rules, engine: OnceBox::new() }
}

static ENCODINGS: [Encoding; 8] = [
    encoding("gpt2", &R50K, known_encodings::r50k_base),
    encoding("r50k_base", &R50K, known_encodings::r50k_base),
    encoding("p50k_base", &P50K, known_encodings::r50k_base),
    encoding("p50k_edit", &P50K, known_encodings::p50k_edit),
    encoding("cl100k_base", &CL100K, known_encodings::cl100k_base),
    encoding("o200k_base", &O200K, known_encodings::o200k_base),
    encoding("o200k_harmony", &O200K, known_encodings::o200k_harmony),
    encoding("qwen", &QWEN, known_encodings::qwen),
];

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    ENCODINGS.iter().filter(|found| !found.image.bytes.0.is_empty()).map(|found| found.name)
}

pub(crate) fn engine(name: &str) -> Result<Arc<Engine>> {
    let found = ENCODINGS.iter().find(|found| found.name == name).ok_or_else(|| unknown(name))?;
    let engine = found.engine.get_or_try_init(|| {
        let tables = found.image.read().ok_or_else(|| unknown(name))?;
        let (tokens, model) = (tables.lexicon.tokens.clone(), tables.model.source());
        let definition = Definition::new(tokens, model, (found.rules)())?;
        Ok::<_, Error>(Box::new(Arc::new(Engine::new(definition, tables)?)))
    })?;
    Ok(Arc::clone(engine))
}

/// The error for a name that is not among [`names`].
pub(crate) fn unknown(name: &str) -> Error {
    let advice = match ENCODINGS.iter().find(|left_out| left_out.name == name) {
        Some(left_out) => format!("turn on corebpe's cargo feature `{}`", left_out.image.feature),
        None => advice_for(name),
    };
    Error::UnknownEncoding { name: name.to_owned(), advice }
}

fn advice_for(name: &str) -> String {
    /// Only this much of a name is compared, since the comparison is quadratic.
    const LONGEST_NAME: usize = 32;
    const MOST_SLIPS: usize = 2;
    let name: String = name.chars().take(LONGEST_NAME).flat_map(char::to_lowercase).collect();
    let distance = |known: &str| match known.starts_with(&name) && name.len() > 2 {
        true => 0,
        false => strsim::damerau_levenshtein(&name, known),
    };
    let all = names().collect::<Vec<_>>().join(", ");
    match names().min_by_key(|known| distance(known)).filter(|known| distance(known) <= MOST_SLIPS)
    {
        Some(closest) => format!("did you mean {closest}? The bundled encodings are: {all}"),
        None => format!("the bundled encodings are: {all}"),
    }
}

/// The tables of the bundled rank file that has the tokens and the model of `definition`, if one has.
pub(super) fn tables_for(definition: &Definition) -> Option<Tables> {
    let mut all = [&R50K, &P50K, &CL100K, &O200K, &QWEN].into_iter().filter_map(Image::read);
    all.find(|tables| {
        tables.model.source() == definition.model && tables.lexicon.tokens == definition.tokens
    })
}
