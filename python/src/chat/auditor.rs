//! The class that audits a data set, and shows a conversation.

use corebpe::internal::{self, Displayed};
use pyo3::prelude::*;

use super::mapper::ChatMapper;
use super::tables::{self, Table};
use crate::call;
use crate::class::CoreBPE;
use crate::objects::Any;

#[pyclass(module = "corebpe._native")]
pub struct Auditor {
    auditor: internal::Auditor,
    simplify: Py<PyAny>,
}

#[pymethods]
impl Auditor {
    /// Without a mapper, the rows have ids and labels already.
    #[new]
    fn new(
        core: &CoreBPE,
        simplify: Any<'_, '_>,
        mapper: Option<&ChatMapper>,
        max_tokens: Option<u64>,
    ) -> PyResult<Self> {
        let make =
            || internal::Auditor::new(&core.bpe, mapper.map(|given| &given.mapper), max_tokens);
        Ok(Self {
            auditor: call::interruptible(simplify.py(), 0, make)?,
            simplify: simplify.clone().unbind(),
        })
    }

    fn columns_read(&self, names: Vec<String>) -> PyResult<Vec<String>> {
        tables::columns_read(&names, |names| self.auditor.columns_read(names))
    }

    /// It takes what [`Table::new`] does.
    fn add(&mut self, names: Vec<String>, rows: Any<'_, '_>, is_arrow: bool) -> PyResult<()> {
        let py = rows.py();
        let table = Table::new(&names, rows, is_arrow, self.simplify.bind(py))?;
        let threads = call::threads(py, table.size, None)?;
        call::interruptible(py, table.size, || {
            self.auditor.add(table.rows(), &table.names, threads)
        })
    }

    /// The figures as JSON, as text, as a part of a page, and as a whole page.
    fn report(&mut self, name: String) -> (String, String, String, String) {
        let (json, Displayed { text, html }, page) = self.auditor.report(name);
        (json, text, html, page)
    }

    /// The one row in `rows`, as text and as a part of a page.
    fn show(&self, names: Vec<String>, rows: Any<'_, '_>) -> PyResult<(String, String)> {
        let table = Table::new(&names, rows, false, self.simplify.bind(rows.py()))?;
        let show = || self.auditor.show(table.rows(), &table.names);
        call::interruptible(rows.py(), table.size, show).map(|shown| (shown.text, shown.html))
    }
}
