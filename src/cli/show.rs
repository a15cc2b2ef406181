//! `corebpe show`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use clap::Args;

use super::arguments::{DEFAULT_ENCODING, PartFlags, amount, new_job, or_stdin};
use super::chat::{ChatFlags, WrittenFlag};
use super::encoding::load;
use super::report::Report;
use super::standard_output::Out;
use super::{shard_inputs, show_chat, terminal};
use crate::chat::ChatOptions;
use crate::corpus::{InputFormat, Options};
use crate::{CoreBPE, Error, Result};

const EXAMPLES: &str = "\
Examples:
  corebpe show -t 'Grüße, 世界!'
  head -3 main.rs | corebpe show -e cl100k_base
  corebpe show --chat chats.jsonl -e path/to/model
  corebpe show rows/ -n 2";

const COLOURS: [AnsiColor; 2] = [AnsiColor::Cyan, AnsiColor::Yellow];

/// Show each token of a text with its id, in alternating colours unless NO_COLOR is set
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Show {
    /// Text files, shards of conversations, or with --chat files of conversations; - or no input reads standard input
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Show this text instead of reading a file
    #[arg(short, long, conflicts_with_all = ["inputs", "chat", "written"], allow_hyphen_values = true)]
    text: Option<String>,
    /// A tokenizer, as for `corebpe tokenize` [default: o200k_base, or the one that made the shards]
    #[arg(short, long, value_name = "NAME|PATH")]
    encoding: Option<PathBuf>,
    /// Encode special tokens as their ids; by default they are ordinary text
    #[arg(long)]
    allow_special: bool,
    #[command(flatten)]
    chat: ChatFlags,
    #[command(flatten)]
    written: WrittenFlag,
    #[command(flatten)]
    part: PartFlags,
    /// The field that holds the conversation [default: messages]
    #[arg(long, value_name = "NAME", requires = "chat")]
    field: Option<String>,
    /// How many conversations to show [default: 5]
    #[arg(short = 'n', long, value_name = "N", value_parser = amount)]
    limit: Option<u64>,
}

impl Show {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let has_colour = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        let (chat, limit) = (self.written.or(&self.chat)?, self.limit.unwrap_or(5));
        let mut show_chats = |bpe: &CoreBPE, inputs: &[PathBuf], options| {
            let job = new_job(bpe, inputs, options)?.observe(Report::new(true).observer());
            show_chat::show(&job, limit, has_colour, out)
        };
        if let Some(path) = self.inputs.iter().find(|path| shard_inputs::are_shards(path)) {
            let is_as_written =
                chat.is_none_or(|chat| chat.is_written || chat == ChatOptions::default());
            let shards = shard_inputs::open(path)?;
            let problem = if !shards.are_of_chats() {
                "these shards have no labels to show; read them with `corebpe decode`"
            } else if !is_as_written || self.field.is_some() || self.inputs.len() > 1 {
                "these rows are encoded already; drop the other inputs, and the flags for chats"
            } else {
                let (paths, options) = shards.as_inputs()?;
                let bpe = shard_inputs::maker_of(&shards, self.encoding.as_deref())?;
                return if paths.is_empty() {
                    Err(show_chat::nothing_to_show())
                } else {
                    show_chats(&bpe, &paths, options)
                };
            };
            return Err(Error::InvalidArgument(problem.into()).in_file(path));
        }
        let bpe = load(self.encoding.as_deref().unwrap_or(Path::new(DEFAULT_ENCODING)))?;
        let (PartFlags { split, config }, allow_special) = (self.part, self.allow_special);
        let mut options = Options { allow_special, split, config, chat, ..Options::default() };
        if options.chat.is_some() {
            options.field = self.field;
            return show_chats(&bpe, &or_stdin(&self.inputs), options);
        } else if self.limit.is_some() {
            return Err(Error::InvalidArgument("--limit counts conversations; add --chat".into()));
        }
        let mut painter = Painter { bpe: &bpe, out, has_colour, count: 0, line_is_open: false };
        if let Some(text) = self.text {
            return painter.paint(&bpe.encode(&text, &options.policy())?, true);
        }
        options.input_format = Some(InputFormat::Text);
        let job = new_job(&bpe, &or_stdin(&self.inputs), options)?;
        job.for_each(|document| painter.paint(document.ids, document.ends)).map(drop)
    }
}

struct Painter<'a> {
    bpe: &'a CoreBPE,
    out: &'a mut Out,
    has_colour: bool,
    count: usize,
    line_is_open: bool,
}

impl Painter<'_> {
    fn paint(&mut self, ids: &[u32], ends: bool) -> Result<()> {
        for &id in ids {
            let bytes = self.bpe.token_bytes(id).unwrap_or_default();
            let token = terminal::escaped_bytes(bytes, &[]);
            if self.has_colour {
                let colour = COLOURS[self.count % COLOURS.len()];
                let (on_colour, faint) = (AnsiColor::Black.on(colour), Style::new().dimmed());
                write!(self.out, "{on_colour}{token}{on_colour:#}{faint}{id}{faint:#} ")?;
            } else {
                write!(self.out, "[{token}]{id} ")?;
            }
            (self.count, self.line_is_open) = (self.count + 1, !bytes.ends_with(b"\n"));
            if !self.line_is_open {
                writeln!(self.out)?;
            }
        }
        if ends && std::mem::take(&mut self.line_is_open) {
            writeln!(self.out)?;
        }
        Ok(())
    }
}
