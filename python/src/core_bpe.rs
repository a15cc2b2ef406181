//! The `CoreBPE` class. Its methods without an underscore are those of tiktoken's; the others,
//! here and in `bulk` and `budget`, serve `Encoding`.

use std::cell::Cell;
use std::collections::HashMap;

use corebpe::{SpecialPolicy, Text};
use pyo3::exceptions::{PyKeyError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{PyBytes, PyDict, PyList, PyString, PyTuple};

use crate::buffer::Buffer;
use crate::errors::IntoPython;
use crate::policy::Policy;
use crate::{call, callbacks, ids, results, texts, type_name};

pub type Any<'a, 'py> = &'a Bound<'py, PyAny>;

thread_local! {
    /// Room for one small text's UTF-8 and its ids, so that a call allocates only its list.
    static SCRATCH: Cell<(Vec<u8>, Vec<u32>)> = const { Cell::new((Vec::new(), Vec::new())) };
}

/// CoreBPE(ranks, special_tokens, pattern): the immutable, picklable core of an Encoding.
#[pyclass(frozen, eq, hash, weakref, module = "corebpe")]
pub struct CoreBPE {
    pub bpe: corebpe::CoreBPE,
    /// A bundled encoding pickles as its name.
    bundled_name: Option<String>,
}

impl PartialEq for CoreBPE {
    fn eq(&self, other: &Self) -> bool {
        self.bpe == other.bpe
    }
}

impl std::hash::Hash for CoreBPE {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.bpe.fingerprint().hash(state);
    }
}

impl From<corebpe::CoreBPE> for CoreBPE {
    fn from(bpe: corebpe::CoreBPE) -> Self {
        Self { bpe, bundled_name: None }
    }
}

// Pickles refer to `from_name` and `from_bytes`, so they must keep their names and their module.

#[pyfunction]
pub fn from_name(name: String) -> PyResult<CoreBPE> {
    Ok(CoreBPE { bpe: corebpe::CoreBPE::from_name(&name).into_python()?, bundled_name: Some(name) })
}

#[pyfunction]
pub fn from_bytes(py: Python<'_>, stored: PyBackedBytes) -> PyResult<CoreBPE> {
    call::abandonable(py, move || corebpe::CoreBPE::from_bytes(&stored)).map(CoreBPE::from)
}

#[pyfunction]
pub fn from_tokenizer_json(py: Python<'_>, json: PyBackedStr) -> PyResult<CoreBPE> {
    call::abandonable(py, move || corebpe::CoreBPE::from_tokenizer_json(&*json)).map(CoreBPE::from)
}

#[pyfunction]
pub fn from_file(path: Any<'_, '_>) -> PyResult<CoreBPE> {
    let (py, path) = (path.py(), callbacks::path(path)?);
    call::abandonable(py, move || corebpe::CoreBPE::from_file(path)).map(CoreBPE::from)
}

impl CoreBPE {
    /// Encodes one text, and passes its ids to `finish`.
    #[inline]
    fn with_ids<T>(
        &self,
        text: &Bound<'_, PyString>,
        policy: &SpecialPolicy,
        finish: impl FnOnce(&[u32]) -> PyResult<T>,
    ) -> PyResult<T> {
        let (py, text) = (text.py(), texts::borrow(text)?);
        if text.len() >= call::THREADS_FROM {
            return finish(&self.encode_one(py, text, policy, None)?);
        }
        let (mut utf8, mut ids) = SCRATCH.try_with(Cell::take).unwrap_or_default();
        ids.clear();
        call::detached(py, text.len(), || {
            self.bpe.encode_into(text.to_utf8(&mut utf8), policy, &mut ids)
        })?;
        let result = finish(&ids);
        let _ = SCRATCH.try_with(|scratch| scratch.set((utf8, ids)));
        result
    }

    fn encode_one(
        &self,
        py: Python<'_>,
        text: Text<'_>,
        policy: &SpecialPolicy,
        max_tokens: Option<usize>,
    ) -> PyResult<Vec<u32>> {
        let max_tokens = max_tokens.unwrap_or(usize::MAX);
        call::batch(py, &self.bpe, (call::size(&[text], max_tokens), None), |batch| {
            batch.special(policy).max_tokens(max_tokens).encode_one(text)
        })
    }

