//! The class that maps the rows of a table.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use corebpe::Error;
use corebpe::chat::{Data, TrainingRows};
use corebpe::internal::{ChatTable, memory};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::chat::Chat;
use super::data::Converter;
use crate::buffer::Buffer;
use crate::errors::{IntoPython, exception};
use crate::objects::Any;
use crate::{arguments, arrow, call, callbacks};

/// Each column's name, `int32` values and `int64` offsets; the `int64` index of the conversation
/// behind each row; and how many conversations were cut.
type Mapped = (Vec<(&'static str, Buffer, Buffer)>, Buffer, u64);

#[pyclass(frozen, module = "corebpe._native")]
pub struct ChatMapper {
    mapper: corebpe::chat::ChatMapper,
    simplify: Py<PyAny>,
}

#[pymethods]
impl ChatMapper {
    /// `options` is the JSON form of `corebpe::chat::ChatOptions`.
    #[new]
    fn new(py: Python<'_>, chat: &Chat, column: &str, options: &str) -> PyResult<Self> {
        let (inner, options) = (chat.chat.clone(), arguments::from_json(options)?);
        let make = || corebpe::chat::ChatMapper::with_options(inner, options);
        let mapper = call::interruptible(py, 0, make)?.column(column);
        Ok(Self { mapper, simplify: chat.simplify.clone_ref(py) })
    }

    fn unused_variables(&self) -> PyResult<Vec<&str>> {
        self.mapper.unused_variables().into_python()
    }

    fn may_split(&self, py: Python<'_>) -> PyResult<bool> {
        call::interruptible(py, 0, || self.mapper.may_split())
    }

    fn columns_read(&self, names: Vec<String>) -> PyResult<Vec<String>> {
        let read = self.mapper.columns_read(&Vec::from_iter(names.iter().map(String::as_str)));
        let read =
            read.map_err(|error| pyo3::exceptions::PyKeyError::new_err(error.to_string()))?;
        Ok(read.into_iter().map(str::to_owned).collect())
    }

    /// Each of `rows` has a value for each of `names`. `indices` number the rows in an error.
    fn map_rows(
        &self,
        names: Vec<String>,
        rows: Any<'_, '_>,
        indices: Any<'_, '_>,
    ) -> PyResult<Mapped> {
        let mut converter = Converter::new(self.simplify.bind(rows.py()));
        let mut converted = Vec::new();
        for row in callbacks::enumerate(rows)? {
            let (index, row) = row?;
            let values = converter.data(&row).map_err(|error| {
                match error.is_instance_of::<PyValueError>(rows.py()) {
                    true => in_row(index, indices, error.value(rows.py())),
                    false => error,
                }
            })?;
            let Data::List(values) = values else { continue };
            let row = Data::object(names.iter().map(String::as_str).zip(values));
            memory::push(&mut converted, row).into_python()?;
        }
        self.map(&names, ChatTable::Objects(&converted), converter.size, indices)
    }

    /// Each of `batches` is a struct array, with the fields `names`.
    fn map_arrow(
        &self,
        names: Vec<String>,
        batches: Vec<Bound<'_, PyAny>>,
        indices: Any<'_, '_>,
    ) -> PyResult<Mapped> {
        let arrays = batches.iter().map(arrow::import).collect::<PyResult<Vec<_>>>()?;
        let damaged = |cause: String| {
            PyValueError::new_err(format!("This Arrow column is damaged ({cause}); make it again"))
        };
        let checked = arrays.iter().map(|array| {
            array.to_data().validate_full().map_err(|cause| damaged(cause.to_string()))?;
            array.as_struct_opt().cloned().ok_or_else(|| damaged("it has no fields".into()))
        });
        let batches = indices.py().detach(|| checked.collect::<PyResult<Vec<_>>>())?;
        let size = batches.iter().map(Array::get_buffer_memory_size).sum();
        self.map(&names, ChatTable::Arrow(&batches), size, indices)
    }
}

impl ChatMapper {
    fn map(
        &self,
        names: &[String],
        rows: ChatTable<'_>,
        size: usize,
        indices: Any<'_, '_>,
    ) -> PyResult<Mapped> {
        let (py, names) = (indices.py(), Vec::from_iter(names.iter().map(String::as_str)));
        let threads = call::threads(py, size, None)?;
        let mapped = call::interruptible(py, size, || Ok(rows.map(&self.mapper, &names, threads)))?;
        let TrainingRows { columns, kept, changes, .. } = mapped.map_err(|error| match error {
            Error::InItem { index, cause } => in_row(index, indices, cause),
            other => exception(&other),
        })?;
        let columns = columns.into_iter().map(|column| {
            (column.name, Buffer::of_int32(column.values), Buffer::of_indexes(column.offsets))
        });
        Ok((columns.collect(), Buffer::of_indexes(kept), changes.cut))
    }
}

fn in_row(index: usize, indices: Any<'_, '_>, cause: impl std::fmt::Display) -> PyErr {
    PyValueError::new_err(match indices.get_item(index) {
        Ok(index) => format!("The row at index {index}: {cause}"),
        Err(_) => format!("The row at index {index} of the batch: {cause}"),
    })
}
