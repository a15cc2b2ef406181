//! The library's own modules that the build script compiles too. Together they read a rank file,
//! and compile its tables. They may use only each other, and each keeps the path that it has there.

#![allow(dead_code, unused_imports, reason = "the library uses the rest of each module")]

#[path = "../src/error.rs"]
pub mod error;

#[path = "../src/sys"]
pub mod sys {
    pub mod slices;
}

#[path = "../src/definition"]
pub mod definition {
    pub mod merges;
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

#[path = "../src/bpe"]
pub mod bpe {
    pub mod plain;
    pub mod tables;
}
