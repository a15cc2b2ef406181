//! Writes decoded documents. A file or a pipe gets the exact bytes, unless the output is JSON. On a
//! terminal, control characters are escaped.

use std::io::{self, IsTerminal, Write};

use crate::cli::standard_output::Out;
use crate::cli::{json, terminal};
use crate::internal::{decode_part, incomplete_tail};
use crate::{Decoder, Error, Result};

/// What goes around each document.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Frame<'a> {
    Nothing,
    Separator(&'a str),
    JsonLine,
}

pub(super) struct Printer<'a> {
    decoder: Decoder<'a>,
    frame: Frame<'a>,
    out: &'a mut Out,
    is_terminal: bool,
    /// If a document is partly printed, the number of its ids so far.
    position: Option<usize>,
    is_at_start: bool,
    /// Bytes that are decoded but not yet written, such as a character that is split between two
    /// parts.
    bytes: Vec<u8>,
}

impl<'a> Printer<'a> {
    pub fn new(decoder: Decoder<'a>, frame: Frame<'a>, out: &'a mut Out) -> Self {
        let is_terminal = io::stdout().is_terminal();
        Self {
            decoder,
            frame,
            out,
            is_terminal,
            position: None,
            is_at_start: true,
            bytes: Vec::new(),
        }
    }

    /// Prints a document, or the next part of one.
    pub fn print(&mut self, ids: &[u32], ends: bool) -> Result<()> {
        let earlier = self.position.take();
        self.is_at_start |= earlier.is_none();
        let decoded = decode_part(self.decoder, ids, &mut self.is_at_start);
        self.bytes.extend(decoded.map_err(|error| match error {
            Error::UnknownId { id, position } => {
                Error::UnknownId { id, position: earlier.unwrap_or(0) + position }
            }
            other => other,
        })?);
        self.position = (!ends).then(|| earlier.unwrap_or(0) + ids.len());
        let len = self.bytes.len() - if ends { 0 } else { incomplete_tail(&self.bytes) };
        let ready = self.bytes.drain(..len);
        let ready = ready.as_slice();

        let (before, after) = match self.frame {
            // A document may arrive in parts, so it cannot be handed to serde as one value.
            Frame::JsonLine => (r#"{"text":""#, "\"}\n"),
            Frame::Separator(separator) => ("", separator),
            Frame::Nothing => {
                ("", if self.is_terminal && !ready.ends_with(b"\n") { "\n" } else { "" })
            }
        };
        self.out.write_all(if earlier.is_none() { before.as_bytes() } else { b"" })?;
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
