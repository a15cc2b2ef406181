//! The `corebpe` command, which only parses arguments and prints. This module is public so that the
//! binary and the Python package can call it. It is not part of the library's API.

mod arguments;
mod cache;
mod chat;
mod chunk;
mod count;
mod decode;
mod encoding;
mod export;
mod json;
mod list;
mod markers;
mod report;
mod shard_inputs;
mod show;
mod show_chat;
mod standard_output;
mod stats;
mod terminal;
mod tokenize;
mod train;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::{CommandFactory, Parser};

use crate::{Error, Result};
use standard_output::Out;

const FAILURE: u8 = 1;
const BAD_USAGE: u8 = 2;

/// An exact, fast BPE tokenizer
#[derive(Parser)]
#[command(name = "corebpe", bin_name = "corebpe", version, after_help = EXAMPLES)]
enum Command {
    Tokenize(tokenize::Tokenize),
    Count(count::Count),
    Stats(stats::StatsCommand),
    Decode(decode::Decode),
    Chunk(chunk::ChunkCommand),
    Show(show::Show),
    Train(train::Train),
    Export(export::Export),
    /// List the bundled encodings
    List,
    Cache(cache::CacheCommand),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(corebpe completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

const EXAMPLES: &str = "\
Examples:
  corebpe tokenize README.md                        Print a file's ids
  corebpe tokenize data/ -e qwen --eos -o shards    Turn a corpus into training shards
  corebpe count docs/                               Count tokens, like wc
  corebpe stats data/ --max-tokens 4096             See how long the documents are
  corebpe show -t 'hello world'                     See how a text is divided
  corebpe train data/ --vocab-size 32768 -o mine    Train a vocabulary

Exit codes: 0 for success, 1 for a failure, 2 for a wrong command line.";

/// Runs the command and returns its exit code. The first of `arguments` is the program's name.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    let command = match Command::try_parse_from(&arguments) {
        Ok(command) => command,
        Err(usage) => {
            drop(usage.print());
            return if usage.use_stderr() { BAD_USAGE } else { 0 };
        }
    };
    let mut out = standard_output::open();
    let result =
        command.run(&mut out).map_err(|error| markers::explain_stray_word(error, &arguments));
    let Err(error) = result.and(out.flush().map_err(Error::Io)) else { return 0 };
    let code = match error.root_cause() {
        // The reader closed standard output, as `head` does. That is not a failure.
        Error::Io(cause)
            if cause.kind() == io::ErrorKind::BrokenPipe && out.get_ref().is_closed =>
        {
            return 0;
        }
        Error::InvalidArgument(_) | Error::UnknownEncoding { .. } => BAD_USAGE,
        _ => FAILURE,
    };
    terminal::say(format_args!("corebpe: {error}"));
    code
}

impl Command {
    fn run(self, out: &mut Out) -> Result<()> {
        match self {
            Self::Tokenize(command) => command.run(out),
            Self::Count(command) => command.run(out),
            Self::Stats(command) => command.run(out),
            Self::Decode(command) => command.run(out),
            Self::Chunk(command) => command.run(out),
            Self::Show(command) => command.run(out),
            Self::Train(command) => command.run(),
            Self::Export(command) => command.run(),
            Self::Cache(command) => command.run(out),
            Self::List => list::run(out),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "corebpe", &mut script);
                Ok(out.write_all(&script)?)
            }
        }
    }
}
