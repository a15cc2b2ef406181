//! Descriptions of what is wrong with a record, shared by the input formats.

use serde::{Deserialize, Serialize};

use super::choices::Format;
use crate::chat::rows::misfit::Advice;
use crate::error::excerpt;
use crate::error::naming::Naming;

/// What is wrong with a record. `at` is the byte offset of the fault within the record.
#[derive(Clone)]
pub(crate) struct Problem {
    pub at: usize,
    pub message: String,
    pub remedy: Option<Remedy>,
    /// Whether the options say to skip the record, even if bad records end the job.
    pub is_dropped: bool,
}

/// A change of options that would fix a problem. Its wording depends on the caller's [`Naming`], so
/// it is kept apart from the message and left out of the manifest. That way a program and the
/// command write the same manifest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Remedy {
    NameTheField,
    NameTheFieldOrReadAsText,
    ReadAsText,
    ReadAsRecordsOrText,
    DivideNothing,
    DivideAtEndTokens,
    KeepOthers,
    AllowLongerRecords,
    AllowLongerRecordsOrDivide,
    AllowLongerRecordsOrIgnoreQuotes,
    IgnoreQuotes,
    SettleQuotes,
    WriteAs(Format),
    ForChat(Advice),
}

impl Remedy {
    /// Builds a problem with this message, and with `self` as its remedy.
    pub fn mends(self, message: String) -> Problem {
        Problem { remedy: Some(self), ..message.into() }
    }

    pub fn in_words(self, naming: Naming) -> String {
        let longer = || naming.option("max_record_bytes");
        let read_as = |format| naming.value("input_format", format);
        match self {
            Self::NameTheField => format!("{} names the one with the text", naming.option("field")),
            Self::NameTheFieldOrReadAsText => {
                let [first, second] = [Self::NameTheField, Self::ReadAsText];
                format!("{}; {}", first.in_words(naming), second.in_words(naming))
            }
            Self::ReadAsText => format!(
                "if it holds no records, leave it out with {}, or read every input as plain text \
                 with {}",
                naming.option("exclude"),
                read_as("text")
            ),
            Self::ReadAsRecordsOrText => format!(
                "if it has records, use {} or {}; otherwise leave it out, or use {} and ask for no \
                 fields",
                read_as("json"),
                read_as("csv"),
                read_as("text")
            ),
            Self::DivideNothing => format!(
                "drop {} and {} to read its records, or add {}",
                naming.option("lines"),
                naming.option("separator"),
                read_as("text")
            ),
            Self::DivideAtEndTokens => format!(
                "pass that as {}, or use {} to keep the token as text",
                naming.option("separator"),
                read_as("text")
            ),
            Self::KeepOthers => format!("check {}", naming.option("keep")),
            Self::AllowLongerRecordsOrIgnoreQuotes => {
                format!("close it, raise {}, or use {}", longer(), naming.option("no_quoting"))
            }
            Self::AllowLongerRecords => format!("raise {}", longer()),
            Self::AllowLongerRecordsOrDivide => {
                let (lines, separator) = (naming.option("lines"), naming.option("separator"));
                format!("raise {}, or use {lines} or {separator}", longer())
            }
            Self::SettleQuotes => format!(
                "use {} if the quotes are text, or {} if they enclose fields",
                naming.option("no_quoting"),
                read_as("csv")
            ),
            Self::IgnoreQuotes => {
                format!(
                    "if this file's quotes are all just text, use {}",
                    naming.option("no_quoting")
                )
            }
            Self::WriteAs(format) => format!("use {}", naming.value("format", &format.to_string())),
            Self::ForChat(advice) => advice.in_words(naming),
        }
    }
}

/// A problem with the whole record, which no option can fix.
impl From<String> for Problem {
    fn from(message: String) -> Self {
        Self { at: 0, message, remedy: None, is_dropped: false }
    }
}

pub(crate) fn as_utf8(bytes: &[u8]) -> Result<&str, Problem> {
    simdutf8::compat::from_utf8(bytes).map_err(|error| {
        let at = error.valid_up_to();
        let message =
            format!("the byte {:#04x} is not valid UTF-8; save the file as UTF-8", bytes[at]);
        Problem { at, ..message.into() }
    })
}

/// A download that sets its whole file aside at the start leaves zeros where nothing has arrived.
pub(crate) fn check_for_hole(bytes: &[u8]) -> Result<(), Problem> {
    const HOLE: [u8; 64] = [0; 64];
    let first = memchr::memchr(0, bytes);
    let hole = first.and_then(|first| Some(first + memchr::memmem::find(&bytes[first..], &HOLE)?));
    let message =
        "zeros stand in place of the text, as after a failed download; copy the file again";
    hole.map_or(Ok(()), |at| Err(Problem { at, ..message.to_owned().into() }))
}

pub(crate) fn too_long(max_bytes: usize) -> Problem {
    Remedy::AllowLongerRecords
        .mends(format!("the record is longer than the limit of {max_bytes} bytes"))
}

pub(crate) fn open_quote(max_bytes: usize) -> Problem {
    Remedy::AllowLongerRecordsOrIgnoreQuotes.mends(format!(
        "a quote is still open after {max_bytes} bytes, and makes one record of every line up to the \
         next quote or the file's end"
    ))
}

/// `names` are the fields that the table does have.
pub(crate) fn nothing_to_keep(name: &str, names: &[String]) -> Problem {
    let problem = wrong_field(format!("there is no field {name:?} to keep"), names);
    Problem { remedy: Some(Remedy::KeepOthers), ..problem }
}

/// A problem with a field that is missing or has the wrong type. It adds `names`, the fields that
/// the record does have, to `message`.
pub(crate) fn wrong_field(message: String, names: &[String]) -> Problem {
    const MOST_NAMES: usize = 40;
    let names: Vec<_> =
        names.iter().take(MOST_NAMES).map(|name| excerpt(name.as_bytes())).collect();
    Remedy::NameTheField.mends(format!("{message}; the fields are [{}]", names.join(", ")))
}

/// The start of a JSON value's source text, for quoting in a message.
pub(crate) fn shortened(json: &str) -> String {
    const SHOWN: usize = 40;
    let shown = &json[..json.floor_char_boundary(SHOWN)];
    shown.replace(char::is_control, " ") + if shown.len() < json.len() { "..." } else { "" }
}
