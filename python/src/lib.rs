//! The native half of the Python package. It converts arguments and results; the logic is in the
//! `corebpe` crate, and the documented API in `python/corebpe`.

#![deny(unsafe_code)]

mod arrow;
mod budget;
mod buffer;
mod bulk;
mod call;
mod callbacks;
mod core_bpe;
mod corpus;
mod errors;
mod ids;
mod ints;
mod policy;
mod results;
mod spare;
mod texts;

use pyo3::prelude::*;

#[pymodule(name = "_native", gil_used = false)]
mod native {
    use pyo3::panic::PanicException;
    use pyo3::prelude::*;
    use pyo3::types::PyDict;

    #[pymodule_export]
    use crate::budget::DecodeStream;
    #[pymodule_export]
    use crate::buffer::Buffer;
    #[pymodule_export]
    use crate::core_bpe::{CoreBPE, from_bytes, from_file, from_name, from_tokenizer_json};
    #[pymodule_export]
    use crate::corpus::{CorpusJob, run_cli};
    use crate::{call, callbacks, results};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const FILES_OF_A_MODEL: &[&str] = corebpe::FILES_OF_A_MODEL;

    #[pyfunction]
    fn names() -> Vec<&'static str> {
        corebpe::CoreBPE::names().collect()
    }

    #[pyfunction]
    fn parse_rank_file<'py>(py: Python<'py>, contents: &[u8]) -> PyResult<Bound<'py, PyDict>> {
        let ranks = PyDict::new(py);
        let contents = contents.to_vec();
        for (token, rank) in call::abandonable(py, move || corebpe::parse_rank_file(&contents))? {
            callbacks::check_signals(py)?;
            ranks.set_item(results::bytes(py, &token)?, rank)?;
        }
        Ok(ranks)
    }

    #[pyfunction]
    fn available_cores() -> usize {
        std::thread::available_parallelism().map_or(1, usize::from)
    }

    #[pyfunction]
    fn stop_threads() {
        corebpe::stop_threads();
    }

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        // pyo3 makes this type behind a lock when it first fetches an error. Making it now leaves
        // no such lock for a fork to inherit.
        module.py().get_type::<PanicException>();
        Ok(())
    }
}

/// The name of an object's type, for error messages.
fn type_name(object: &Bound<'_, PyAny>) -> String {
    object.get_type().name().map_or_else(|_| "object".to_owned(), |name| name.to_string())
}
