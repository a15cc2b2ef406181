//! Reads the normalizer of a `tokenizer.json`.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::components::{Component, Pattern, components};
use crate::definition::character_map::CharacterMap;
use crate::definition::{
    Alphabet, BertSteps, Dialect, NormalStep, Normalization, Regex, Rules, UnicodeForm,
};
use crate::error::Result;
use crate::formats::json::Object;

/// The patterns that `Strip` erases, on the left and on the right.
pub(crate) const STRIPPED: [&str; 2] = [r"\A\s+", r"\s+\z"];

/// The pattern that `StripAccents` erases: the marks of Unicode 9. Three have changed their category since.
pub(crate) const ACCENTS: &str = r"[\x{1cf2}\x{1cf3}[\p{M}&&\p{Age=9.0}]--\x{111c9}]";

pub(crate) fn erasing(pattern: &str) -> NormalStep {
    NormalStep::ReplaceMatches { regex: Regex::fancy(pattern), with: String::new() }
}

/// Normalization to `form`, in the version of Unicode that the dialect's library has.
pub(crate) fn unicode_step(form: UnicodeForm, dialect: Dialect) -> NormalStep {
    let unicode = if dialect == Dialect::Tokenizers { 9 } else { 17 };
    NormalStep::Unicode(Normalization { form, unicode })
}

/// Fills in `rules.normalize`, and the alphabet's mark if the normalizer replaces spaces with one.
pub(super) fn read(root: &Object<'_>, rules: &mut Rules) -> Result<()> {
    for component in components(root, "normalizer", "normalizers")? {
        for step in steps_of(&component, rules.dialect)? {
            push(step, rules).ok_or_else(|| component.misplaced("after spaces are replaced"))?;
        }
    }
    Ok(())
}

fn steps_of(component: &Component<'_>, dialect: Dialect) -> Result<Vec<NormalStep>> {
    let is_on = |key| component.settings.require(key)?.read::<bool>("true or false");
    Ok(vec![match component.kind.as_str() {
        "NFC" => unicode_step(UnicodeForm::Nfc, dialect),
        "NFKC" => unicode_step(UnicodeForm::Nfkc, dialect),
        "NFD" => unicode_step(UnicodeForm::Nfd, dialect),
        "NFKD" => unicode_step(UnicodeForm::Nfkd, dialect),
        "Lowercase" => NormalStep::Lowercase,
        "Prepend" => NormalStep::Prepend(component.string("prepend")?),
        "Replace" => match (component.pattern()?, component.string("content")?) {
            (Pattern::Literal(text), with) => NormalStep::Replace { text, with },
            (Pattern::Regex(regex), with) => NormalStep::ReplaceMatches { regex, with },
        },
        "StripAccents" if dialect == Dialect::Tokenizers => erasing(ACCENTS),
        "Strip" => {
            let sides = [is_on("strip_left")?, is_on("strip_right")?].into_iter().zip(STRIPPED);
            return Ok(sides.filter(|side| side.0).map(|side| erasing(side.1)).collect());
        }
        "BertNormalizer" => NormalStep::Bert(BertSteps {
            cleans: is_on("clean_text")?,
            spaces_ideographs: is_on("handle_chinese_chars")?,
            strips_accents: component
                .settings
                .flag("strip_accents")?
                .unwrap_or(is_on("lowercase")?),
            lowercases: is_on("lowercase")?,
        }),
        "Precompiled" => {
            let json = component.settings.require("precompiled_charsmap")?;
            let bytes = BASE64_STANDARD.decode(json.string()?);
            let bytes = bytes.map_err(|cause| {
                json.invalid(format!("is not base64 ({cause}); download it again"))
            })?;
            let map = CharacterMap::parse(&bytes, Vec::new());
            NormalStep::CharacterMap(
                map.map_err(|cause| json.invalid(format!("is not valid: {cause}")))?,
            )
        }
        _ => return Err(component.unsupported()),
    }])
}

/// Adds a step, or returns `None` if it would have to tell a space from the mark.
fn push(step: NormalStep, rules: &mut Rules) -> Option<()> {
    let (steps, mark) = (&mut rules.normalize, rules.alphabet.mark());
    match (step, steps.last_mut()) {
        (NormalStep::Prepend(text), _) if mark.is_some() && !text.contains(' ') => {
            steps.push(NormalStep::Prepend(rules.alphabet.unmarked(&text).into_owned()));
        }
        _ if mark.is_some() => return None,
        (NormalStep::Replace { text, with }, last)
            if text == " " && rules.alphabet != Alphabet::Bytes && with.chars().count() == 1 =>
        {
            rules.alphabet = Alphabet::Characters { mark: with.chars().next() };
            // A prefix that is a space already needs no second copy of the text.
            if let Some(NormalStep::Prepend(prefix)) = last {
                *prefix = rules.alphabet.unmarked(prefix).into_owned();
            }
            steps.push(NormalStep::MarkSpaces);
        }
        (NormalStep::Unicode(new), Some(NormalStep::Unicode(last))) => {
            last.form = last.form.then(new.form)
        }
        (step, _) => steps.push(step),
    }
    Some(())
}
