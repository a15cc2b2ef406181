//! Reads a list of tools into OpenAI's form, in which each function has a wrapper.

use super::spelling::{listed, parsed};
use crate::chat::data::Data;
use crate::error::{Result, refused};

/// The whole list may be JSON text, and so may each tool in it, and each tool's parameters.
pub(crate) fn read<'a>(tools: Data<'a>, what: &str) -> Result<Vec<Data<'a>>> {
    listed(tools, what)?.into_iter().map(|tool| wrapped(parsed(tool, "a tool")?)).collect()
}

fn wrapped(mut tool: Data<'_>) -> Result<Data<'_>> {
    tool.check_written("a tool")?;
    let kind = tool.get("type").and_then(Data::text);
    let is_function = matches!(kind, None | Some("function" | "custom"));
    if !matches!(tool, Data::Object(_)) || is_function && name_of(&tool).is_none() {
        return Err(refused("a tool has no `name`; give each tool as a JSON schema"));
    } else if !is_function {
        return Ok(tool);
    }
    tool.take("type");
    let (mut function, rest) = match tool.take("function") {
        Some(function) => (function, tool),
        None => (tool, Data::Null),
    };
    if let Data::Object(fields) = &mut function {
        // Anthropic and MCP have other names for the parameters.
        let names = ["parameters", "input_schema", "inputSchema"];
        if let Some((name, schema)) = fields.iter_mut().find(|field| names.contains(&&*field.0)) {
            (*name, *schema) = (names[0].into(), parsed(std::mem::take(schema), "`parameters`")?);
        }
    }
    let mut fields = vec![("type".into(), "function".into()), ("function".into(), function)];
    if let Data::Object(rest) = rest {
        fields.extend(rest);
    }
    Ok(Data::Object(fields))
}

fn name_of<'a>(tool: &'a Data<'_>) -> Option<&'a str> {
    tool.get("function").unwrap_or(tool).get("name")?.text()
}
