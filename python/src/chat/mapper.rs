//! The class that maps the rows of a table.

use corebpe::Error;
use corebpe::chat::TrainingRows;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::chat::Chat;
use super::tables::{self, Table};
use crate::buffer::Buffer;
use crate::errors::{IntoPython, exception};
use crate::objects::Any;
use crate::{arguments, call};

/// Each column's name, `int32` values and `int64` offsets; the `int64` index of the conversation
/// behind each row; how many conversations were cut; and a message for each that was skipped.
type Mapped = (Vec<(&'static str, Buffer, Buffer)>, Buffer, u64, Vec<String>);

#[pyclass(frozen, module = "corebpe._native")]
pub struct ChatMapper {
    pub(super) mapper: corebpe::chat::ChatMapper,
    simplify: Py<PyAny>,
}

#[pymethods]
impl ChatMapper {
    /// `options` is the JSON form of `corebpe::chat::ChatOptions`.
    #[new]
    fn new(
        py: Python<'_>,
        chat: &Chat,
        column: &str,
        options: &str,
        skips: bool,
    ) -> PyResult<Self> {
        let (inner, options) = (chat.chat.clone(), arguments::from_json(options)?);
        let make = || corebpe::chat::ChatMapper::with_options(inner, options);
        let mapper = call::interruptible(py, 0, make)?.column(column).skip_bad_rows(skips);
        Ok(Self { mapper, simplify: chat.simplify.clone_ref(py) })
    }

    fn unused_variables(&self) -> PyResult<Vec<&str>> {
        self.mapper.unused_variables().into_python()
    }

    fn may_split(&self, py: Python<'_>) -> PyResult<bool> {
        call::interruptible(py, 0, || self.mapper.may_split())
    }

    fn columns_read(&self, names: Vec<String>) -> PyResult<Vec<String>> {
        tables::columns_read(&names, |names| self.mapper.columns_read(names))
    }

    fn check_first_class(&self, name: &str, first: &str) -> PyResult<()> {
        corebpe::internal::check_first_class(&self.mapper, name, first).into_python()
    }

    /// It takes what [`Table::new`] does. `indices` number the rows in a message.
    fn map(
        &self,
        names: Vec<String>,
        rows: Any<'_, '_>,
        is_arrow: bool,
        indices: Any<'_, '_>,
    ) -> PyResult<Mapped> {
        let py = rows.py();
        let table = Table::new(&names, rows, is_arrow, self.simplify.bind(py))?;
        let threads = call::threads(py, table.size, None)?;
        let map = || Ok(table.rows().map(&self.mapper, &table.names, threads));
        let TrainingRows { columns, kept, changes, skipped, .. } =
            call::interruptible(py, table.size, map)?.map_err(|error| match error {
                Error::InItem { index, cause } => {
                    PyValueError::new_err(in_row(index, indices, cause))
                }
                other => exception(&other),
            })?;
        let columns = columns.into_iter().map(|column| {
            (column.name, Buffer::of_int32(column.values), Buffer::of_indexes(column.offsets))
        });
        let skipped = skipped.into_iter().map(|(index, cause)| in_row(index, indices, cause));
        Ok((columns.collect(), Buffer::of_indexes(kept), changes.cut, skipped.collect()))
    }
}

fn in_row(index: usize, indices: Any<'_, '_>, cause: impl std::fmt::Display) -> String {
    match indices.get_item(index) {
        Ok(index) => format!("The row at index {index}: {cause}"),
        Err(_) => format!("The row at index {index} of the batch: {cause}"),
    }
}
