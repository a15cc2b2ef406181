//! `corebpe show`

use std::io::{self, Write};
use std::path::PathBuf;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use clap::Args;

use super::arguments::{PartFlags, TokenizerFlags, amount, new_job, or_stdin};
use super::chat::ChatFlags;
use super::encoding::load;
use super::report::Report;
use super::standard_output::Out;
use super::{show_chat, terminal};
use crate::corpus::{InputFormat, Options};
use crate::{CoreBPE, Result};

const EXAMPLES: &str = "\
Examples:
  corebpe show -t 'Grüße, 世界!'
  head -3 main.rs | corebpe show -e cl100k_base
  corebpe show --chat chats.jsonl -e path/to/model";

const COLOURS: [AnsiColor; 2] = [AnsiColor::Cyan, AnsiColor::Yellow];

/// Show each token of a text with its id, in alternating colours unless NO_COLOR is set
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Show {
    /// Text files, or with --chat files of conversations; - or no input reads standard input
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Show this text instead of reading a file
    #[arg(short, long, conflicts_with_all = ["inputs", "chat"], allow_hyphen_values = true)]
    text: Option<String>,
    #[command(flatten)]
    tokenizer: TokenizerFlags,
    #[command(flatten)]
    chat: ChatFlags,
    #[command(flatten)]
    part: PartFlags,
    /// The field that holds the conversation [default: messages]
    #[arg(long, value_name = "NAME", requires = "chat")]
    field: Option<String>,
    /// How many conversations to show [default: 5]
    #[arg(short = 'n', long, value_name = "N", value_parser = amount, requires = "chat")]
    limit: Option<u64>,
}

impl Show {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let bpe = load(&self.tokenizer.encoding)?;
        let has_colour = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        let (PartFlags { split, config }, chat) = (self.part, self.chat.options()?);
        let allow_special = self.tokenizer.allow_special;
        let mut options = Options { allow_special, split, config, chat, ..Options::default() };
        if options.chat.is_some() {
            options.field = self.field;
            let job = new_job(&bpe, &or_stdin(&self.inputs), options)?;
            let job = job.observe(Report::new(true).observer());
            return show_chat::show(&job, self.limit.unwrap_or(5), has_colour, out);
        }
        let mut painter = Painter { bpe: &bpe, out, has_colour, count: 0, line_is_open: false };
        if let Some(text) = self.text {
            return painter.paint(&bpe.encode(&text, &self.tokenizer.policy())?, true);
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
