//! Checks that the numbers in a column of classes mean what KTO takes them to mean.
//!
//! `datasets` numbers classes in the order of their names. So `desirable` is 0, which KTO reads as bad.
//! Only the table's metadata has those names.

use arrow_schema::Fields;
use serde_json::Value;

use super::columns::RowKind;
use super::labeller::Labeller;
use crate::chat::read::columns::Holds;
use crate::chat::read::is_verdict;
use crate::error::{Result, excerpt, refused};

/// The key under which `datasets` describes a table in its metadata.
pub(crate) const DESCRIPTION_KEY: &str = "huggingface";

const BAD: [&str; 8] = ["0", "0.0", "false", "no", "bad", "negative", "undesirable", "rejected"];

impl Labeller {
    /// Fails if one of a table's `columns` gives KTO's label, and its class 0 may not be the bad one.
    pub fn check_classes(&self, columns: &Fields, description: Option<&str>) -> Result<()> {
        let description = description.filter(|_| self.kind(&[]) == RowKind::Judged);
        let Some(Ok(description)) = description.map(serde_json::from_str::<Value>) else {
            return Ok(());
        };
        // The description outlives a column that pyarrow has replaced.
        let numbered = columns.iter().filter(|column| column.data_type().is_integer());
        for name in numbered.map(|column| column.name()) {
            if let Some((Holds::Flag(flag), _)) = self.names.meaning(name)
                && is_verdict(flag)
                && let Some(first) = description["info"]["features"][name]["names"][0].as_str()
                && !BAD.contains(&&*first.to_lowercase())
            {
                return Err(refused(format!(
                    "`{name}` has the class {} as 0, which KTO would read as bad; replace that \
                     column with one of true and false",
                    excerpt(first.as_bytes())
                )));
            }
        }
        Ok(())
    }
}
