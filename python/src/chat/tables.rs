//! Holds the rows of a table, from Python objects or from Arrow, while the crate reads them.

use arrow_array::cast::AsArray;
use arrow_array::{Array, StructArray};
use corebpe::chat::Data;
use corebpe::internal::{ChatTable, memory};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::data::Converter;
use crate::errors::IntoPython;
use crate::objects::Any;
use crate::{arrow, callbacks};

pub struct Table<'a> {
    pub names: Vec<&'a str>,
    /// About how many bytes it has.
    pub size: usize,
    rows: Rows<'a>,
}

enum Rows<'a> {
    Objects(Vec<Result<Data<'a>, String>>),
    Arrow(Vec<StructArray>, Option<String>),
}

impl<'a> Table<'a> {
    /// If it `is_arrow`, `rows` has struct arrays with the fields `names`, and then any description of
    /// their table. Otherwise each row is a list, with a value for each of `names`.
    pub fn new<'py>(
        names: &'a [String],
        rows: Any<'_, 'py>,
        is_arrow: bool,
        simplify: Any<'_, 'py>,
    ) -> PyResult<Self> {
        let names = Vec::from_iter(names.iter().map(String::as_str));
        if is_arrow {
            let (arrays, description): (Bound<'_, PyAny>, _) = rows.extract()?;
            let batches = batches(&arrays)?;
            let size = batches.iter().map(Array::get_buffer_memory_size).sum();
            return Ok(Self { names, size, rows: Rows::Arrow(batches, description) });
        }
        let (py, mut converter, mut objects) = (rows.py(), Converter::new(simplify), Vec::new());
        for row in callbacks::enumerate(rows)? {
            let object = match converter.data(&row?.1) {
                Ok(Data::List(values)) => Ok(Data::object(names.iter().copied().zip(values))),
                Ok(_) => Ok(Data::Null),
                Err(error) if error.is_instance_of::<PyValueError>(py) => {
                    Err(error.value(py).to_string())
                }
                Err(error) => return Err(error),
            };
            memory::push(&mut objects, object).into_python()?;
        }
        Ok(Self { names, size: converter.size, rows: Rows::Objects(objects) })
    }

    pub fn rows(&self) -> ChatTable<'_> {
        match &self.rows {
            Rows::Objects(objects) => ChatTable::Objects(objects),
            Rows::Arrow(batches, description) => {
                ChatTable::Arrow { batches, description: description.as_deref() }
            }
        }
    }
}

fn batches(arrays: Any<'_, '_>) -> PyResult<Vec<StructArray>> {
    let imported = callbacks::enumerate(arrays)?.map(|array| arrow::import(&array?.1));
    let imported = imported.collect::<PyResult<Vec<_>>>()?;
    let damaged = |cause: String| {
        PyValueError::new_err(format!("This Arrow column is damaged ({cause}); make it again"))
    };
    let checked = imported.iter().map(|array| {
        array.to_data().validate_full().map_err(|cause| damaged(cause.to_string()))?;
        array.as_struct_opt().cloned().ok_or_else(|| damaged("it has no fields".into()))
    });
    arrays.py().detach(|| checked.collect())
}

/// Asks `choose` which of the columns `names` are read. A column that is missing is a `KeyError`.
pub fn columns_read<'a>(
    names: &'a [String],
    choose: impl FnOnce(&[&'a str]) -> corebpe::Result<Vec<&'a str>>,
) -> PyResult<Vec<String>> {
    let read = choose(&Vec::from_iter(names.iter().map(String::as_str)));
    let read = read.map_err(|error| pyo3::exceptions::PyKeyError::new_err(error.to_string()))?;
    Ok(read.into_iter().map(str::to_owned).collect())
}
