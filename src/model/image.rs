//! An image is a set of tables as one run of bytes. The build script and the table cache write
//! images, and the library reads them in place.
//!
//! An array is stored as its length in bytes, followed by its items. Both parts are padded to a
//! whole number of cache lines, so every array is aligned.

use bytemuck::Pod;

use crate::sys::array::Array;

#[cfg(target_endian = "big")]
compile_error!("corebpe's tables are little-endian; big-endian targets are not supported");

const LINE: usize = 64;

/// Puts embedded bytes on a cache-line boundary, so that they can be cast to any table.
#[repr(C, align(64))]
pub(crate) struct OnCacheLine<Bytes: ?Sized>(pub Bytes);

#[derive(Default)]
pub(crate) struct ImageWriter(pub Vec<u8>);

impl ImageWriter {
    pub fn number(&mut self, number: u64) {
        self.padded(&number.to_le_bytes());
    }

    /// Writes a number that says what comes next.
    pub fn tagged(&mut self, tag: u64) -> &mut Self {
        self.number(tag);
        self
    }

    pub fn array<T: Pod>(&mut self, items: &[T]) {
        self.number(size_of_val(items) as u64);
        self.padded(bytemuck::cast_slice(items));
    }

    fn padded(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
        self.0.resize(self.0.len().next_multiple_of(LINE), 0);
    }
}

/// Reads an image without validating it. The image comes from [`ImageWriter`] in the same build.
pub(crate) struct ImageReader {
    image: Array<u8>,
    done: usize,
}

impl ImageReader {
    /// `image` must start on a cache-line boundary.
    pub fn new(image: Array<u8>) -> Self {
        Self { image, done: 0 }
    }

    pub fn number(&mut self) -> u64 {
        self.padded(size_of::<u64>())[0]
    }

    pub fn array<T: Pod>(&mut self) -> Array<T> {
        let len = self.number() as usize;
        self.padded(len)
    }

    fn padded<T: Pod>(&mut self, len: usize) -> Array<T> {
        let start = self.done;
        self.done += len.next_multiple_of(LINE);
        self.image.part(start..start + len)
    }
}
