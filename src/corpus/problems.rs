//! The words for what is wrong with a record, which several formats share.

use super::naming::Naming;
use crate::error::excerpt;

/// What is wrong with a record, and at which of its bytes.
pub(crate) struct Problem {
    pub at: usize,
    pub message: String,
}

/// A problem with the record as a whole.
impl From<String> for Problem {
    fn from(message: String) -> Self {
        Self { at: 0, message }
    }
}

pub(crate) fn as_utf8(bytes: &[u8]) -> Result<&str, Problem> {
    simdutf8::compat::from_utf8(bytes).map_err(|error| {
        let at = error.valid_up_to();
        let message =
            format!("the byte {:#04x} is not valid UTF-8; save the file as UTF-8", bytes[at]);
        Problem { at, message }
    })
}

pub(crate) fn too_long(max_bytes: usize, naming: Naming) -> String {
    let option = naming.option("max_record_bytes");
    format!("the record is longer than the limit of {max_bytes} bytes; raise {option}")
}

/// The remedy for a wrong field.
pub(crate) fn offer<'a>(names: impl Iterator<Item = &'a String>, naming: Naming) -> String {
    const MOST_NAMES: usize = 40;
    let names: Vec<_> = names.take(MOST_NAMES).map(|name| excerpt(name.as_bytes())).collect();
    let (names, field) = (names.join(", "), naming.option("field"));
    format!("the fields are [{names}], and {field} names the one with the text")
}

/// The start of some JSON, as it is written.
pub(crate) fn shortened(json: &str) -> String {
    const SHOWN: usize = 40;
    let shown = &json[..json.floor_char_boundary(SHOWN)];
    shown.replace(char::is_control, " ") + if shown.len() < json.len() { "..." } else { "" }
}
