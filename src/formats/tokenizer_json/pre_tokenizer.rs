//! Reads the pre-tokenizer of a `tokenizer.json`, and the piece normalizer that format 2.0 has
//! before it.

use super::components::{Component, Pattern, components};
use super::normalizer::{STRIPPED, erasing};
use crate::definition::{
    Alphabet, Behavior, Delimiter, Dialect, NormalStep, Prefixed, Regex, Rules, SplitStep, Syntax,
    patterns,
};
use crate::error::Result;
use crate::formats::json::Object;

/// What tokenizers takes for punctuation: the ASCII symbols and `\p{P}`. Before version 1.0, that is
/// the `\p{P}` of Unicode 8. Two of its characters have since moved to another category.
pub(crate) fn punctuation(dialect: Dialect) -> Regex {
    Regex::fancy(match dialect {
        Dialect::Tokenizers => r"[!-/:-@\[-`{-~\x{166d}\x{111c9}[\p{P}&&\p{Age=8.0}]]",
        _ => r"[!-/:-@\[-`{-~\p{P}]",
    })
}

/// What the `Whitespace` step does. Despite its name, it also splits off runs of symbols.
pub(crate) fn words_and_symbols() -> Delimiter {
    Delimiter { regex: Regex::fancy(r"\w+|[^\w\s]+"), invert: true, behavior: Behavior::Removed }
}

/// Whether a file of format 1.0 writes its tokens in byte-level letters.
pub(super) fn has_byte_level(root: &Object<'_>) -> Result<bool> {
    let components = components(root, "pre_tokenizer", "pretokenizers")?;
    Ok(components.iter().any(|component| component.kind == "ByteLevel"))
}

/// Fills in `rules.split`, and the alphabet's mark if a step replaces spaces with one.
pub(super) fn read(root: &Object<'_>, rules: &mut Rules) -> Result<()> {
    for component in components(root, "piece_normalizer", "piece_normalizers")? {
        match component.kind.as_str() {
            "PrefixSpace" if rules.alphabet.mark().is_none() => {
                rules.split.push(SplitStep::PrefixSpace)
            }
            "Metaspace" => {
                let words = SplitStep::Words { isolates_punctuation: false };
                let matches = [("only_space", false), ("any_unicode", true)];
                let splits = component.settings.require("whitespace_match")?.one_of(&matches)?;
                rules.split.extend(splits.then_some(words));
                mark_spaces(&component, "prepend", rules)?;
            }
            _ => return Err(component.unsupported()),
        }
    }
    let mut is_after_byte_level = false;
    for component in components(root, "pre_tokenizer", "pretokenizers")? {
        let settings = &component.settings;
        if is_after_byte_level && !rules.split.contains(&SplitStep::Letters) {
            rules.split.push(SplitStep::Letters);
        }
        let step = match component.kind.as_str() {
            "ByteLevel" if !is_after_byte_level => {
                is_after_byte_level = true;
                if settings.require("add_prefix_space")?.read("true or false")? {
                    rules.split.push(SplitStep::PrefixSpace);
                }
                let uses_regex = settings.flag("use_regex")?.unwrap_or(true);
                uses_regex.then(|| SplitStep::Pattern(patterns::GPT2.to_owned()))
            }
            "Metaspace" => {
                mark_spaces(&component, "prepend_scheme", rules)?;
                settings.flag("split")?.unwrap_or(true).then_some(SplitStep::BeforeMarks)
            }
            "Split" => split(&component, rules.alphabet.mark())?,
            "Whitespace" | "WhitespaceSplit" | "BertPreTokenizer"
                if is_after_byte_level || rules.alphabet.mark().is_some() =>
            {
                return Err(component.misplaced("after spaces are replaced"));
            }
            "Whitespace" if rules.dialect == Dialect::Tokenizers => {
                Some(SplitStep::Delimiter(words_and_symbols()))
            }
            "WhitespaceSplit" => Some(SplitStep::Words { isolates_punctuation: false }),
            "BertPreTokenizer" => Some(SplitStep::Words { isolates_punctuation: true }),
            "Digits" => {
                let individually = settings.flag("individual_digits")?.unwrap_or(false);
                Some(SplitStep::Digits { individually })
            }
            "Punctuation" => {
                let (regex, behavior) = (punctuation(rules.dialect), behavior(settings)?);
                Some(SplitStep::Delimiter(Delimiter { regex, invert: false, behavior }))
            }
            _ => return Err(component.unsupported()),
        };
        if is_after_byte_level && behavior(settings)? == Behavior::Removed {
            return Err(component.misplaced("that removes text after ByteLevel"));
        }
        rules.split.extend(step);
    }
    Ok(())
}

