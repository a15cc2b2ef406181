//! Standard output, buffered.

use std::io::{self, BufWriter, Write};

const BUFFER: usize = 64 << 10;

pub(super) type Out = BufWriter<StandardOutput>;

/// Standard output, which records whether its reader has closed the pipe. The error alone does not
/// show that, because a network file system can also report a broken pipe.
#[derive(Default)]
pub(super) struct StandardOutput {
    pub is_closed: bool,
}

impl StandardOutput {
    fn note<T>(&mut self, result: io::Result<T>) -> io::Result<T> {
        result.inspect_err(|cause| self.is_closed |= cause.kind() == io::ErrorKind::BrokenPipe)
    }
}

impl Write for StandardOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.note(io::stdout().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.note(io::stdout().flush())
    }
}

pub(super) fn open() -> Out {
    BufWriter::with_capacity(BUFFER, StandardOutput::default())
}
