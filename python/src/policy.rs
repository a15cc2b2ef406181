//! Converts tiktoken's `allowed_special` and `disallowed_special` arguments to a [`SpecialPolicy`].

use corebpe::{CoreBPE, SpecialPolicy};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::callbacks;
use crate::errors::disallowed;

pub struct Policy {
    pub special: SpecialPolicy,
    /// The strings in `disallowed_special` that are not special tokens. tiktoken refuses a text
    /// that contains one of these too.
    other_strings: Vec<String>,
}

enum Selection {
    All,
    Some(Vec<String>),
}

impl Selection {
    fn extract(argument: &str, value: Option<&Bound<'_, PyAny>>) -> PyResult<Self> {
        let Some(value) = value else { return Ok(Self::Some(Vec::new())) };
        match value.cast::<PyString>() {
            _ if !callbacks::is_true(value)? => Ok(Self::Some(Vec::new())),
            Ok(word) if word == "all" => Ok(Self::All),
            Ok(word) => Err(PyTypeError::new_err(format!(
                "{argument} is \"all\" or a set of tokens; for one token, pass {{{word:?}}}"
            ))),
            Err(_) => callbacks::enumerate(value)?
                .map(|item| item?.1.extract())
                .collect::<PyResult<_>>()
                .map(Self::Some),
        }
    }
}

impl Policy {
    pub fn new(
        bpe: &CoreBPE,
        allowed: Option<&Bound<'_, PyAny>>,
        disallowed: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let allowed = Selection::extract("allowed_special", allowed)?;
        let disallowed = Selection::extract("disallowed_special", disallowed)?;
        let is_special = |name: &String| bpe.special_token_id(name).is_some();
        let mut special = match (&allowed, &disallowed) {
            (Selection::All, _) => SpecialPolicy::ALLOW,
            (_, Selection::All) => SpecialPolicy::REFUSE,
            _ => SpecialPolicy::AS_TEXT,
        };
        if let Selection::Some(names) = allowed {
            special =
                names.into_iter().filter(is_special).fold(special, |all, name| all.allow(&name));
        }
        let mut other_strings = Vec::new();
        if let Selection::Some(names) = disallowed {
            let known: Vec<_>;
            (known, other_strings) = names.into_iter().partition(is_special);
            special = known.iter().fold(special, |all, name| all.refuse(name));
        }
        Ok(Self { special, other_strings })
    }

    pub fn refuse_other_strings(
        &self,
        text: &Bound<'_, PyString>,
        index: Option<usize>,
    ) -> PyResult<()> {
        for stranger in &self.other_strings {
            callbacks::check_signals(text.py())?;
            if text.contains(stranger)? {
                return Err(disallowed(stranger, index));
            }
        }
        Ok(())
    }
}

/// The policy for a conversation, in which any added token may be guarded.
pub fn allowing(allowed: &Bound<'_, PyAny>) -> PyResult<SpecialPolicy> {
    let Selection::Some(names) = Selection::extract("allowed_special", Some(allowed))? else {
        return Ok(SpecialPolicy::ALLOW);
    };
    Ok(names.iter().fold(SpecialPolicy::AS_TEXT, |all, name| all.allow(name)))
}
