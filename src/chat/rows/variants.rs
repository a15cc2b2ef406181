//! Gives a row its own variables for the template, such as `enable_thinking`.

use crate::chat::chat::Chat;
use crate::chat::data::Data;
use crate::chat::read::columns::Cell;
use crate::chat::read::spelling::parsed;
use crate::error::{Result, excerpt, refused};

/// Data sets have few distinct sets of variables. Beyond this many, the oldest is forgotten.
const MOST_KEPT: usize = 8;

/// A [`Chat`] for each recent set of variables, so that each learns about its template only once.
#[derive(Default)]
pub(super) struct Variants(Vec<(Data<'static>, Chat)>);

impl Variants {
    /// `usual`, with the variables in `cell`.
    pub fn for_row<'a>(&'a mut self, usual: &'a Chat, cell: Option<Cell<'_>>) -> Result<&'a Chat> {
        let Some(Cell { name, value, .. }) = cell else { return Ok(usual) };
        let what = format!("`{name}`");
        let variables = parsed(value, &what)?.into_owned();
        if variables.is_null() {
            return Ok(usual);
        }
        if let Some(at) = self.0.iter().position(|known| known.0 == variables) {
            return Ok(&self.0[at].1);
        }
        let Data::Object(fields) = &variables else {
            return Err(refused(format!("{what} is {}; it must be an object", variables.kind())));
        };
        let mut chat = usual.clone();
        for (name, value) in fields {
            // Such a variable counts as the template's own text, so it could forge a turn.
            if name.ends_with("_token") {
                let name = excerpt(name.as_bytes());
                return Err(refused(format!("{what} sets the token {name}; set it for all rows")));
            }
            chat = chat.variable(name, value.clone());
        }
        chat.renderer.unused_variables()?;
        self.0.truncate(MOST_KEPT - 1);
        self.0.insert(0, (variables, chat));
        Ok(&self.0[0].1)
    }
}
