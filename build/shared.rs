//! The library modules that are also compiled into the build script. Together they read a rank file
//! and compile its tables.
//!
//! These modules may import only each other. Each has the same module path here as in the library,
//! so that its `crate::` imports work in both.

#![allow(dead_code, unused_imports, reason = "the library uses the rest of each module")]

#[path = "../src/error/mod.rs"]
pub mod error;

#[path = "../src/sys"]
pub mod sys {
    pub mod array;
    pub mod padded;
    pub mod simd {
        mod backend;
        mod lanes;
        pub(crate) use backend::{Gathered, Quad, Simd, from_memory};
        pub(crate) use lanes::{LANES, Lanes, each};
    }
    pub mod slices;
}

#[path = "../src/definition"]
pub mod definition {
    pub mod alphabet;
    pub mod merges;
    pub mod ranks;
    pub mod tokens;
}

#[path = "../src/formats"]
pub mod formats {
    pub mod file;
    pub mod rank_file;
}

#[path = "../src/pipeline"]
pub mod pipeline {
    pub mod unicode {
        pub mod class;
    }
}

#[path = "../src/model"]
pub mod model {
    pub mod bpe {
        pub mod plain;
        pub mod tables;
    }
    pub mod image;
    pub mod lexicon;
    pub mod perfect_hash;
}
