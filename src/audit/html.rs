//! Builds HTML. Text gets in only through [`Html::text`], which escapes it.

use crate::text::escape::escaped_bytes;

#[derive(Default)]
pub(super) struct Html(pub String);

impl Html {
    /// Adds an element. `opening` is its name and its attributes, none of which may come from a user.
    pub fn element(&mut self, opening: &str, contents: impl FnOnce(&mut Self)) {
        self.0.extend(["<", opening, ">"]);
        contents(self);
        self.0.extend(["</", opening.split(' ').next().unwrap_or(opening), ">"]);
    }

    /// Adds an element that has only text.
    pub fn leaf(&mut self, opening: &str, text: impl AsRef<[u8]>) {
        self.element(opening, |html| html.text(text));
    }

    pub fn text(&mut self, text: impl AsRef<[u8]>) {
        for letter in escaped_bytes(text.as_ref(), &['\n', '\t']).chars() {
            match letter {
                '&' => self.0 += "&amp;",
                '<' => self.0 += "&lt;",
                '>' => self.0 += "&gt;",
                _ => self.0.push(letter),
            }
        }
    }
}
