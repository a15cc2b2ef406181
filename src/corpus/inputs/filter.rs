//! Chooses among the files that a folder or a glob leads to, by the options `include` and `exclude`.
//!
//! A pattern is matched against the end of a path, and against the end of each folder on that path.
//! It sees only what lies below the folder that the user named, unless it starts with that folder.

use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};

use crate::corpus::options::Options;
use crate::error::naming::Naming;
use crate::error::{Result, refused};

#[derive(Default)]
pub(super) struct Filter {
    include: Vec<Rule>,
    exclude: Vec<Rule>,
}

struct Rule {
    given: PathBuf,
    /// The pattern as it was given, and with any folders before it.
    whole: Pattern,
    end: Pattern,
}

impl Filter {
    pub fn new(options: &Options, naming: Naming) -> Result<Self> {
        let rules = |option, globs: &[String]| -> Result<_> {
            let wrong =
                |glob, cause| refused(format!("{}: {glob:?} {cause}", naming.option(option)));
            globs.iter().map(|glob| Rule::new(glob).map_err(|cause| wrong(glob, cause))).collect()
        };
        let include = rules("include", &options.include)?;
        Ok(Self { include, exclude: rules("exclude", &options.exclude)? })
    }

    /// Whether to pass over `path`, which lies in `base`. A folder that is not included may still hold
    /// files that are.
    pub fn leaves_out(&self, base: &Path, path: &Path) -> bool {
        let any = |rules: &[Rule]| rules.iter().any(|rule| rule.matches(base, path));
        any(&self.exclude) || !(self.include.is_empty() || any(&self.include) || path.is_dir())
    }
}

impl Rule {
    fn new(glob: &str) -> Result<Self, String> {
        let given = tidied(Path::new(glob));
        let text = given.to_string_lossy();
        if text.is_empty() {
            return Err("is empty; give a glob such as *.jsonl".into());
        }
        if text.split_once('{').is_some_and(|(_, rest)| rest.contains(',')) {
            return Err("has braces, which are not understood; give each glob by itself".into());
        }
        let parse =
            |text: &str| Pattern::new(text).map_err(|cause| format!("is not a glob: {cause}"));
        Ok(Self { whole: parse(&text)?, end: parse(&format!("**/{text}"))?, given })
    }

    fn matches(&self, base: &Path, path: &Path) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let is_on = |pattern: &Pattern, path: &Path| {
            let mut ways = path.ancestors().filter(|way| !way.as_os_str().is_empty());
            ways.any(|way| pattern.matches_with(&way.to_string_lossy(), options))
        };
        let (base, path) = (tidied(base), tidied(path));
        is_on(&self.end, path.strip_prefix(&base).unwrap_or(&path))
            || self.given != base && self.given.starts_with(&base) && is_on(&self.whole, &path)
    }
}

/// `path` without `./` and without a final separator.
fn tidied(path: &Path) -> PathBuf {
    path.components().filter(|component| *component != Component::CurDir).collect()
}
