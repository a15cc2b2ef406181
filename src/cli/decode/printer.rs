//! Writes decoded documents. A file or a pipe gets the exact bytes, unless the output is JSON. On a
//! terminal, control characters are escaped.

use std::io::{self, IsTerminal, Write};

use super::part_decoder::PartDecoder;
use crate::Result;
use crate::cli::standard_output::Out;
use crate::cli::{json, terminal};

/// What goes around each document.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Frame<'a> {
    Nothing,
    Separator(&'a str),
    JsonLine,
}

pub(super) struct Printer<'a> {
    decoder: PartDecoder<'a>,
    frame: Frame<'a>,
    out: &'a mut Out,
    is_terminal: bool,
    /// Whether a document is partly printed.
    is_open: bool,
}

impl<'a> Printer<'a> {
    pub fn new(decoder: PartDecoder<'a>, frame: Frame<'a>, out: &'a mut Out) -> Self {
        Self { decoder, frame, out, is_terminal: io::stdout().is_terminal(), is_open: false }
    }

    /// Prints a document, or the next part of one.
    pub fn print(&mut self, ids: &[u32], ends: bool) -> Result<()> {
        let ready = &self.decoder.next(ids, ends)?;
        let was_open = std::mem::replace(&mut self.is_open, !ends);
        let (before, after) = match self.frame {
            // A document may arrive in parts, so it cannot be handed to serde as one value.
            Frame::JsonLine => (r#"{"text":""#, "\"}\n"),
            Frame::Separator(separator) => ("", separator),
            Frame::Nothing => {
                ("", if self.is_terminal && !ready.ends_with(b"\n") { "\n" } else { "" })
            }
        };
        self.out.write_all(if was_open { b"" } else { before.as_bytes() })?;
        if self.frame == Frame::JsonLine {
            let mut quoted = Vec::new();
            json::write(&mut quoted, &String::from_utf8_lossy(ready))?;
            self.out.write_all(&quoted[1..quoted.len() - 1])?;
        } else if self.is_terminal {
            self.out.write_all(terminal::escaped_bytes(ready, &['\n', '\t']).as_bytes())?;
        } else {
            self.out.write_all(ready)?;
        }
        Ok(self.out.write_all(if ends { after.as_bytes() } else { b"" })?)
    }

    pub fn flush(&mut self) -> Result<()> {
        Ok(self.out.flush()?)
    }
}
