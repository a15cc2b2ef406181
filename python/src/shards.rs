//! Mapped shards and their windows. Ids go to Python as int64, which is what tensors need.

use std::ffi::OsStr;
use std::path::PathBuf;

use corebpe::corpus;
use pyo3::prelude::*;

use crate::buffer::Buffer;
use crate::call;
use crate::errors::IntoPython;

#[pyclass(frozen, module = "corebpe._native")]
pub struct Shards(corpus::Shards);

#[pymethods]
impl Shards {
    #[new]
    fn new(py: Python<'_>, folder: PathBuf) -> PyResult<Self> {
        call::detached(py, call::LARGE, || corpus::Shards::open(folder)).map(Self)
    }

    fn path(&self) -> &OsStr {
        self.0.path().as_os_str()
    }

    fn documents(&self) -> u64 {
        self.0.len()
    }

    fn tokens(&self) -> u64 {
        self.0.tokens()
    }

    fn get(&self, index: u64) -> PyResult<Buffer> {
        self.0.get(index).map(Buffer::of_int64).into_python()
    }

    fn windows(
        &self,
        length: usize,
        seed: Option<u64>,
        rank: usize,
        world_size: usize,
        start: u64,
        overlap: usize,
    ) -> PyResult<Windows> {
        let all = self.0.windows(length).and_then(|all| all.overlap(overlap)).into_python()?;
        let all = seed.into_iter().fold(all, corpus::Windows::shuffled).start(start);
        all.for_rank(rank, world_size).map(Windows).into_python()
    }
}

#[pyclass(frozen, module = "corebpe._native")]
pub struct Windows(corpus::Windows);

#[pymethods]
impl Windows {
    fn count(&self) -> u64 {
        self.0.len()
    }

    fn get(&self, index: u64) -> PyResult<Buffer> {
        self.0.get(index).map(Buffer::of_int64).into_python()
    }
}
