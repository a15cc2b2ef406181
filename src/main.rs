//! The `corebpe` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    corebpe::cli::run(std::env::args_os()).into()
}
