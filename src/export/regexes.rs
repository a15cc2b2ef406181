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
    let spellings = [text.clone(), respelled(text)];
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

/// What `\w` matches in fancy-regex. Oniguruma's differs in a few characters.
const WORD: &str = concat!(
    r"\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc}\x{200c}\x{200d}\x{24b6}-\x{24e9}",
    r"\x{1f130}-\x{1f149}\x{1f150}-\x{1f169}\x{1f170}-\x{1f189}",
);

/// Rewrites what Oniguruma reads differently. There, `{1,3}+` is not possessive, and `^` and `$` match
/// on every line.
fn respelled(pattern: &str) -> String {
    let tokens = fancy_regex::Regex::new(r"\\[pPx]\{[^}]*\}|\\.|\[\^|\{[0-9,]+\}\+|[$^]");
    let respell = |found: &fancy_regex::Captures<'_, _>| match &found[0] {
        r"\w" => format!("[{WORD}]"),
        r"\W" => format!("[^{WORD}]"),
        "^" => r"\A".into(),
        "$" => r"\z".into(),
        count if count.starts_with('{') => count.trim_end_matches('+').into(),
        other => other.into(),
    };
    tokens.expect("the regex is valid").replace_all(pattern, respell).into_owned()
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