    pub fn ids_to_decode(
        &self,
        tokens: Any<'_, '_>,
        (skip_special, skip_padding): (bool, bool),
    ) -> PyResult<Vec<u32>> {
        let mut ids = ids::extract(tokens, skip_padding)?;
        if skip_special || skip_padding {
            let mut kept = 0;
            for position in 0..ids.len() {
                callbacks::check_signals_at(tokens.py(), position)?;
                let id = ids[position];
                let is_padding = skip_padding && id == ids::PADDING;
                // An unknown id must be named with its position before any others are left out.
                if !is_padding && self.bpe.token_bytes(id).is_none() {
                    return Err(corebpe::Error::UnknownId { id, position }).into_python();
                }
                ids[kept] = id;
                kept += usize::from(!(is_padding || skip_special && self.bpe.is_special(id)));
            }
            ids.truncate(kept);
        }
        Ok(ids)
    }

    pub fn policy_for(
        &self,
        text: &Bound<'_, PyString>,
        allowed: Option<Any<'_, '_>>,
        disallowed: Option<Any<'_, '_>>,
    ) -> PyResult<SpecialPolicy> {
        let policy = Policy::new(&self.bpe, allowed, disallowed)?;
        policy.refuse_strangers(text, None)?;
        Ok(policy.special)
    }
}

#[pymethods]
impl CoreBPE {
    #[new]
    fn new(
        ranks: &Bound<'_, PyDict>,
        special_tokens: HashMap<String, u32>,
        pattern: String,
    ) -> PyResult<Self> {
        // The copy cannot be changed by another thread while it is read.
        let tokens = ranks
            .copy()?
            .iter()
            .map(|(token, rank)| token_and_rank(&token, &rank))
            .collect::<PyResult<Vec<_>>>()?;
        let make = move || corebpe::CoreBPE::new(tokens, special_tokens, &pattern);
        call::abandonable(ranks.py(), make).map(Self::from)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let module = py.import("corebpe._native")?;
        match &self.bundled_name {
            Some(name) => (module.getattr("from_name")?, (name,)).into_pyobject(py),
            None => (module.getattr("from_bytes")?, (self._to_bytes(py)?,)).into_pyobject(py),
        }
    }

