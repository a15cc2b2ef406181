//! The reason why a format cannot express a tokenizer.

use super::options::ExportFormat;
use crate::error::Error;

/// It completes the sentence "This format cannot express the tokenizer exactly, because ...".
pub(super) struct Refusal(pub String);

pub(super) type Expressed<T> = Result<T, Refusal>;

pub(super) fn because<T>(reason: impl Into<String>) -> Expressed<T> {
    Err(Refusal(reason.into()))
}

impl Refusal {
    pub fn of(self, format: ExportFormat) -> Error {
        let (file, remedy) = match format {
            ExportFormat::HuggingFace => {
                ("a tokenizer.json", "change that, or use it with corebpe alone")
            }
            ExportFormat::Tiktoken => ("a rank file", "export it in the huggingface format"),
        };
        Error::Unsupported(format!(
            "{file} cannot express this tokenizer exactly, because {}; {remedy}",
            self.0
        ))
    }
}

impl From<Error> for Refusal {
    fn from(cause: Error) -> Self {
        Self(cause.to_string())
    }
}
