//! Reads the normalizer of a `tokenizer.json`.

use super::components::{Pattern, components};
use crate::definition::{Alphabet, Dialect, NormalStep, Normalization, Rules, UnicodeForm};
use crate::error::Result;
use crate::formats::json::Object;

/// Normalization to `form`, in the version of Unicode that the dialect's library has.
pub(crate) fn unicode_step(form: UnicodeForm, dialect: Dialect) -> NormalStep {
    let unicode = if dialect == Dialect::Tokenizers { 9 } else { 17 };
    NormalStep::Unicode(Normalization { form, unicode })
}

/// Fills in `rules.normalize`, and the alphabet's mark if the normalizer replaces spaces with one.
pub(super) fn read(root: &Object<'_>, rules: &mut Rules) -> Result<()> {
    for component in components(root, "normalizer", "normalizers")? {
        let step = match component.kind.as_str() {
            "NFC" => unicode_step(UnicodeForm::Nfc, rules.dialect),
            "NFKC" => unicode_step(UnicodeForm::Nfkc, rules.dialect),
            "Lowercase" => NormalStep::Lowercase,
            "Prepend" => NormalStep::Prepend(component.string("prepend")?),
            "Replace" => match (component.pattern()?, component.string("content")?) {
                (Pattern::Literal(text), with) => NormalStep::Replace { text, with },
                (Pattern::Regex(regex), with) => NormalStep::ReplaceMatches { regex, with },
            },
            _ => return Err(component.unsupported()),
        };
        let (steps, mark) = (&mut rules.normalize, rules.alphabet.mark());
        match (step, steps.last_mut()) {
            (NormalStep::Prepend(text), _) if mark.is_some() && !text.contains(' ') => {
                steps.push(NormalStep::Prepend(rules.alphabet.unmarked(&text).into_owned()));
            }
            _ if mark.is_some() => return Err(component.misplaced("after spaces are replaced")),
            (NormalStep::Replace { text, with }, last)
                if text == " "
                    && rules.alphabet != Alphabet::Bytes
                    && with.chars().count() == 1 =>
            {
                rules.alphabet = Alphabet::Characters { mark: with.chars().next() };
                // A prefix that is a space already needs no second copy of the text.
                if let Some(NormalStep::Prepend(prefix)) = last {
                    *prefix = rules.alphabet.unmarked(prefix).into_owned();
                }
                steps.push(NormalStep::MarkSpaces);
            }
            // Text in NFKC is also in NFC. So applying both, in either order, is the same as
            // applying only NFKC.
            (NormalStep::Unicode(new), Some(NormalStep::Unicode(last))) => {
                last.form = if new.form == UnicodeForm::Nfkc { new.form } else { last.form };
            }
            (step, _) => steps.push(step),
        }
    }
    Ok(())
}
