//! Writes a `tokenizer.json` of format 1.0, which every version of tokenizers reads. The file has one
//! line for each token and each merge, in order.

use serde_json::{Map, Value, json};

use super::merges::{MergeList, as_list};
use super::refusal::{Expressed, because};
use super::steps;
use super::vocabulary::Vocabulary;
use crate::definition::{AddedToken, Alphabet, Definition, PairSlot};
use crate::engine::Engine;
use crate::formats::LoadRequest;
use crate::formats::sources::Sources;

pub(super) fn write(engine: &Engine, vocabulary: &Vocabulary<'_>) -> Expressed<String> {
    let rules = &engine.definition.rules;
    if engine.may_fail_on_bytes() {
        return because("some bytes have no token, and tokenizers would drop them");
    }
    let fields = [
        field("version", json!("1.0")),
        field("truncation", Value::Null),
        field("padding", Value::Null),
        field("added_tokens", lines("[]", 1, vocabulary.added.iter().map(|token| added(token)))),
        field("normalizer", steps::normalizer(rules)?),
        field("pre_tokenizer", steps::pre_tokenizer(rules)?),
        field("post_processor", post_processor(&engine.definition, vocabulary)?),
        field("decoder", steps::decoder(rules)),
        field("model", model(engine, vocabulary)?),
    ];
    let file = lines("{}", 0, fields) + "\n";
    // The reader refuses every combination of steps whose meaning in tokenizers is in doubt.
    LoadRequest::Json(file.as_bytes()).read(&Sources::default())?;
    Ok(file)
}

fn field(key: &str, value: impl std::fmt::Display) -> String {
    format!("{}: {value}", json!(key))
}

/// A list or an object with one item on each line. `depth` is how deeply it is nested.
fn lines(brackets: &str, depth: usize, items: impl IntoIterator<Item = String>) -> String {
    let (indent, (open, close)) = ("  ".repeat(depth), brackets.split_at(1));
    let items = Vec::from_iter(items.into_iter().map(|item| format!("\n{indent}  {item}")));
    format!("{open}{}\n{indent}{close}", items.join(","))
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
    let pair = if description.pair.is_empty() { &usual } else { &description.pair };
    let single = usual[..=markers.len()].iter().map(&mut item).collect::<Expressed<Value>>()?;
    let pair = pair.iter().map(item).collect::<Expressed<Value>>()?;
    let adding = (markers.len() > 0 || !description.pair.is_empty()).then(|| {
        json!({"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": tokens})
    });
    Ok(steps::sequence("processors", trimming.into_iter().chain(adding).collect()))
}

fn model(engine: &Engine, vocabulary: &Vocabulary<'_>) -> Expressed<String> {
    let Definition { tokens, rules, .. } = &engine.definition;
    let MergeList { pairs, whole_pieces_first } = as_list(engine)?;
    let merge = |&[left, right]: &[u32; 2]| {
        Ok(json!([vocabulary.text(left)?, vocabulary.text(right)?]).to_string())
    };
    let vocab = vocabulary.texts.range(..vocabulary.model_ids).map(|(id, text)| field(text, id));
    let suffix =
        if let Alphabet::EndOfWord(suffix) = &rules.alphabet { Some(suffix) } else { None };
    let unknown = rules.unknown.map(|unknown| vocabulary.text(unknown.id)).transpose()?;
    let fields = [
        field("type", json!("BPE")),
        field("dropout", Value::Null),
        field("unk_token", json!(unknown)),
        field("continuing_subword_prefix", Value::Null),
        field("end_of_word_suffix", json!(suffix)),
        field("fuse_unk", rules.unknown.is_some_and(|unknown| unknown.fuses)),
        field("byte_fallback", rules.byte_tokens.iter().any(|&(id, _)| tokens.get(id).is_some())),
        field("ignore_merges", whole_pieces_first),
        field("vocab", lines("{}", 2, vocab)),
        field("merges", lines("[]", 2, pairs.iter().map(merge).collect::<Expressed<Vec<_>>>()?)),
    ];
    Ok(lines("{}", 1, fields))
}
