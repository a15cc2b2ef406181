//! Reads the post-processor of a `tokenizer.json`.

use super::components::components;
use crate::definition::{Description, Markers, PairLayout, PairSlot};
use crate::error::{Error, Result};
use crate::formats::json::{Json, Object};

/// A step that takes each token's leading and trailing spaces out of its offsets.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Trim {
    /// Whether a single space at the start of the text stays in. It is `add_prefix_space`.
    pub keeps_prefix: bool,
}

/// What all the steps of a post-processor do.
pub(crate) struct PostProcessor {
    /// The ids around a single text.
    pub markers: Markers,
    pub description: Description,
    /// Whether any token of a single text has a type other than 0.
    pub has_type_ids: bool,
    /// The steps that trim, in order. It is `None` if one of them sees a start token in place of the
    /// text's first token.
    pub trims: Option<Vec<Trim>>,
    /// Whether tokenizers keeps track of which sequence each token is from. That takes at least one
    /// step, and none after one that adds tokens.
    pub is_regular: bool,
    /// Whether an overflowing window gets the type id that the layout has for it.
    pub types_overflow: bool,
}

impl PostProcessor {
    /// Reads the JSON of a post-processor by itself, which may be `null`.
    pub fn parse(json: &[u8]) -> Result<Self> {
        read(&Object::parse(&[br#"{"post_processor": "#, json, b"}"].concat())?)
    }
}

pub(crate) fn read(root: &Object<'_>) -> Result<PostProcessor> {
    let (mut markers, mut description) = (Markers::default(), Description::default());
    let (mut trims, mut has_start_token, mut has_type_ids) = (Some(Vec::new()), false, false);
    let steps = components(root, "post_processor", "processors")?;
    let is_regular = steps
        .split_last()
        .is_some_and(|(_, earlier)| earlier.iter().all(|step| step.kind == "ByteLevel"));
    let types_overflow = steps.iter().any(|step| step.kind == "RobertaProcessing");
    for component in steps {
        let settings = &component.settings;
        if settings.flag("trim_offsets")? == Some(true) {
            let keeps_prefix = settings.flag("add_prefix_space")? == Some(true);
            description.trims_offsets = Some(keeps_prefix);
            trims = trims.filter(|_| !has_start_token);
            trims.iter_mut().for_each(|trims| trims.push(Trim { keeps_prefix }));
        }
        has_start_token |= settings.get("cls").is_some();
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
                let single = settings.require("single")?;
                let of_single = slots(&single, settings)?;
                has_type_ids |= of_single.iter().any(|&(_, token_type)| token_type != 0);
                (single_markers(&single, of_single)?, pair.unwrap_or_default())
            }
            _ => return Err(component.unsupported()),
        };
        // tokenizers cannot apply a second template to a pair.
        description.pair = if markers.len() == 0 { pair } else { Vec::new() };
        markers.prefix.splice(..0, single.prefix);
        markers.suffix.extend(single.suffix);
    }
    Ok(PostProcessor { markers, description, has_type_ids, trims, is_regular, types_overflow })
}

fn single_markers(single: &Json<'_>, slots: PairLayout) -> Result<Markers> {
    let mut sides = vec![Vec::new()];
    for (slot, _) in slots {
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
