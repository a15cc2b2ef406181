//! The few operations that differ between CPUs. Kernels elsewhere in the crate are written once, in
//! safe code, against the [`Simd`] trait.
//!
//! A value of a back end's type can be created only if the CPU supports that back end. So holding
//! one proves that its instructions are safe to run. The safety comments in this folder rely on
//! that.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod backend;
mod cpu;
mod lanes;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
#[cfg(test)]
mod tests;

pub(crate) use backend::{BLOCK, Gathered, Quad, Simd, from_memory, positions};
pub(crate) use cpu::{Cpu, vectorized};
pub(crate) use lanes::{LANES, Lanes, each};
