//! The methods of `CoreBPE` that split texts into chunks. A chunk's offsets are indexes in the
//! caller's own string.

use std::ops::Range;

use corebpe::internal::{map_on_threads, memory};
use corebpe::{Boundary, Chunker, SpecialPolicy, Text};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use super::core_bpe::CoreBPE;
use crate::errors::IntoPython;
use crate::indexes::Cursor;
use crate::keys::from_dict;
use crate::objects::Any;
use crate::policy::Policy;
use crate::{call, callbacks, results, texts};

from_dict! {
    /// From `_chunk_options` in `_encoding/budgets.py`.
    pub struct ChunkOptions<'py> {
        max_tokens: usize,
        overlap: usize,
        boundary: String,
        reserved: usize,
        allowed_special: Option<Bound<'py, PyAny>>,
        /// Makes a result from a chunk's text, start, end and tokens. Without it, the text is the result.
        record: Option<Bound<'py, PyAny>>,
    }
}

struct Cut {
    indexes: Range<usize>,
    tokens: usize,
    /// The text as it was encoded, if that may differ from the slice at `indexes`.
    mended: Option<Box<str>>,
}

impl<'py> ChunkOptions<'py> {
    fn policy(&self, bpe: &corebpe::CoreBPE) -> PyResult<SpecialPolicy> {
        Ok(Policy::new(bpe, self.allowed_special.as_ref(), None)?.special)
    }

    fn chunker<'a>(&self, bpe: &'a corebpe::CoreBPE) -> PyResult<Chunker<'a>> {
        let boundary = match &*self.boundary {
            "markdown" => Boundary::Markdown,
            "paragraph" => Boundary::Paragraph,
            "line" => Boundary::Line,
            "sentence" => Boundary::Sentence,
            "word" => Boundary::Word,
            other => Err(PyValueError::new_err(format!(
                "boundary is {other:?}; it must be \"markdown\", \"paragraph\", \"line\", \"sentence\" or \"word\""
            )))?,
        };
        let chunker = bpe.chunker(self.max_tokens).overlap(self.overlap);
        Ok(chunker.boundary(boundary).reserve(self.reserved))
    }

    fn to_list(&self, text: &Bound<'py, PyString>, cuts: Vec<Cut>) -> PyResult<Bound<'py, PyList>> {
        results::list(text.py(), cuts, |Cut { indexes, tokens, mended }| {
            let part = match mended {
                Some(mended) => results::string(text.py(), &mended)?.into_any(),
                None => results::substring(text, indexes.clone())?,
            };
            let Some(record) = &self.record else { return Ok(part) };
            let fields = (part, indexes.start, indexes.end, tokens).into_pyobject(text.py())?;
            callbacks::call_with(record, fields.as_any())
        })
    }
}

fn cuts(chunker: Chunker<'_>, original: Text<'_>) -> corebpe::Result<Vec<Cut>> {
    let mut buffer = Vec::new();
    let text = original.try_to_utf8(&mut buffer)?;
    let (mut cursor, is_mended) = (Cursor::new(text, original), texts::has_surrogates(original));
    memory::collect(chunker.split(text)?.into_iter().map(|chunk| Cut {
        indexes: cursor.index_of(chunk.start)..cursor.index_of(chunk.start + chunk.text.len()),
        tokens: chunk.tokens,
        mended: is_mended.then(|| chunk.text.into()),
    }))
}

#[pymethods]
impl CoreBPE {
    fn _chunks<'py>(
        &self,
        string: &Bound<'py, PyString>,
        options: ChunkOptions<'py>,
    ) -> PyResult<Bound<'py, PyList>> {
        let (policy, text) = (options.policy(&self.bpe)?, texts::borrow(string)?);
        let bpe = self.bpe.with_threads(call::threads(string.py(), text.len(), None)?);
        let chunker = options.chunker(&bpe)?.special(&policy);
        options
            .to_list(string, call::interruptible(string.py(), text.len(), || cuts(chunker, text))?)
    }

    fn _chunks_batch<'py>(
        &self,
        texts: Any<'_, 'py>,
        options: ChunkOptions<'py>,
        num_threads: Option<i64>,
    ) -> PyResult<Bound<'py, PyList>> {
        let (py, policy, strings) =
            (texts.py(), options.policy(&self.bpe)?, texts::collect(texts)?);
        let on_one_thread = self.bpe.with_threads(1);
        let chunker = options.chunker(&on_one_thread)?.special(&policy);
        // A wrong option is no fault of the first text, and is wrong for an empty batch too.
        chunker.split("").into_python()?;
        let texts = texts::borrow_all(&strings)?;
        let size = call::size(&texts, usize::MAX);
        let threads = call::threads(py, size, num_threads)?;
        let rows = call::interruptible(py, size, || {
            map_on_threads(&texts, |text| text.len(), threads, |&text| cuts(chunker, text))
        })?;
        results::list(py, strings.iter().zip(rows), |(string, cuts)| options.to_list(string, cuts))
    }
}
