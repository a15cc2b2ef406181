//! Writes a `tokenizer.json` of format 1.0, which every version of tokenizers reads. The file has one
//! line for each token and each merge, in order.

use serde_json::{Map, Value, json};

use super::layout::{field, lines};
use super::refusal::Expressed;
use super::vocabulary::Vocabulary;
use super::{models, steps};
use crate::definition::{AddedToken, Definition, PairSlot};
use crate::engine::Engine;
use crate::formats::LoadRequest;
use crate::formats::sources::Sources;

pub(super) fn write(engine: &Engine, vocabulary: &Vocabulary<'_>) -> Expressed<String> {
    let rules = &engine.definition.rules;
    let model = models::write(engine, vocabulary)?;
    let fields = [
        field("version", json!("1.0")),
        field("truncation", Value::Null),
        field("padding", Value::Null),
        field("added_tokens", lines("[]", 1, vocabulary.added.iter().map(|token| added(token)))),
        field("normalizer", steps::normalizer(rules)?),
        field("pre_tokenizer", steps::pre_tokenizer(rules)?),
        field("post_processor", post_processor(&engine.definition, vocabulary)?),
        field("decoder", steps::decoder(&engine.definition)),
        field("model", model),
    ];
    let file = lines("{}", 0, fields) + "\n";
    // The reader refuses every combination of steps whose meaning in tokenizers is in doubt.
    LoadRequest::Json(file.as_bytes()).read(&Sources::default())?;
    Ok(file)
}

fn added(token: &AddedToken) -> String {
    let AddedToken { id, text, special, normalized, single_word, lstrip, rstrip, verbatim: _ } =
        token;
    json!({
        "id": id,
        "content": text,
        "single_word": single_word,
        "lstrip": lstrip,
        "rstrip": rstrip,
        "normalized": normalized,
        "special": special,
    })
    .to_string()
}

fn post_processor(definition: &Definition, vocabulary: &Vocabulary<'_>) -> Expressed<Value> {
    let (markers, description) = (&definition.rules.markers, &definition.description);
    let trimming = description.trims_offsets.map(|has_prefix| {
        json!({"type": "ByteLevel", "add_prefix_space": has_prefix, "trim_offsets": true, "use_regex": false})
    });
    let mut tokens = Map::new();
    let mut item = |&(slot, type_id): &(PairSlot, u32)| {
        Ok(match slot {
            PairSlot::First => json!({"Sequence": {"id": "A", "type_id": type_id}}),
            PairSlot::Second => json!({"Sequence": {"id": "B", "type_id": type_id}}),
            PairSlot::Id(id) => {
                let name = vocabulary.text(id)?;
                tokens.insert(name.into(), json!({"id": name, "ids": [id], "tokens": [name]}));
                json!({"SpecialToken": {"id": name, "type_id": type_id}})
            }
        })
    };
    let usual = markers.for_each_of_two();
    let single = usual[..=markers.len()].iter().map(&mut item).collect::<Expressed<Value>>()?;
    let pair = description.pair_layout(markers).iter().map(item).collect::<Expressed<Value>>()?;
    let adding = (markers.len() > 0 || !description.pair.is_empty()).then(|| {
        json!({"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": tokens})
    });
    Ok(steps::sequence("processors", trimming.into_iter().chain(adding).collect()))
}
