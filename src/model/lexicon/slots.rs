//! The bytes of each short token, in a slot of fixed size that its id indexes. Decoding a token then
//! touches one cache line, whose address is known from the id alone and can be prefetched.

use crate::definition::tokens::Tokens;
use crate::model::image::{ImageReader, ImageWriter};
use crate::sys::array::Array;

pub(crate) const SLOT_BYTES: usize = 16;

/// A token's bytes, then zeros, and in the last byte its length. That is 0 if the token is too long
/// for a slot, or if the id has no ordinary token.
pub(crate) type Slot = [u8; SLOT_BYTES];

/// Larger ids get no slot, so that a vocabulary with wide gaps in its ids stays small.
const MAX_SLOTS: u32 = 1 << 20;

#[derive(Clone)]
pub(crate) struct SlotTable(Array<Slot>);

impl SlotTable {
    pub(super) fn compile(tokens: &Tokens) -> Self {
        let mut slots = vec![[0; SLOT_BYTES]; tokens.id_limit().min(MAX_SLOTS) as usize];
        for (id, slot) in (0..).zip(&mut slots) {
            if let Some(token) = tokens.get(id).filter(|token| token.len() < SLOT_BYTES) {
                slot[..token.len()].copy_from_slice(token);
                slot[SLOT_BYTES - 1] = token.len() as u8;
            }
        }
        Self(slots.into())
    }

    #[inline(always)]
    pub fn all(&self) -> &[Slot] {
        &self.0
    }

    pub(super) fn write(&self, image: &mut ImageWriter) {
        image.array(&self.0);
    }

    pub(super) fn read(image: &mut ImageReader) -> Self {
        Self(image.array())
    }
}
