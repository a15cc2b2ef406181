//! The components of a `tokenizer.json`, such as its normalizers, and the settings that several
//! kinds of component share.

use crate::definition::{Prefixed, Regex, Syntax};
use crate::error::{Error, Result};
use crate::formats::json::{Json, Object};

pub(super) enum Pattern {
    Literal(String),
    Regex(Regex),
}

/// How deeply a `Sequence` may be nested. Each level recurses and parses its contents again, so
/// this limit bounds both the stack and the time.
const MAX_DEPTH: usize = 16;

pub(super) struct Component<'a> {
    pub kind: String,
    pub json: Json<'a>,
    pub settings: Object<'a>,
}

impl Component<'_> {
    pub fn unsupported(&self) -> Error {
        self.json.unsupported(format!("{:?}", self.kind))
    }

    /// An error saying that this component is not supported where it stands.
    pub fn misplaced(&self, place: &str) -> Error {
        self.json.unsupported(format!("a {:?} step {place}", self.kind))
    }

    pub fn string(&self, key: &str) -> Result<String> {
        self.settings.require(key)?.string()
    }

    pub fn character(&self, key: &str) -> Result<char> {
        self.settings.require(key)?.read("one character")
    }

    pub fn pattern(&self) -> Result<Pattern> {
        let spelled = self.settings.require("pattern")?.object()?;
        if let Some(literal) = spelled.get("String") {
            return literal.string().map(Pattern::Literal);
        }
        let regex = spelled.require("Regex")?;
        if !regex.is_object() {
            return Ok(Pattern::Regex(Regex { text: regex.string()?, syntax: Syntax::Oniguruma }));
        }
        let regex = regex.object()?;
        let syntax = [("oniguruma", Syntax::Oniguruma), ("fancy_regex", Syntax::Fancy)];
        let syntax = regex.require("syntax")?.one_of(&syntax)?;
        Ok(Pattern::Regex(Regex { text: regex.require("pattern")?.string()?, syntax }))
    }

    /// The `Metaspace` setting that says which pieces get a mark.
    pub fn prefixed(&self, key: &str) -> Result<Prefixed> {
        let schemes =
            [("always", Prefixed::Always), ("first", Prefixed::First), ("never", Prefixed::Never)];
        match self.settings.get(key) {
            _ if self.settings.flag("add_prefix_space")? == Some(false) => Ok(Prefixed::Never),
            Some(scheme) => scheme.one_of(&schemes),
            None => Ok(Prefixed::Always),
        }
    }
}

/// Returns the components under `key` as a flat list. Each `Sequence` is replaced by its children,
/// which are in the field that `list` names.
pub(super) fn components<'a>(
    root: &Object<'a>,
    key: &str,
    list: &str,
) -> Result<Vec<Component<'a>>> {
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
