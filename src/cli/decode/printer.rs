//! Writes decoded documents: byte for byte to a file or pipe, and harmlessly to a terminal.

use std::io::{self, IsTerminal, Write};

use super::Decode;
use crate::CoreBPE;
use crate::cli::{Out, terminal};
use crate::decode_stream::incomplete_tail;
use crate::error::{Error, Result};

pub(super) struct Printer<'a> {
    options: &'a Decode,
    bpe: &'a CoreBPE,
    out: &'a mut Out,
    is_terminal: bool,
    /// How many ids the current document has had, if it has begun.
    position: Option<usize>,
    /// Decoded, but not yet written.
    bytes: Vec<u8>,
}

impl<'a> Printer<'a> {
    pub fn new(options: &'a Decode, bpe: &'a CoreBPE, out: &'a mut Out) -> Self {
        let is_terminal = io::stdout().is_terminal();
        Self { options, bpe, out, is_terminal, position: None, bytes: Vec::new() }
    }

    /// Prints a document, or the next part of one.
    pub fn print(&mut self, ids: &[u32], ends: bool) -> Result<()> {
        let earlier = self.position.take();
        for (position, &id) in (earlier.unwrap_or(0)..).zip(ids) {
            let token = self.bpe.token_bytes(id).ok_or(Error::UnknownId { id, position })?;
            if !(self.options.skip_special && self.bpe.is_special(id)) {
                self.bytes.extend_from_slice(token);
            }
        }
        self.position = (!ends).then(|| earlier.unwrap_or(0) + ids.len());
        let len = self.bytes.len() - if ends { 0 } else { incomplete_tail(&self.bytes) };
        let ready = self.bytes.drain(..len);
        let ready = ready.as_slice();

        let (before, after) = match &self.options.separator {
            _ if self.options.jsonl => (r#"{"text":""#, "\"}\n"),
            Some(separator) => ("", &**separator),
            None => ("", if self.is_terminal && !ready.ends_with(b"\n") { "\n" } else { "" }),
        };
        self.out.write_all(if earlier.is_none() { before.as_bytes() } else { b"" })?;
        if self.options.jsonl {
            let quoted = terminal::json_string(&String::from_utf8_lossy(ready));
            self.out.write_all(&quoted.as_bytes()[1..quoted.len() - 1])?;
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
