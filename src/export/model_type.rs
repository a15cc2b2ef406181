//! For a few kinds of model, transformers 5 ignores the class that a tokenizer names. It reads only
//! the vocabulary and the merges of the `tokenizer.json`, and takes the steps from a class of its own.
//! No setting turns that off, so an export that has other steps must not go beside such a model.

use std::path::Path;

use crate::definition::{
    Alphabet, Conventions, Model, NormalStep, SplitStep, UnicodeForm, patterns,
};
use crate::error::{Error, Result};
use crate::formats::configuration::ModelConfig;
use crate::formats::folder::MODEL_CONFIG;
use crate::formats::json::with_settings;
use crate::formats::sources::Sources;
use crate::formats::{Contents, LoadRequest};
use crate::pipeline::split_alike;

/// Values of `model_type`, with the split pattern of their class, and whether it applies NFC.
/// SigLIP 2's class is not byte-level, so no export has its steps.
const FORCED: [(&[&str], Option<&str>, bool); 4] = [
    (&["qwen2"], Some(patterns::QWEN), true),
    (&["qwen3_5", "qwen3_5_moe", "qwen3_5_moe_text", "qwen4_exp"], Some(patterns::QWEN3_5), true),
    (&["hyperclovax_vision_v2"], Some(patterns::GPT2), false),
    (&["siglip2"], None, false),
];

/// Fails if `AutoTokenizer` would not follow this `tokenizer.json` in `folder`.
pub(super) fn check(folder: &Path, tokenizer_json: &str) -> Result<()> {
    let (path, sources) = (folder.join(MODEL_CONFIG), Sources::default());
    let config = with_settings(&sources, &path, ModelConfig::read);
    let Some(model_type) = config.ok().and_then(|config| config.model_type) else { return Ok(()) };
    let Some(&(_, pattern, has_nfc)) = FORCED.iter().find(|row| row.0.contains(&&*model_type))
    else {
        return Ok(());
    };
    if let Contents::Definition(ours) =
        LoadRequest::Json(tokenizer_json.as_bytes()).read(&sources)?
        && let ([own], Some(pattern)) = (&ours.rules.split[..], pattern)
        && let [Some(own), Some(theirs)] = [own, &SplitStep::Pattern(pattern.into())]
            .map(|step| Conventions::TOKENIZERS.delimiter_of(step))
        && (own == theirs || split_alike([&own, &theirs]))
        && ours.rules.alphabet == Alphabet::Bytes
        && ours.rules.unknown.is_none()
        && match &ours.model {
            Model::Bpe(merges) => !merges.whole_pieces_first(),
            Model::WordPiece(_) | Model::Unigram(_) => false,
        }
        && match ours.rules.normalize[..] {
            [NormalStep::Unicode(step)] => has_nfc && step.form == UnicodeForm::Nfc,
            [] => !has_nfc,
            _ => false,
        }
    {
        return Ok(());
    }
    Err(Error::Unsupported(format!(
        "beside a model of the type {model_type:?}, transformers would replace this tokenizer's steps \
         with its own, and give other ids; export it to a folder of its own"
    ))
    .in_file(&path))
}
