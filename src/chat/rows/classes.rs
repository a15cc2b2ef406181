//! Checks that the numbers in a column of classes mean what KTO takes them to mean.
//!
//! `datasets` numbers classes in the order of their names. So `desirable` is 0, which KTO reads as bad.
//! Only the table's metadata has those names.

use arrow_schema::Fields;
use serde_json::Value;

use super::columns::RowKind;
use super::labeller::Labeller;
use super::mapper::ChatMapper;
use crate::chat::read::columns::Holds;
use crate::chat::read::is_verdict;
use crate::error::{Result, excerpt, refused};

/// The key under which `datasets` describes a table in its metadata.
pub(crate) const DESCRIPTION_KEY: &str = "huggingface";

const BAD: [&str; 8] = ["0", "0.0", "false", "no", "bad", "negative", "undesirable", "rejected"];

impl Labeller {
    /// Checks each of a table's `columns` that has the numbers of classes.
    pub fn check_classes(&self, columns: &Fields, description: Option<&str>) -> Result<()> {
        let description = description.filter(|_| self.kind(&[]) == RowKind::Judged);
        let Some(Ok(description)) = description.map(serde_json::from_str::<Value>) else {
            return Ok(());
        };
        // The description outlives a column that pyarrow has replaced.
        let numbered = columns.iter().filter(|column| column.data_type().is_integer());
        numbered.map(|column| column.name()).try_for_each(|name| {
            let first = description["info"]["features"][name]["names"][0].as_str();
            first.map_or(Ok(()), |first| self.check_first_class(name, first))
        })
    }

    fn check_first_class(&self, name: &str, first: &str) -> Result<()> {
        if let Some((Holds::Flag(flag), _)) = self.names.meaning(name)
            && is_verdict(flag)
            && !BAD.contains(&&*first.to_lowercase())
        {
            return Err(refused(format!(
                "`{name}` has the class {} as 0, which KTO would read as bad; replace that column \
                 with one of true and false",
                excerpt(first.as_bytes())
            )));
        }
        Ok(())
    }
}

/// Fails if the column `name` gives KTO's label to `mapper`, and its `first` class may not be the bad one.
pub fn check_first_class(mapper: &ChatMapper, name: &str, first: &str) -> Result<()> {
    mapper.labeller.check_first_class(name, first)
}
