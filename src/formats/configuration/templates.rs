//! Reads chat templates, from their own files and from transformers' settings.

use std::collections::BTreeMap;

use crate::definition::DEFAULT_TEMPLATE;
use crate::error::{Result, invalid};
use crate::formats::file::without_bom;
use crate::formats::json::Json;

/// The source in a template's file. Its line ends are LF, as when Python reads the file.
pub fn template_text(file: &[u8]) -> Result<String> {
    let text = str::from_utf8(without_bom(file)).map_err(|cause| {
        invalid(format!("this chat template is not UTF-8: {cause}; save it as UTF-8"))
    })?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Reads one template, a list of named templates, or an object of them.
pub(super) fn template_sources(value: &Json<'_>) -> Result<BTreeMap<String, String>> {
    if value.is_object() {
        let templates = value.object()?;
        return templates
            .iter()
            .map(|(name, text)| Ok((name.to_owned(), text.string()?)))
            .collect();
    }
    let Ok(templates) = value.items() else {
        return Ok([(DEFAULT_TEMPLATE.to_owned(), value.string()?)].into());
    };
    let named = |template: Json<'_>| {
        let template = template.object()?;
        Ok((template.require("name")?.string()?, template.require("template")?.string()?))
    };
    templates.map(named).collect()
}
