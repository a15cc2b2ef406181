//! Writes the normalizer, the pre-tokenizer and the decoder of a `tokenizer.json`.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::refusal::{Expressed, because};
use super::regexes::for_tokenizers;
use crate::definition::{
    Alphabet, Behavior, Definition, Delimiter, Dialect, FirstSpace, Joining, Model, NormalStep,
    Prefixed, Rules, SplitStep, patterns,
};
use crate::formats::{ACCENTS, STRIPPED, erasing, punctuation, words_and_symbols};

/// One component for all of `components`, which a `Sequence` has under `key`.
pub(super) fn sequence(key: &str, mut components: Vec<Value>) -> Value {
    match components.len() {
        0 | 1 => components.pop().unwrap_or_default(),
        _ => json!({"type": "Sequence", key: components}),
    }
}

fn replace(text: &str, with: &str) -> Value {
    json!({"type": "Replace", "pattern": {"String": text}, "content": with})
}

fn mark_of(rules: &Rules) -> String {
    rules.alphabet.mark().unwrap_or(' ').into()
}

pub(super) fn normalizer(rules: &Rules) -> Expressed<Value> {
    let (mark, mut are_spaces_marked) = (mark_of(rules), false);
    let component = |step: &NormalStep| {
        Ok(match step {
            NormalStep::Prepend(text) if are_spaces_marked => {
                json!({"type": "Prepend", "prepend": text.replace(' ', &mark)})
            }
            _ if are_spaces_marked => {
                return because("it removes extra spaces, as SentencePiece does");
            }
            NormalStep::Prepend(text) => json!({"type": "Prepend", "prepend": text}),
            NormalStep::Unicode(to) => json!({"type": format!("{:?}", to.form).to_uppercase()}),
            _ if *step == erasing(ACCENTS) => json!({"type": "StripAccents"}),
            _ if STRIPPED.map(erasing).contains(step) => {
                let [left, right] = STRIPPED.map(|side| *step == erasing(side));
                json!({"type": "Strip", "strip_left": left, "strip_right": right})
            }
            NormalStep::Bert(steps) => json!({
                "type": "BertNormalizer",
                "clean_text": steps.cleans,
                "handle_chinese_chars": steps.spaces_ideographs,
                "strip_accents": steps.strips_accents,
                "lowercase": steps.lowercases,
            }),
            NormalStep::CharacterMap(_) if !rules.conventions().maps_graphemes => {
                return because(
                    "tokenizers applies a character map in another way than sentencepiece",
                );
            }
            NormalStep::CharacterMap(map) => {
                json!({"type": "Precompiled", "precompiled_charsmap": BASE64_STANDARD.encode(map.to_bytes())})
            }
            NormalStep::Lowercase => json!({"type": "Lowercase"}),
            NormalStep::Replace { text, with } => replace(text, with),
            NormalStep::ReplaceMatches { regex, with } => {
                let (regex, behavior) = (regex.clone(), Behavior::Removed);
                let same = for_tokenizers(&Delimiter { regex, invert: false, behavior })?;
                json!({"type": "Replace", "pattern": {"Regex": same.regex.text}, "content": with})
            }
            NormalStep::MarkSpaces => {
                are_spaces_marked = true;
                replace(" ", &mark)
            }
        })
    };
    Ok(sequence("normalizers", rules.normalize.iter().map(component).collect::<Expressed<_>>()?))
}

fn byte_level(add_prefix_space: bool, use_regex: bool) -> Value {
    json!({
        "type": "ByteLevel",
        "add_prefix_space": add_prefix_space,
        "trim_offsets": false,
        "use_regex": use_regex,
    })
}

pub(super) fn pre_tokenizer(rules: &Rules) -> Expressed<Value> {
    if let Alphabet::Characters { .. } = rules.alphabet {
        return Ok(sequence("pretokenizers", splits(&rules.split, rules)?));
    }
    // `ByteLevel` may add a space, may then split by GPT-2's pattern, and then writes letters.
    let mut sides = rules.split.splitn(2, |step| *step == SplitStep::Letters);
    let mut before = sides.next().unwrap_or_default();
    let mut takes_last = |is_wanted: &dyn Fn(&SplitStep) -> bool| {
        before.last().is_some_and(is_wanted) && before.split_off_last().is_some()
    };
    let use_regex = takes_last(&|step| {
        matches!(step, SplitStep::Pattern(text) if text == patterns::GPT2
            || text == patterns::R50K && rules.dialect == Dialect::Tiktoken)
    });
    let add_prefix_space = takes_last(&|step| *step == SplitStep::PrefixSpace);
    let mut components = splits(before, rules)?;
    components.push(byte_level(add_prefix_space, use_regex));
    components.extend(splits(sides.next().unwrap_or_default(), rules)?);
    Ok(sequence("pretokenizers", components))
}

