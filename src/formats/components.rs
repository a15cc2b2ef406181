//! Reads the parts of a `tokenizer.json` other than its model: the normalizer, pre-tokenizer,
//! post-processor and decoder.

use super::json::{Json, Object, unsupported};
use crate::definition::{Behavior, Form, Normalization, SplitStep, Template, patterns};
use crate::error::{Error, Result};

/// The version of Unicode that Hugging Face's tokenizers uses for normalization.
const UNICODE: u8 = 9;

/// How deeply a `Sequence` may be nested. Each level recurses and parses its contents again, so
/// this limit bounds both the stack and the time.
const MAX_DEPTH: usize = 16;

struct Component<'a> {
    kind: String,
    json: Json<'a>,
    settings: Object<'a>,
}

impl Component<'_> {
    fn unsupported(&self) -> Error {
        self.json.unsupported(format!("{:?}", self.kind))
    }
}

/// Returns the components under `key` as a flat list. Each `Sequence` is replaced by its children,
/// which are in the field that `list` names.
fn components<'a>(root: &Object<'a>, key: &str, list: &str) -> Result<Vec<Component<'a>>> {
    fn add<'a>(
        json: Json<'a>,
        list: &str,
        depth: usize,
        all: &mut Vec<Component<'a>>,
    ) -> Result<()> {
        let settings = json.object()?;
        let kind = settings.require("type")?.string()?;
        if kind != "Sequence" {
            all.push(Component { kind, json, settings });
            return Ok(());
        }
        if depth == MAX_DEPTH {
            return Err(json.invalid(format!("is nested past the limit of {MAX_DEPTH} levels")));
        }
        settings.require(list)?.items()?.try_for_each(|item| add(item, list, depth + 1, all))
    }
    let mut all = Vec::new();
    root.get(key).map_or(Ok(()), |json| add(json, list, 0, &mut all))?;
    Ok(all)
}

pub(super) fn nfc() -> Normalization {
    Normalization { form: Form::Nfc, unicode: UNICODE }
}

pub(super) fn normalization(root: &Object<'_>) -> Result<Option<Normalization>> {
    let mut normalization = None;
    for component in components(root, "normalizer", "normalizers")? {
        // Text in NFKC is also in NFC. So applying both, in either order, is the same as applying
        // only NFKC.
        normalization = match component.kind.as_str() {
            "NFC" => normalization.or(Some(nfc())),
            "NFKC" => Some(Normalization { form: Form::Nfkc, ..nfc() }),
            _ => return Err(component.unsupported()),
        };
    }
    Ok(normalization)
}

pub(super) fn split_steps(root: &Object<'_>) -> Result<Vec<SplitStep>> {
    let components = components(root, "pre_tokenizer", "pretokenizers")?;
    let Some(at) = components.iter().position(|component| component.kind == "ByteLevel") else {
        let kinds: Vec<_> = components.iter().map(|component| &component.kind).collect();
        return Err(unsupported(format!(
            "`pre_tokenizer` has {kinds:?} and no ByteLevel, as in SentencePiece-style BPE"
        )));
    };
    if let Some(late) = components.get(at + 1) {
        return Err(late.json.unsupported(format!("a {:?} step after ByteLevel", late.kind)));
    }
    let mut steps = Vec::new();
    for component @ Component { kind, settings, .. } in &components[..at] {
        steps.push(match kind.as_str() {
            "Split" => split(settings)?,
            "Digits" => {
                let individually = settings.require("individual_digits")?.read("true or false")?;
                SplitStep::Digits { individually }
            }
            _ => return Err(component.unsupported()),
        });
    }
    let byte_level = &components[at].settings;
    if byte_level.require("add_prefix_space")?.read("true or false")? {
        steps.push(SplitStep::PrefixSpace);
    }
    if byte_level.flag("use_regex")?.unwrap_or(true) {
        steps.push(SplitStep::Pattern(patterns::GPT2.to_owned()));
    }
    Ok(steps)
}

fn split(settings: &Object<'_>) -> Result<SplitStep> {
    let spelled = settings.require("pattern")?.object()?;
    let pattern = match spelled.get("String") {
        Some(literal) => fancy_regex::escape(&literal.string()?).into_owned(),
        None => spelled.require("Regex")?.string()?,
    };
    let invert = settings.flag("invert")?.unwrap_or(false);
    let behavior = settings.require("behavior")?;
    let behavior = match behavior.string()?.as_str() {
        "Isolated" => return Ok(SplitStep::Pattern(pattern)),
        // Inverted `Removed` drops the text between matches. These patterns leave no such text, so
        // the step is the same as a plain split.
        "Removed" if invert && patterns::MATCH_ALL_TEXT.contains(&pattern.as_str()) => {
            return Ok(SplitStep::Pattern(pattern));
        }
        "Removed" => Behavior::Removed,
        "Contiguous" => Behavior::Contiguous,
        "MergedWithPrevious" => Behavior::MergedWithPrevious,
        "MergedWithNext" => Behavior::MergedWithNext,
        other => return Err(behavior.unsupported(format!("{other:?}"))),
    };
    Ok(SplitStep::Delimiter { pattern, invert, behavior })
}

/// The ids that the post-processor puts before and after a single sequence.
pub(super) fn template(root: &Object<'_>) -> Result<Template> {
    let mut template = Template::default();
    for component in components(root, "post_processor", "processors")? {
        let marker = |key| {
            let (_, id): (String, u32) =
                component.settings.require(key)?.read("a token and its id")?;
            Ok::<_, Error>(vec![id])
        };
        let [before, after] = match component.kind.as_str() {
            "ByteLevel" => continue,
            "RobertaProcessing" | "BertProcessing" => [marker("cls")?, marker("sep")?],
            "TemplateProcessing" => single_template(&component.settings)?,
            _ => return Err(component.unsupported()),
        };
        template.prefix.splice(..0, before);
        template.suffix.extend(after);
    }
    Ok(template)
}

fn single_template(settings: &Object<'_>) -> Result<[Vec<u32>; 2]> {
    let (single, tokens) = (settings.require("single")?, settings.require("special_tokens")?);
    let tokens = tokens.object()?;
    let mut sides = vec![Vec::new()];
    for item in single.items()? {
        let item = item.object()?;
        if item.get("Sequence").is_some() {
            sides.push(Vec::new());
            continue;
        }
        let name = item.require("SpecialToken")?.object()?.require("id")?.string()?;
        let ids = tokens.require(&name)?.object()?.require("ids")?;
        let side = sides.len() - 1;
        sides[side].extend(ids.read::<Vec<u32>>("a list of ids")?);
    }
    sides.try_into().map_err(|_| single.unsupported("a template without exactly one sequence"))
}

/// Refuses any decoder but a single `ByteLevel`, because corebpe always decodes an id to its bytes.
/// A file with no decoder is accepted.
pub(super) fn check_decoder(root: &Object<'_>) -> Result<()> {
    let components = components(root, "decoder", "decoders")?;
    let other = components.iter().find(|component| component.kind != "ByteLevel");
    other.or(components.get(1)).map_or(Ok(()), |other| Err(other.unsupported()))
}
