//! [`Glob`], which matches a name or a relative path as a shell does.

use std::path::Path;

use globset::GlobBuilder;
use regex_automata::meta::Regex;

pub(super) struct Glob(Regex);

impl Glob {
    /// Only `**` reaches across folders. Braces, backslashes and `^` stand for themselves, as they do
    /// in Python and so in a data set's card.
    pub fn new(glob: &Path) -> Result<Self, String> {
        /// Hides a `^` that globset would take for `!`. It is a noncharacter, so no name has it.
        const CARET: &str = "\u{fdd0}";
        let text = with_slashes(glob).replace("[^", &format!("[{CARET}"));
        if text.split('/').any(|part| part != "**" && part.contains("**")) {
            return Err("`**` must stand by itself, as in **/*.txt".into());
        }
        let escaped = text.replace('\\', r"\\").replace('{', r"\{").replace('}', r"\}");
        let parsed =
            GlobBuilder::new(&escaped).literal_separator(true).backslash_escape(true).build();
        // globset matches bytes, so its `?` and `[é]` would pass over names that are not ASCII. Its
        // regex is right once it has the characters back, and Unicode is turned on.
        let mut regex =
            parsed.map_err(|cause| cause.kind().to_string())?.regex().replacen("(?-u)", "(?s)", 1);
        for character in text.matches(|character: char| !character.is_ascii()) {
            regex = regex.replace(&character.as_bytes().escape_ascii().to_string(), character);
        }
        Regex::new(&regex.replace(CARET, r"\^")).map(Self).map_err(|cause| cause.to_string())
    }

    pub fn matches(&self, path: &Path) -> bool {
        self.0.is_match(&with_slashes(path))
    }
}

fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