fn metaspace(rules: &Rules, prefixed: Prefixed, split: bool) -> Value {
    let scheme = format!("{prefixed:?}").to_lowercase();
    json!({"type": "Metaspace", "replacement": mark_of(rules), "prepend_scheme": scheme, "split": split})
}

fn split(pattern: Value, behavior: Behavior, invert: bool) -> Value {
    json!({"type": "Split", "pattern": pattern, "behavior": format!("{behavior:?}"), "invert": invert})
}

fn splits(steps: &[SplitStep], rules: &Rules) -> Expressed<Vec<Value>> {
    let (mut steps, mut components) = (steps.iter().peekable(), Vec::new());
    while let Some(step) = steps.next() {
        components.push(match (step, rules.conventions().delimiter_of(step)) {
            (&SplitStep::MarkSpaces(prefixed), _) => {
                metaspace(rules, prefixed, steps.next_if_eq(&&SplitStep::BeforeMarks).is_some())
            }
            (SplitStep::BeforeMarks, _) => {
                split(json!({"String": mark_of(rules)}), Behavior::MergedWithNext, false)
            }
            (SplitStep::Digits { individually }, _) if rules.dialect != Dialect::Tokenizers1 => {
                json!({"type": "Digits", "individual_digits": individually})
            }
            (_, Some(Delimiter { regex, invert: false, behavior }))
                if regex == punctuation(Dialect::Tokenizers) =>
            {
                json!({"type": "Punctuation", "behavior": format!("{behavior:?}")})
            }
            (SplitStep::Words { isolates_punctuation }, _) => {
                json!({"type": if *isolates_punctuation { "BertPreTokenizer" } else { "WhitespaceSplit" }})
            }
            (_, Some(delimiter)) if delimiter == words_and_symbols() => json!({"type": "Whitespace"}),
            (_, Some(delimiter)) => {
                let Delimiter { regex, invert, behavior } = for_tokenizers(&delimiter)?;
                split(json!({"Regex": regex.text}), behavior, invert)
            }
            (_, None) => return because("it adds a space before a step that `ByteLevel` lacks"),
        });
    }
    Ok(components)
}

pub(super) fn decoder(Definition { model, rules, .. }: &Definition) -> Value {
    if let (Model::WordPiece(model), joining) = (model, rules.decoding.joining) {
        let decoder = json!({"type": "WordPiece", "prefix": model.prefix, "cleanup": joining == Joining::TidyWords});
        return if joining == Joining::Spaces { Value::Null } else { decoder };
    }
    let Alphabet::Characters { mark } = rules.alphabet else { return byte_level(false, false) };
    let first_space = rules.decoding.first_space;
    let spaces = match first_space {
        FirstSpace::AllOfFirstToken => Some(metaspace(rules, Prefixed::Always, false)),
        _ => mark.map(|_| replace(&mark_of(rules), " ")),
    };
    let has_bytes = matches!(model, Model::Bpe(_)) || !rules.byte_tokens.is_empty();
    if !has_bytes && first_space == FirstSpace::AllOfFirstToken {
        // Some programs know a SentencePiece-style model only by this decoder.
        return spaces.unwrap_or_default();
    }
    let bytes = (has_bytes && !rules.decoding.names_bytes).then(|| json!({"type": "ByteFallback"}));
    let strip = (!matches!(first_space, FirstSpace::Kept | FirstSpace::AllOfFirstToken))
        .then(|| json!({"type": "Strip", "content": " ", "start": 1, "stop": 0}));
    let components = [spaces, bytes, Some(json!({"type": "Fuse"})), strip];
    sequence("decoders", components.into_iter().flatten().collect())
}
