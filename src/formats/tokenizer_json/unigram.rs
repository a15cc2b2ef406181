//! Reads the model of a `tokenizer.json`, if it is a Unigram.

use serde_json::value::RawValue;

use super::added;
use crate::definition::model::{Score, Unigram};
use crate::definition::{Definition, Description, Model, Rules, Unknown};
use crate::error::Result;
use crate::formats::json::{Object, text_of};
use crate::formats::vocab::Vocab;

/// How a score is read. One unit in its last place can change ids.
#[derive(Clone, Copy)]
pub(crate) enum Numbers {
    /// As tokenizers reads a file.
    Rough,
    /// For what a loaded tokenizer has written, which is then the score that it holds.
    Exact,
}

impl Numbers {
    pub fn read(self, number: &str) -> Option<f64> {
        match self {
            Self::Rough => read_roughly(number),
            Self::Exact => number.parse().ok(),
        }
    }
}

/// As serde_json does by default: the digits that fit a `u64` are rounded, and then scaled by a power of
/// ten, which rounds again.
fn read_roughly(number: &str) -> Option<f64> {
    let (sign, number) = number.strip_prefix('-').map_or((1.0, number), |rest| (-1.0, rest));
    let (number, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let (mut digits, mut exponent) = (whole.parse::<u64>().ok()?, exponent.parse::<i16>().ok()?);
    for digit in fraction.chars() {
        let digit = digit.to_digit(10)?.into();
        let Some(longer) = digits.checked_mul(10).and_then(|tens| tens.checked_add(digit)) else {
            break;
        };
        (digits, exponent) = (longer, exponent.checked_sub(1)?);
    }
    let scale = match exponent.unsigned_abs() {
        exact @ ..=22 => 10u128.pow(exact.into()) as f64,
        large @ ..=308 => format!("1e{large}").parse().ok()?,
        _ => return None,
    };
    Some(sign * if exponent < 0 { digits as f64 / scale } else { digits as f64 * scale })
}

pub(super) fn read(
    root: &Object<'_>,
    model: &Object<'_>,
    numbers: Numbers,
    mut rules: Rules,
    mut description: Description,
) -> Result<Definition> {
    let list = model.require("vocab")?;
    let (mut texts, mut scores) = (Vec::new(), Vec::new());
    for (index, entry) in list.read::<Vec<&RawValue>>("a list")?.into_iter().enumerate() {
        let parts = serde_json::from_str::<[&RawValue; 2]>(entry.get()).ok();
        let parts = parts.and_then(|[text, score]| text_of(text).zip(numbers.read(score.get())));
        let invalid =
            || list.item(index, entry).invalid("must be a token and its score, in a list");
        let (text, score) = parts.ok_or_else(invalid)?;
        texts.push(text);
        scores.push(Score::new(score));
    }
    if let Some(unknown) = model.get("unk_id") {
        let id = Some(unknown.id()?).filter(|&id| (id as usize) < texts.len());
        let id = id.ok_or_else(|| unknown.invalid("is not in the vocabulary; mend it"))?;
        rules.unknown = Some(Unknown { id, fuses: true });
    }
    let mut vocab = Vocab::with_repeats(texts.iter().map(|text| &**text));
    let has_byte_tokens = vocab.has_byte_tokens();
    let byte_fallback = model.flag("byte_fallback")? == Some(true) && has_byte_tokens;
    if let Some(decoder) = root.get("decoder")
        && has_byte_tokens
        && !(byte_fallback || rules.decoding.names_bytes)
    {
        return Err(decoder.unsupported("one for byte tokens, while `byte_fallback` is off"));
    }
    rules.decoding.names_bytes &= byte_fallback;
    added::read(root, &mut vocab, &mut description)?;
    let lowest = scores.iter().map(|score| score.get()).fold(f64::INFINITY, f64::min);
    let model = Unigram {
        scores: scores.into(),
        unknown_score: Score::new(lowest - Score::UNKNOWN_PENALTY),
    };
    vocab.finish_unmerged(Model::Unigram(model), byte_fallback, |_| true, rules, description)
}
