//! The few things that differ between CPUs. Kernels elsewhere are written once, in safe code, over
//! [`Simd`]; holding a value of a back end's type proves that the CPU supports it.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod backend;
mod cpu;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;

pub(crate) use backend::{BLOCK, Simd, positions};
pub(crate) use cpu::{Cpu, vectorized};
