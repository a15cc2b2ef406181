//! Compiles the command outside the crate, which proves that it needs nothing private.

#![cfg(feature = "cli")]

use corebpe::*;

#[path = "../src/cli/mod.rs"]
mod cli;

#[test]
fn the_command_runs_on_the_public_api_and_the_one_hidden_module() {
    assert_eq!(cli::run(["corebpe", "show", "-e", "nonesuch", "-t", ""]), 2);
}
