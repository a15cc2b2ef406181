//! Decodes one document after another, each of which may arrive in parts. No part ends inside a
//! character, unless it is the document's last.

use crate::decode::stream::incomplete_tail;
use crate::{DecodeStream, Decoder, Error, Result};

pub(super) enum PartDecoder<'a> {
    /// Gives the exact bytes, even if they are not UTF-8.
    Bytes {
        decoder: Decoder<'a>,
        /// How many ids of this document have been decoded.
        position: usize,
        is_at_start: bool,
        /// The start of a character that is split between two parts.
        pending: Vec<u8>,
    },
    /// Gives the text of a stream. Each document gets a copy of `fresh`.
    Text { fresh: Box<DecodeStream>, current: Option<Box<DecodeStream>> },
}

impl<'a> PartDecoder<'a> {
    pub fn bytes(decoder: Decoder<'a>) -> Self {
        Self::Bytes { decoder, position: 0, is_at_start: true, pending: Vec::new() }
    }

    pub fn text(stream: DecodeStream) -> Self {
        Self::Text { fresh: Box::new(stream), current: None }
    }

    /// Decodes the next part of a document, which is the last if it `ends`.
    pub fn next(&mut self, ids: &[u32], ends: bool) -> Result<Vec<u8>> {
        match self {
            Self::Bytes { decoder, position, is_at_start, pending } => {
                pending.extend(decoder.decode_part(ids, is_at_start).map_err(
                    |error| match error {
                        Error::UnknownId { id, position: in_part } => {
                            Error::UnknownId { id, position: *position + in_part }
                        }
                        other => other,
                    },
                )?);
                *position = if ends { 0 } else { *position + ids.len() };
                *is_at_start |= ends;
                let ready = pending.len() - if ends { 0 } else { incomplete_tail(pending) };
                let rest = pending.split_off(ready);
                Ok(std::mem::replace(pending, rest))
            }
            Self::Text { fresh, current } => {
                let stream = current.get_or_insert_with(|| fresh.clone());
                let mut text: String =
                    ids.iter().map(|&id| stream.step(id)).collect::<Result<_>>()?;
                text.extend(current.take_if(|_| ends).map(|mut stream| stream.flush()));
                Ok(text.into_bytes())
            }
        }
    }
}