    fn encode_ordinary<'py>(&self, text: &Bound<'py, PyString>) -> PyResult<Bound<'py, PyList>> {
        self.with_ids(text, &SpecialPolicy::AS_TEXT, |ids| ids::to_list(text.py(), ids))
    }

    #[pyo3(signature = (text, allowed_special, disallowed_special=None, max_tokens=None))]
    fn encode<'py>(
        &self,
        text: &Bound<'py, PyString>,
        allowed_special: Option<Any<'_, 'py>>,
        disallowed_special: Option<Any<'_, 'py>>,
        max_tokens: Option<usize>,
    ) -> PyResult<Bound<'py, PyList>> {
        let (py, policy) = (text.py(), self.policy_for(text, allowed_special, disallowed_special)?);
        match max_tokens {
            None => self.with_ids(text, &policy, |ids| ids::to_list(py, ids)),
            Some(_) => {
                ids::to_list(py, &self.encode_one(py, texts::borrow(text)?, &policy, max_tokens)?)
            }
        }
    }

    #[pyo3(signature = (text, allowed_special, disallowed_special=None))]
    fn encode_to_tiktoken_buffer(
        &self,
        text: &Bound<'_, PyString>,
        allowed_special: Option<Any<'_, '_>>,
        disallowed_special: Option<Any<'_, '_>>,
    ) -> PyResult<Buffer> {
        let policy = self.policy_for(text, allowed_special, disallowed_special)?;
        self.encode_one(text.py(), texts::borrow(text)?, &policy, None).map(Buffer::of_ids)
    }

    #[pyo3(signature = (text, allowed_special, disallowed_special=None))]
    fn encode_with_unstable<'py>(
        &self,
        text: &Bound<'py, PyString>,
        allowed_special: Option<Any<'_, '_>>,
        disallowed_special: Option<Any<'_, '_>>,
    ) -> PyResult<(Bound<'py, PyList>, Bound<'py, PyList>)> {
        let policy = self.policy_for(text, allowed_special, disallowed_special)?;
        let (py, text) = (text.py(), texts::borrow(text)?);
        let bpe = self.bpe.with_threads(1);
        let (stable, completions) = call::interruptible(py, call::LARGE, || {
            bpe.encode_with_unstable(text.try_to_utf8(&mut Vec::new())?, &policy)
        })?;
        let completions = results::list(py, completions, |ids| ids::to_list(py, &ids))?;
        Ok((ids::to_list(py, &stable)?, completions))
    }

    fn encode_single_token(&self, piece: &Bound<'_, PyBytes>) -> PyResult<u32> {
        self.bpe
            .token_id(piece.as_bytes())
            .ok_or_else(|| PyKeyError::new_err(piece.clone().unbind()))
    }

    fn encode_single_piece<'py>(
        &self,
        py: Python<'py>,
        piece: &[u8],
    ) -> PyResult<Bound<'py, PyList>> {
        ids::to_list(py, &call::interruptible(py, piece.len(), || self.bpe.encode_piece(piece))?)
    }

    fn _encode_bytes<'py>(&self, py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyList>> {
        let bpe = self.bpe.with_threads(call::threads(py, bytes.len(), None)?);
        ids::to_list(py, &call::interruptible(py, bytes.len(), || bpe.encode_bytes(bytes))?)
    }

    #[pyo3(signature = (tokens, skip_special=false, skip_padding=false))]
    fn decode_bytes<'py>(
        &self,
        tokens: Any<'_, 'py>,
        skip_special: bool,
        skip_padding: bool,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let ids = self.ids_to_decode(tokens, (skip_special, skip_padding))?;
        let bytes = call::interruptible(tokens.py(), ids.len(), || self.bpe.decode_bytes(&ids))?;
        results::bytes(tokens.py(), &bytes)
    }

    fn decode_single_token_bytes<'py>(&self, token: Any<'_, 'py>) -> PyResult<Bound<'py, PyBytes>> {
        // `map` calls this for each id of a long list, and looks for no signal itself.
        callbacks::check_signals(token.py())?;
        let id = ids::extract_one(token)?;
        let unknown = || PyKeyError::new_err(format!("id {id} is not in the vocabulary"));
        results::bytes(token.py(), self.bpe.token_bytes(id).ok_or_else(unknown)?)
    }

    fn token_byte_values<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let mut tokens: Vec<&[u8]> = self.bpe.tokens().map(|(token, _)| token).collect();
        tokens.sort_unstable();
        results::list(py, tokens, |token| results::bytes(py, token))
    }

    fn _fits_tiktoken(&self) -> bool {
        self.bpe.fits_tiktoken()
    }

    fn _special_tokens(&self) -> Vec<(&str, u32)> {
        self.bpe.special_tokens().collect()
    }

    fn _ranks<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let ranks = PyDict::new(py);
        self.bpe
            .tokens()
            .try_for_each(|(token, id)| ranks.set_item(results::bytes(py, token)?, id))?;
        Ok(ranks)
    }

    fn _is_special(&self, id: Any<'_, '_>) -> bool {
        ids::extract_one(id).is_ok_and(|id| self.bpe.is_special(id))
    }

    fn _max_token_id(&self) -> u32 {
        self.bpe.max_token_id()
    }

    fn _pattern(&self) -> Option<&str> {
        self.bpe.pattern()
    }

    fn _is_vectorized(&self) -> bool {
        self.bpe.is_vectorized()
    }

    fn _bos_and_eos(&self) -> (Option<u32>, Option<u32>) {
        (self.bpe.bos_id(), self.bpe.eos_id())
    }

    fn _pad_id(&self) -> Option<u32> {
        self.bpe.pad_id()
    }

    fn _template(&self) -> (&[u32], &[u32]) {
        self.bpe.template()
    }

    fn _fingerprint(&self) -> String {
        self.bpe.fingerprint().to_string()
    }

    fn _to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        results::bytes(py, &self.bpe.to_bytes())
    }

    fn _save(&self, path: Any<'_, '_>) -> PyResult<()> {
        let (py, path) = (path.py(), callbacks::path(path)?);
        py.detach(|| self.bpe.save(path)).into_python()
    }
}

fn token_and_rank<'py>(token: Any<'_, 'py>, rank: Any<'_, 'py>) -> PyResult<(Vec<u8>, u32)> {
    let token = token.cast::<PyBytes>().map_err(|_| {
        PyTypeError::new_err(format!(
            "the token {token:?} is a {}; tokens must be bytes",
            type_name(token)
        ))
    })?;
    let rank = rank.extract().map_err(|_| {
        PyValueError::new_err(format!(
            "the rank {rank:?} of {token:?} is not a whole number from 0 to 2**24 - 1"
        ))
    })?;
    Ok((token.as_bytes().to_vec(), rank))
}
