//! Reads the post-processor of a `tokenizer.json`.

use super::components::components;
use crate::definition::Template;
use crate::error::{Error, Result};
use crate::formats::json::Object;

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
    let single = settings.require("single")?;
    let mut sides = vec![Vec::new()];
    for item in single.items()? {
        let item = item.object()?;
        if item.get("Sequence").or(item.get("seq")).is_some() {
            sides.push(Vec::new());
            continue;
        }
        // Format 2.0 gives the ids in place. Format 1.0 names an entry of a table.
        let ids = match item.get("ids") {
            Some(ids) => ids,
            None => {
                let name = item.require("SpecialToken")?.object()?.require("id")?.string()?;
                let table = settings.require("special_tokens")?.object()?;
                table.require(&name)?.object()?.require("ids")?
            }
        };
        let side = sides.len() - 1;
        sides[side].extend(ids.read::<Vec<u32>>("a list of ids")?);
    }
    sides.try_into().map_err(|_| single.unsupported("a template without exactly one sequence"))
}
