//! Translates a split from one library's regex syntax to the other's. A few likely spellings are
//! tried, and one is accepted only if it is proved to split every text as the original does.

use super::refusal::{Expressed, because};
use crate::definition::{Behavior, Delimiter, Regex, Syntax};
use crate::formats::oniguruma;
use crate::pipeline::split_alike;

/// The same split for tokenizers.
pub(super) fn for_tokenizers(step: &Delimiter) -> Expressed<Delimiter> {
    let text = &step.regex.text;
    if step.regex.syntax == Syntax::Oniguruma {
        return Ok(step.clone());
    }
    // In Oniguruma, `{1,3}+` is not possessive, and `$` matches at the end of every line.
    let spellings = [text.clone(), text.replace("}+", "}").replace("$|", r"\z|")];
    let understood = spellings.into_iter().filter(|text| oniguruma::is_understood(text));
    let mut candidates = understood.flat_map(|text| {
        let regex = Regex { text, syntax: Syntax::Oniguruma };
        [Delimiter::isolating(regex.clone()), Delimiter { regex, ..*step }]
    });
    match candidates.find(|candidate| split_alike([step, candidate])) {
        Some(same) => Ok(same),
        None => because(format!("the pattern {text:?} may mean something else in Oniguruma")),
    }
}

/// The pattern with which tiktoken does the same split.
pub(super) fn for_tiktoken(step: &Delimiter) -> Expressed<String> {
    let text = &step.regex.text;
    let same = Delimiter { regex: Regex::fancy(text), invert: true, behavior: Behavior::Removed };
    if *step == same || split_alike([step, &same]) {
        return Ok(text.clone());
    }
    because(format!(
        "tiktoken would split differently by the pattern {text:?}, or drop what it does not match"
    ))
}
