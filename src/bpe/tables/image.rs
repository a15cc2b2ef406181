//! An image is a set of tables as one run of bytes. The build script writes it, and the library
//! reads it in place.
//!
//! An array is stored as its length in bytes, followed by its items. Both parts are padded to a
//! whole number of cache lines, so every array is aligned.

use std::borrow::Cow;

use bytemuck::Pod;

use crate::definition::tokens::Tokens;

#[cfg(target_endian = "big")]
compile_error!("corebpe's tables are little-endian; big-endian targets are not supported");

const LINE: usize = 64;

/// Puts embedded bytes on a cache-line boundary, so that they can be cast to any table.
#[repr(C, align(64))]
pub(crate) struct Aligned<Bytes: ?Sized>(pub Bytes);

#[derive(Default)]
pub(crate) struct Writer(pub Vec<u8>);

impl Writer {
    pub fn number(&mut self, number: u64) {
        self.padded(&number.to_le_bytes());
    }

    pub fn array<T: Pod>(&mut self, items: &[T]) {
        self.number(size_of_val(items) as u64);
        self.padded(bytemuck::cast_slice(items));
    }

    #[allow(dead_code, reason = "only the build script writes")]
    pub fn tokens(&mut self, tokens: &Tokens) {
        self.array(&tokens.offsets);
        self.array(&tokens.bytes);
    }

    fn padded(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
        self.0.resize(self.0.len().next_multiple_of(LINE), 0);
    }
}

/// Reads an image without validating it. The image comes from [`Writer`] in the same build.
pub(crate) struct Reader(&'static [u8]);

impl Reader {
    pub fn new(image: &'static Aligned<[u8]>) -> Self {
        Self(&image.0)
    }

    pub fn number(&mut self) -> u64 {
        bytemuck::pod_read_unaligned(self.padded(size_of::<u64>()))
    }

    pub fn array<T: Pod>(&mut self) -> Cow<'static, [T]> {
        let len = self.number() as usize;
        Cow::Borrowed(bytemuck::cast_slice(self.padded(len)))
    }

    pub fn tokens(&mut self) -> Tokens {
        Tokens { offsets: self.array(), bytes: self.array() }
    }

    fn padded(&mut self, len: usize) -> &'static [u8] {
        let (part, rest) = self.0.split_at(len.next_multiple_of(LINE));
        self.0 = rest;
        &part[..len]
    }
}
