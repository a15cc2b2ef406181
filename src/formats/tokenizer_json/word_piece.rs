//! Reads the model and the decoder of a `tokenizer.json`, if it is a WordPiece.

use super::added;
use super::components::components;
use crate::definition::model::WordPiece;
use crate::definition::{Definition, Description, Joining, Model, Rules, Unknown};
use crate::error::Result;
use crate::formats::json::Object;
use crate::formats::vocab::Vocab;

pub(super) fn read(
    root: &Object<'_>,
    model: &Object<'_>,
    mut rules: Rules,
    mut description: Description,
) -> Result<Definition> {
    if let Some(mark) = rules.alphabet.mark() {
        let what = format!("a WordPiece that sees {mark:?} for each space");
        return Err(root.require("model")?.unsupported(what));
    }
    let entries = model.require("vocab")?.object()?;
    let mut vocab = Vocab::from_json(&entries)?;
    let unknown = model.require("unk_token")?;
    let missing = || unknown.invalid("is not in the vocabulary; add it");
    rules.unknown =
        Some(Unknown { id: vocab.id(&unknown.string()?).ok_or_else(missing)?, fuses: false });
    let prefix = model.require("continuing_subword_prefix")?.string()?;
    rules.decoding.joining = joining(root, &prefix)?;
    added::read(root, &mut vocab, &mut description)?;
    let max_characters =
        model.require("max_input_chars_per_word")?.read::<u64>("a whole number")?;
    let model = WordPiece { prefix, max_characters: max_characters.try_into().unwrap_or(u32::MAX) };
    vocab.finish_unmerged(Model::WordPiece(model), false, |_| true, rules, description)
}

fn joining(root: &Object<'_>, prefix: &str) -> Result<Joining> {
    match &components(root, "decoder", "decoders")?[..] {
        [] => Ok(Joining::Spaces),
        [only] if only.kind == "WordPiece" => match only.settings.flag("cleanup")? {
            _ if only.string("prefix")? != prefix => {
                Err(only.misplaced("with another prefix than the model"))
            }
            Some(false) => Ok(Joining::Words),
            _ => Ok(Joining::TidyWords),
        },
        [.., other] => Err(other.misplaced("for a WordPiece model")),
    }
}
