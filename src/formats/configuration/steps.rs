//! Changes a tokenizer's steps where transformers 4.57 and 5 both replace those of its file.
//!
//! Version 4 follows a `tokenizer.json` except for the few settings here. Wherever either version
//! follows the file, the file stands. So the result is always that of one version, and it equals both
//! on every text on which they agree.

use super::classes::{Family, TokenizerClass, is_among};
use super::settings::Settings;
use crate::definition::{Dialect, FirstSpace, NormalStep, Prefixed, Rules, SplitStep, patterns};

pub(super) fn apply(settings: &Settings, class: TokenizerClass, rules: &mut Rules) {
    match class.family {
        Family::Llama if rules.alphabet.mark().is_some() => as_llama(settings, class, rules),
        Family::Unknown => {}
        _ if !class.is_only_of_version_4 => {
            set_prefix_space(settings.flags.add_prefix_space == Some(true), rules);
        }
        _ => {}
    }
}

/// Version 4 sets this only on a `ByteLevel` that is the whole pre-tokenizer.
fn set_prefix_space(is_wanted: bool, rules: &mut Rules) {
    let pattern = SplitStep::Pattern(patterns::GPT2.into());
    if rules.split.strip_prefix(&[SplitStep::PrefixSpace]).unwrap_or(&rules.split)
        == [pattern.clone()]
    {
        rules.split =
            is_wanted.then_some(SplitStep::PrefixSpace).into_iter().chain([pattern]).collect();
    }
}

/// Version 4 builds its own steps if there is no `tokenizer.json`, or if `add_prefix_space` is set.
fn as_llama(Settings { flags, .. }: &Settings, class: TokenizerClass, rules: &mut Rules) {
    let is_sentencepiece = rules.dialect == Dialect::SentencePiece;
    let prepends = rules.normalize.iter().any(|step| matches!(step, NormalStep::Prepend(_)));
    let is_rebuilt = match class.is_only_of_version_4 {
        // Version 5 converts a SentencePiece model even without a class, and reads `legacy` for that.
        true => is_sentencepiece && prepends && flags.legacy == Some(false),
        false => is_sentencepiece || flags.add_prefix_space.is_some(),
    };
    if !is_rebuilt {
        return;
    }
    let has_prefix = flags.add_prefix_space != Some(false) || class.is_only_of_version_4;
    let prefixed = |pieces| (Vec::new(), vec![SplitStep::MarkSpaces(pieces)]);
    (rules.normalize, rules.split) = match flags.legacy {
        _ if !has_prefix => (vec![NormalStep::MarkSpaces], Vec::new()),
        Some(false) => prefixed(Prefixed::First),
        _ if prepends => {
            (vec![NormalStep::Prepend(" ".into()), NormalStep::MarkSpaces], Vec::new())
        }
        Some(true) => prefixed(Prefixed::Always),
        None => prefixed(Prefixed::First),
    };
    rules.decoding.first_space = if has_prefix { FirstSpace::OfText } else { FirstSpace::Kept };
    if is_sentencepiece {
        // Its user-defined tokens become added tokens like any other.
        rules.added.iter_mut().for_each(|token| token.normalized = false);
    }
}

/// Mends the split pattern of a `tokenizer.json` that was converted from `tekken.json`, if the
/// configuration asks for that. transformers does so only for a large vocabulary, beside the
/// `config.json` of a Mistral model from before version 5.
pub(super) fn fix_mistral_regex(settings: &Settings, vocabulary_size: u32, rules: &mut Rules) {
    const MISTRAL: &str = "mistral mistral3 voxtral ministral pixtral";
    let Some(model) = &settings.model else { return };
    let major = model.transformers_version.as_deref().and_then(|text| text.split('.').next());
    let model_type = model.model_type.as_deref();
    if settings.flags.fix_mistral_regex == Some(true)
        && vocabulary_size > 100_000
        && major.is_none_or(|major| major.parse().is_ok_and(|major: u32| major < 5))
        && (model_type.is_none() || is_among(MISTRAL, model_type))
        && let Some(first) = rules.split.first_mut()
    {
        *first = SplitStep::Pattern(patterns::TEKKEN.into());
    }
}
