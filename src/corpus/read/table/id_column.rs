//! Reads the ids of a Parquet shard back.

use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;

use super::parquet_file::{ParquetFile, guarded};
use crate::corpus::inputs::Input;
use crate::error::Result;

/// Passes each row's `input_ids` to `visit`.
pub(crate) fn read_ids(path: &Path, mut visit: impl FnMut(&[u32]) -> Result<()>) -> Result<()> {
    use crate::error::Error::BadRecord;
    let input = Input::at(path)?;
    let opened = input.open()?;
    let mut read = || {
        let file = ParquetFile::new(&opened, &[]).map_err(BadRecord)?;
        let wrong = || BadRecord("there is no column input_ids of lists of int32".into());
        let column = file.schema().index_of("input_ids").map_err(|_| wrong())?;
        for group in 0..file.groups().len() {
            let mut batches = file.batches(group, &[column]).map_err(BadRecord)?;
            while let Some(batch) = guarded(|| batches.next().transpose()).map_err(BadRecord)? {
                for row in batch.column(0).as_list_opt::<i32>().ok_or_else(wrong)?.iter().flatten()
                {
                    let ids = row.as_primitive_opt::<Int32Type>().ok_or_else(wrong)?;
                    visit(bytemuck::cast_slice(ids.values()))?;
                }
            }
        }
        Ok(())
    };
    let result = read();
    opened.check(&input).and(result)
}
