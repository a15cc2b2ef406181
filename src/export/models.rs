//! Writes the model of a `tokenizer.json`.

use serde_json::{Value, json};

use super::layout::{field, lines};
use super::merges::{MergeList, as_list};
use super::refusal::{Expressed, because};
use super::vocabulary::Vocabulary;
use crate::definition::model::{Unigram, WordPiece};
use crate::definition::{Alphabet, Definition, Rules};
use crate::engine::Engine;
use crate::formats::Numbers;
use crate::model::ModelTables;
use crate::model::bpe::tables::BpeTables;

pub(super) fn write(engine: &Engine, vocabulary: &Vocabulary<'_>) -> Expressed<String> {
    let Definition { model, rules, .. } = &engine.definition;
    let fields = match &engine.tables.model {
        ModelTables::Bpe(tables) => bpe(engine, tables, vocabulary),
        ModelTables::WordPiece(tables) => word_piece(&tables.source, rules, vocabulary),
        ModelTables::Unigram(tables) => unigram(&tables.source, rules, vocabulary),
    };
    Ok(lines("{}", 1, [field("type", json!(model.name()))].into_iter().chain(fields?)))
}

fn ids_by_text(vocabulary: &Vocabulary<'_>) -> String {
    lines("{}", 2, vocabulary.texts.range(..vocabulary.model_ids).map(|(id, text)| field(text, id)))
}

fn bpe(engine: &Engine, tables: &BpeTables, vocabulary: &Vocabulary<'_>) -> Expressed<Vec<String>> {
    if engine.may_fail_on_bytes() {
        return because("some bytes have no token, and tokenizers would drop them");
    }
    let Definition { tokens, rules, .. } = &engine.definition;
    let MergeList { pairs, whole_pieces_first } = as_list(engine, tables)?;
    let merge = |&[left, right]: &[u32; 2]| {
        Ok(json!([vocabulary.text(left)?, vocabulary.text(right)?]).to_string())
    };
    let suffix =
        if let Alphabet::EndOfWord(suffix) = &rules.alphabet { Some(suffix) } else { None };
    let unknown = rules.unknown.map(|unknown| vocabulary.text(unknown.id)).transpose()?;
    Ok(vec![
        field("dropout", Value::Null),
        field("unk_token", json!(unknown)),
        field("continuing_subword_prefix", Value::Null),
        field("end_of_word_suffix", json!(suffix)),
        field("fuse_unk", rules.unknown.is_some_and(|unknown| unknown.fuses)),
        field("byte_fallback", rules.byte_tokens.iter().any(|&(id, _)| tokens.get(id).is_some())),
        field("ignore_merges", whole_pieces_first),
        field("vocab", ids_by_text(vocabulary)),
        field("merges", lines("[]", 2, pairs.iter().map(merge).collect::<Expressed<Vec<_>>>()?)),
    ])
}

fn word_piece(
    model: &WordPiece,
    rules: &Rules,
    vocabulary: &Vocabulary<'_>,
) -> Expressed<Vec<String>> {
    let unknown = rules.unknown.map(|unknown| vocabulary.text(unknown.id)).transpose()?;
    Ok(vec![
        field("unk_token", json!(unknown)),
        field("continuing_subword_prefix", json!(model.prefix)),
        field("max_input_chars_per_word", model.max_characters),
        field("vocab", ids_by_text(vocabulary)),
    ])
}

fn unigram(model: &Unigram, rules: &Rules, vocabulary: &Vocabulary<'_>) -> Expressed<Vec<String>> {
    if rules.conventions().rounds_scores {
        return because("sentencepiece rounds a Unigram's sums, and tokenizers does not");
    }
    let entry = |id| {
        let score = model.scores.get(id as usize).and_then(|score| spelled(score.get()));
        let Some(score) = score else { return because(format!("it has no score for the id {id}")) };
        Ok(format!("[{}, {score}]", json!(vocabulary.text(id)?)))
    };
    Ok(vec![
        field("unk_id", json!(rules.unknown.map(|unknown| unknown.id))),
        field("byte_fallback", !rules.byte_tokens.is_empty()),
        field(
            "vocab",
            lines("[]", 2, (0..vocabulary.model_ids).map(entry).collect::<Expressed<Vec<_>>>()?),
        ),
    ])
}

/// A number that tokenizers reads as exactly `score`. The shortest one may be read as a neighbour.
fn spelled(score: f64) -> Option<String> {
    let near = [score, score.next_up(), score.next_down()];
    let longer = (15..=18).flat_map(|digits| near.map(|near| format!("{near:.digits$e}")));
    let mut all = near.into_iter().map(|near| format!("{near:?}")).chain(longer);
    all.find(|text| Numbers::Rough.read(text) == Some(score))
}
