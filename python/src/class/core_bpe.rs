//! The `CoreBPE` class itself: how it is constructed, compared, pickled and saved.

use std::collections::HashMap;
use std::mem::replace;
use std::path::PathBuf;

use corebpe::internal::{load_live, memory, new_like};
use corebpe::{Located, SpecialPolicy};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict, PyString, PyTuple};

use crate::errors::IntoPython;
use crate::objects::{Any, type_name};
use crate::policy::Policy;
use crate::{call, callbacks, results};

/// CoreBPE(ranks, special_tokens, pattern): the immutable, picklable core of an Encoding.
#[pyclass(frozen, eq, hash, weakref, module = "corebpe")]
pub struct CoreBPE {
    pub bpe: corebpe::CoreBPE,
    /// The name of a bundled encoding. If it is set, a pickle holds only this name.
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

/// The tokenizer that the command's `-e` finds for `name`, and any warnings about it.
#[pyfunction]
pub fn locate(py: Python<'_>, name: PathBuf) -> PyResult<(CoreBPE, Vec<String>)> {
    call::abandonable(py, move || {
        let located = Located::find(name)?;
        let bundled_name = located.bundled_name().map(String::from);
        Ok((CoreBPE { bpe: located.load()?, bundled_name }, located.warnings().into()))
    })
}

/// A tokenizer that transformers holds. `config` is its settings, as in a `tokenizer_config.json`.
#[pyfunction]
pub fn from_live(py: Python<'_>, file: PyBackedBytes, config: String) -> PyResult<CoreBPE> {
    call::abandonable(py, move || load_live(&file, config.as_bytes())).map(CoreBPE::from)
}

#[pyfunction]
pub fn from_file(path: Any<'_, '_>) -> PyResult<CoreBPE> {
    let (py, path) = (path.py(), callbacks::path(path)?);
    call::abandonable(py, move || corebpe::CoreBPE::from_file(path)).map(CoreBPE::from)
}

/// `CoreBPE(ranks, special_tokens, pattern)`, which normalizes text as `original` does.
#[pyfunction]
pub fn from_ranks_like(
    original: Option<&CoreBPE>,
    ranks: &Bound<'_, PyDict>,
    special_tokens: HashMap<String, u32>,
    pattern: String,
) -> PyResult<CoreBPE> {
    let original = original.map(|original| original.bpe.clone());
    let (mut bytes, mut ends_and_ranks) = (Vec::new(), Vec::with_capacity(ranks.len()));
    // Iterate over a copy, because another thread could change the caller's dict meanwhile.
    for (token, rank) in ranks.copy()? {
        let (token, rank) = token_and_rank(&token, &rank)?;
        memory::extend(&mut bytes, token).into_python()?;
        ends_and_ranks.push((bytes.len(), rank));
    }
    let make = move || {
        let mut start = 0;
        let ranks =
            ends_and_ranks.iter().map(|&(end, rank)| (&bytes[replace(&mut start, end)..end], rank));
        new_like(original.as_ref(), ranks, special_tokens, &pattern)
    };
    call::abandonable(ranks.py(), make).map(CoreBPE::from)
}

impl CoreBPE {
    pub fn policy_for(
        &self,
        text: &Bound<'_, PyString>,
        allowed: Option<Any<'_, '_>>,
        disallowed: Option<Any<'_, '_>>,
    ) -> PyResult<SpecialPolicy> {
        let policy = Policy::new(&self.bpe, allowed, disallowed)?;
        policy.refuse_other_strings(text, None)?;
        Ok(policy.special)
    }
}

#[pymethods]
impl CoreBPE {
    /// Its pickle gives it a bundled encoding's `name`, or the bytes of a `saved` tokenizer.
    #[new]
    #[pyo3(signature = (ranks=None, special_tokens=None, pattern=None, *, name=None, saved=None))]
    fn new(
        py: Python<'_>,
        ranks: Option<&Bound<'_, PyDict>>,
        special_tokens: Option<HashMap<String, u32>>,
        pattern: Option<String>,
        name: Option<String>,
        saved: Option<PyBackedBytes>,
    ) -> PyResult<Self> {
        match ((ranks, special_tokens, pattern), name, saved) {
            ((Some(ranks), Some(special_tokens), Some(pattern)), None, None) => {
                from_ranks_like(None, ranks, special_tokens, pattern)
            }
            ((None, None, None), Some(name), None) => {
                let bpe = corebpe::CoreBPE::from_name(&name).into_python()?;
                Ok(Self { bpe, bundled_name: Some(name) })
            }
            ((None, None, None), None, Some(saved)) => {
                call::abandonable(py, move || corebpe::CoreBPE::from_bytes_cached(&saved))
                    .map(Self::from)
            }
            _ => Err(PyTypeError::new_err("CoreBPE takes ranks, special_tokens and pattern")),
        }
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let keywords = PyDict::new(py);
        match &self.bundled_name {
            Some(name) => keywords.set_item("name", name)?,
            None => keywords.set_item("saved", self._to_bytes(py)?)?,
        }
        let make = py.import("copyreg")?.getattr("__newobj_ex__")?;
        (make, (py.get_type::<Self>(), (), keywords)).into_pyobject(py)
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

fn token_and_rank<'a>(token: Any<'a, '_>, rank: Any<'_, '_>) -> PyResult<(&'a [u8], u32)> {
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
    Ok((token.as_bytes(), rank))
}
