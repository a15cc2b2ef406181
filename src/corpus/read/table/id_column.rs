//! Reads the ids of a Parquet shard back.

use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;

use super::parquet_file::{ParquetFile, guarded};
use crate::corpus::inputs::Input;
use crate::error::Result;

/// Passes the lists of ids in the columns `names` to `visit`, row by row.
pub(crate) fn read_ids(
    path: &Path,
    names: &[&str],
    mut visit: impl FnMut(&[u32]) -> Result<()>,
) -> Result<()> {
    use crate::error::Error::BadRecord;
    let input = Input::at(path)?;
    let opened = input.open()?;
    let mut read = || {
        let file = ParquetFile::new(&opened, &[]).map_err(BadRecord)?;
        let wrong = || BadRecord(format!("the columns {names:?} must be lists of int32"));
        let columns = names.iter().map(|name| file.schema().index_of(name).map_err(|_| wrong()));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        for group in 0..file.groups().len() {
            let mut batches = file.batches(group, &columns).map_err(BadRecord)?;
            while let Some(batch) = guarded(|| batches.next().transpose()).map_err(BadRecord)? {
                for row in 0..batch.num_rows() {
                    for column in batch.columns() {
                        let ids = column.as_list_opt::<i32>().ok_or_else(wrong)?.value(row);
                        let ids = ids.as_primitive_opt::<Int32Type>().ok_or_else(wrong)?;
                        visit(bytemuck::cast_slice(ids.values()))?;
                    }
                }
            }
        }
        Ok(())
    };
    let result = read();
    opened.check(&input).and(result)
}
