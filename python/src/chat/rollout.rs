//! The class behind `corebpe.Rollout`.

use pyo3::prelude::*;
use pyo3::types::PyList;

use super::chat::Chat;
use super::data::Converter;
use crate::call;
use crate::errors::IntoPython;
use crate::id_lists::{self, NonIds};
use crate::objects::Any;

#[pyclass(module = "corebpe._native")]
pub struct Rollout {
    rollout: corebpe::chat::Rollout,
    simplify: Py<PyAny>,
}

#[pymethods]
impl Rollout {
    #[new]
    fn new<'py>(chat: &Chat, messages: Any<'_, 'py>, tools: Any<'_, 'py>) -> PyResult<Self> {
        let py = messages.py();
        let mut converter = Converter::new(chat.simplify.bind(py));
        let (messages, tools) = (converter.messages(messages)?, converter.data(tools)?);
        let start = || chat.chat.clone().tools(tools).rollout(&messages);
        Ok(Self {
            rollout: call::interruptible(py, converter.size, start)?,
            simplify: chat.simplify.clone_ref(py),
        })
    }

    #[staticmethod]
    fn resume(py: Python<'_>, chat: &Chat, json: &str) -> PyResult<Self> {
        let rollout = call::interruptible(py, json.len(), || chat.chat.resume(json))?;
        Ok(Self { rollout, simplify: chat.simplify.clone_ref(py) })
    }

    fn to_json(&self) -> String {
        self.rollout.to_json()
    }

    fn copy(&self, py: Python<'_>) -> Self {
        Self { rollout: self.rollout.clone(), simplify: self.simplify.clone_ref(py) }
    }

    fn count(&self) -> usize {
        self.rollout.ids().len()
    }

    fn ids<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        id_lists::to_list(py, self.rollout.ids())
    }

    fn labels(&self) -> Vec<i32> {
        self.rollout.labels().to_vec()
    }

    fn stop_ids(&self) -> PyResult<Vec<u32>> {
        self.rollout.stop_ids().map(<[_]>::to_vec).into_python()
    }

    fn add_sample(&mut self, ids: Any<'_, '_>) -> PyResult<()> {
        self.rollout.add_sample(&id_lists::extract(ids, NonIds::None)?).into_python()
    }

    fn add_messages<'py>(&mut self, messages: Any<'_, 'py>) -> PyResult<Bound<'py, PyList>> {
        let py = messages.py();
        let mut converter = Converter::new(self.simplify.bind(py));
        let (messages, len) = (converter.messages(messages)?, self.count());
        call::interruptible(py, converter.size, || self.rollout.add_messages(&messages).map(drop))?;
        id_lists::to_list(py, &self.rollout.ids()[len..])
    }
}
