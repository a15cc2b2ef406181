//! The class that renders and encodes one conversation.

use corebpe::chat::Data;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};

use super::data::Converter;
use crate::class::CoreBPE;
use crate::indexes::Cursor;
use crate::objects::Any;
use crate::policy::allowing;
use crate::{call, id_lists, results, texts};

#[pyclass(frozen, module = "corebpe._native")]
pub struct Chat {
    pub(super) chat: corebpe::chat::Chat,
    pub(super) simplify: Py<PyAny>,
}

#[pymethods]
impl Chat {
    #[new]
    fn new<'py>(
        core: &CoreBPE,
        simplify: Any<'_, 'py>,
        template: Option<String>,
        continued_field: Option<String>,
        allowed_special: Any<'_, 'py>,
        variables: &Bound<'py, PyDict>,
    ) -> PyResult<Self> {
        let mut chat = core.bpe.chat().special(allowing(allowed_special)?);
        if let Some(template) = template {
            chat = chat.chat_template(template);
        }
        if let Some(field) = continued_field {
            chat = chat.continue_final_message(field);
        }
        for (name, value) in variables {
            chat = chat.variable(name.extract()?, Converter::new(simplify).data(&value)?);
        }
        Ok(Self { chat, simplify: simplify.clone().unbind() })
    }

    fn render<'py>(&self, messages: Any<'_, 'py>) -> PyResult<Bound<'py, PyString>> {
        results::string(messages.py(), &self.run(messages, corebpe::chat::Chat::render)?)
    }

    /// The text, and the indexes of what each `generation` block wrote.
    fn render_with_spans<'py>(
        &self,
        messages: Any<'_, 'py>,
    ) -> PyResult<(Bound<'py, PyString>, Bound<'py, PyList>)> {
        let (py, (text, spans)) =
            (messages.py(), self.run(messages, corebpe::chat::Chat::render_with_spans)?);
        let string = results::string(py, &text)?;
        let mut cursor = Cursor::new(&text, texts::borrow(&string)?);
        let spans =
            spans.into_iter().map(|span| cursor.index_of(span.start)..cursor.index_of(span.end));
        let spans = results::spans(py, spans)?;
        Ok((string, spans))
    }

    fn stop_ids(&self, py: Python<'_>) -> PyResult<Vec<u32>> {
        call::interruptible(py, 0, || self.chat.stop_ids())
    }

    fn encode<'py>(&self, messages: Any<'_, 'py>) -> PyResult<Bound<'py, PyList>> {
        id_lists::to_list(messages.py(), &self.run(messages, corebpe::chat::Chat::encode)?)
    }
}

impl Chat {
    fn run<T: Send>(
        &self,
        messages: Any<'_, '_>,
        work: fn(&corebpe::chat::Chat, &[Data<'_>]) -> corebpe::Result<T>,
    ) -> PyResult<T> {
        let py = messages.py();
        let mut converter = Converter::new(self.simplify.bind(py));
        let converted = converter.messages(messages)?;
        call::interruptible(py, converter.size, || work(&self.chat, &converted))
    }
}
