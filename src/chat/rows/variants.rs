//! Gives a row its own variables for the template, such as `enable_thinking`.

use super::layouts::VARIABLES_COLUMN;
use super::messages::parsed_or;
use crate::chat::data::Data;
use crate::chat::request::Chat;
use crate::error::{Result, excerpt, refused};

/// Data sets have few distinct sets of variables. Beyond this many, the oldest is forgotten.
const MOST_KEPT: usize = 8;

/// A [`Chat`] for each recent set of variables, so that each learns about its template only once.
#[derive(Default)]
pub(super) struct Variants(Vec<(Data<'static>, Chat)>);

impl Variants {
    /// `usual`, with the variables that are taken from `row`.
    pub fn for_row<'a>(&'a mut self, usual: &'a Chat, row: &mut Data<'_>) -> Result<&'a Chat> {
        let Some(variables) = row.take(VARIABLES_COLUMN) else { return Ok(usual) };
        let what = format!("`{VARIABLES_COLUMN}`");
        let variables = parsed_or(Data::object([]), variables, &what)?.into_owned();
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
        self.0.truncate(MOST_KEPT - 1);
        self.0.insert(0, (variables, chat));
        Ok(&self.0[0].1)
    }
}