/// Reads a `Metaspace`. `scheme` is the key of its setting for the prefix.
fn mark_spaces(component: &Component<'_>, scheme: &str, rules: &mut Rules) -> Result<()> {
    let (mark, prefixed) = (component.character("replacement")?, component.prefixed(scheme)?);
    if rules.alphabet == Alphabet::Bytes || rules.alphabet.mark().is_some_and(|other| other != mark)
    {
        return Err(component.misplaced("beside another way to write spaces"));
    }
    // tokenizers finds the first piece by its offset in the original text. That can be another
    // piece than the first one of the normalized text.
    let may_move_start = |step: &NormalStep| match step {
        _ if *step == erasing(STRIPPED[1]) => false,
        NormalStep::ReplaceMatches { with, .. } => with != " " && with.parse() != Ok(mark),
        NormalStep::Bert(_) => true,
        NormalStep::Replace { text, with } => with.is_empty() || text.chars().count() > 1,
        _ => false,
    };
    let is_split_after_normalizing = !rules.split.is_empty() && !rules.normalize.is_empty();
    if prefixed == Prefixed::First
        && (is_split_after_normalizing || rules.normalize.iter().any(may_move_start))
    {
        return Err(component.misplaced("for the first piece, after steps that may move its start"));
    }
    rules.alphabet = Alphabet::Characters { mark: Some(mark) };
    rules.split.push(SplitStep::MarkSpaces(prefixed));
    Ok(())
}

fn behavior(settings: &Object<'_>) -> Result<Behavior> {
    settings.get("behavior").map_or(Ok(Behavior::Isolated), |name| {
        name.one_of(&[
            ("Isolated", Behavior::Isolated),
            ("Removed", Behavior::Removed),
            ("Contiguous", Behavior::Contiguous),
            ("MergedWithPrevious", Behavior::MergedWithPrevious),
            ("MergedWithNext", Behavior::MergedWithNext),
        ])
    })
}

/// Reads a `Split`, or returns `None` if it can have no effect. `mark` is set if spaces have been
/// replaced by now.
fn split(component: &Component<'_>, mark: Option<char>) -> Result<Option<SplitStep>> {
    let invert = component.settings.flag("invert")?.unwrap_or(false);
    let behavior = behavior(&component.settings)?;
    let regex = match component.pattern()? {
        Pattern::Literal(text) if mark.is_some() && text.contains(' ') && !invert => {
            return Ok(None);
        }
        Pattern::Literal(text)
            if mark.is_some()
                && text.parse().ok() == mark
                && !invert
                && behavior == Behavior::MergedWithNext =>
        {
            return Ok(Some(SplitStep::BeforeMarks));
        }
        Pattern::Literal(text) => {
            Regex { text: fancy_regex::escape(&text).into_owned(), syntax: Syntax::Oniguruma }
        }
        Pattern::Regex(regex) => regex,
    };
    // These patterns mean the same in either syntax, and leave no text between their matches. So
    // it makes no difference if an inverted `Removed` drops such text.
    let is_well_known = patterns::MATCH_ALL_TEXT.contains(&regex.text.as_str());
    let is_plain = match behavior {
        Behavior::Isolated => is_well_known || regex.syntax == Syntax::Oniguruma,
        Behavior::Removed => is_well_known && invert,
        _ => false,
    };
    Ok(Some(match is_plain {
        true => SplitStep::Pattern(regex.text),
        false => SplitStep::Delimiter(Delimiter { regex, invert, behavior }),
    }))
}
