//! Reads the post-processor of a `tokenizer.json`.

use super::components::components;
use crate::definition::{Description, Markers, PairLayout, PairSlot};
use crate::error::{Error, Result};
use crate::formats::json::{Json, Object};

/// The ids that the post-processor puts around a single text, and what it does to pairs and offsets.
pub(crate) fn read(root: &Object<'_>) -> Result<(Markers, Description)> {
    let (mut markers, mut description) = (Markers::default(), Description::default());
    for component in components(root, "post_processor", "processors")? {
        let settings = &component.settings;
        if settings.flag("trim_offsets")? == Some(true) {
            description.trims_offsets = Some(settings.flag("add_prefix_space")? == Some(true));
        }
        let encoder = |pair: fn(u32, u32) -> PairLayout| {
            let id = |key| settings.require(key)?.read::<(String, u32)>("a token and its id");
            let (cls, sep) = (id("cls")?.1, id("sep")?.1);
            Ok::<_, Error>((Markers { prefix: vec![cls], suffix: vec![sep] }, pair(cls, sep)))
        };
        let (single, pair) = match component.kind.as_str() {
            "ByteLevel" => continue,
            "RobertaProcessing" => encoder(PairSlot::as_roberta)?,
            "BertProcessing" => encoder(PairSlot::as_bert)?,
            "TemplateProcessing" => {
                let pair = settings.get("pair").map(|pair| slots(&pair, settings)).transpose()?;
                (single_markers(settings)?, pair.unwrap_or_default())
            }
            _ => return Err(component.unsupported()),
        };
        // tokenizers cannot apply a second template to a pair.
        description.pair = if markers.len() == 0 { pair } else { Vec::new() };
        markers.prefix.splice(..0, single.prefix);
        markers.suffix.extend(single.suffix);
    }
    Ok((markers, description))
}

fn single_markers(settings: &Object<'_>) -> Result<Markers> {
    let single = settings.require("single")?;
    let mut sides = vec![Vec::new()];
    for (slot, _) in slots(&single, settings)? {
        match (slot, sides.last_mut()) {
            (PairSlot::Id(id), Some(side)) => side.push(id),
            _ => sides.push(Vec::new()),
        }
    }
    let [prefix, suffix] = sides
        .try_into()
        .map_err(|_| single.unsupported("a template without exactly one sequence"))?;
    Ok(Markers { prefix, suffix })
}

/// Format 2.0 gives a token's ids in place. Format 1.0 names an entry of a table.
fn slots(layout: &Json<'_>, settings: &Object<'_>) -> Result<PairLayout> {
    let mut slots = Vec::new();
    for item in layout.items()? {
        let item = item.object()?;
        let (sequence, token) = (item.get("Sequence"), item.get("SpecialToken"));
        let inner = sequence.as_ref().or(token.as_ref()).map(Json::object).transpose()?;
        let fields = inner.as_ref().unwrap_or(&item);
        let token_type = fields.get("type_id").map_or(Ok(0), |number| number.id())?;
        if let Some(name) = item.get("seq").or(sequence.and_then(|_| fields.get("id"))) {
            let slot = name.one_of(&[("A", PairSlot::First), ("B", PairSlot::Second)])?;
            slots.push((slot, token_type));
            continue;
        }
        let ids = match item.get("ids") {
            Some(ids) => ids,
            None => {
                let table = settings.require("special_tokens")?.object()?;
                table.require(&fields.require("id")?.string()?)?.object()?.require("ids")?
            }
        };
        let ids = ids.read::<Vec<u32>>("a list of ids")?;
        slots.extend(ids.into_iter().map(|id| (PairSlot::Id(id), token_type)));
    }
    Ok(slots)
}
