//! Reads a gzip file that has any number of members. Each member may be followed by zeros, which
//! tapes and some archivers add as padding. `gzip` and Python accept that padding, but flate2's
//! `MultiGzDecoder` does not.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;

use super::stream::Stream;

pub(super) struct Members(GzDecoder<BufReader<Stream>>);

impl Members {
    pub fn new(packed: BufReader<Stream>) -> Self {
        Self(GzDecoder::new(packed))
    }

    /// Skips any padding and starts the next member. Returns `false` if there is none.
    fn advance(&mut self) -> io::Result<bool> {
        let packed = self.0.get_mut();
        while packed.fill_buf()?.first() == Some(&0) {
            packed.consume(packed.buffer().iter().take_while(|&&byte| byte == 0).count());
        }
        if packed.buffer().is_empty() {
            return Ok(false);
        }
        let packed = std::mem::replace(packed, BufReader::with_capacity(0, Box::new(io::empty())));
        self.0.reset(packed);
        Ok(true)
    }
}

impl Read for Members {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let len = self.0.read(buffer)?;
            if len > 0 || buffer.is_empty() || !self.advance()? {
                return Ok(len);
            }
        }
    }
}
