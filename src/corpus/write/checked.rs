//! A temporary file that keeps its own checksum, and names the output in its errors.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::atomic_file;
use crate::error::{Error, Result};

const BUFFER: usize = 128 << 10;

/// A finished file, as the manifest lists it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stored {
    /// Its name within the folder.
    pub path: String,
    pub bytes: u64,
    pub sha256: String,
}

impl Stored {
    pub fn is_there(&self, folder: &Path) -> bool {
        fs::metadata(folder.join(&self.path)).is_ok_and(|found| found.len() == self.bytes)
    }

    pub fn is_intact(&self, folder: &Path) -> bool {
        let sum = || File::open(folder.join(&self.path)).and_then(sum_of);
        self.is_there(folder) && sum().is_ok_and(|sum| sum == self.sha256)
    }
}

pub(super) fn hexadecimal(sum: Sha256) -> String {
    sum.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn sum_of(mut file: impl Read) -> io::Result<String> {
    let mut summed = Summed { out: io::sink(), sum: Some(Sha256::new()) };
    io::copy(&mut BufReader::with_capacity(BUFFER, &mut file), &mut summed)?;
    Ok(hexadecimal(summed.sum.unwrap_or_default()))
}

struct Summed<W> {
    out: W,
    /// `None` if the start of the file is still to change.
    sum: Option<Sha256>,
}

impl<W: Write> Write for Summed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = self.out.write(bytes)?;
        self.sum.iter_mut().for_each(|sum| sum.update(&bytes[..len]));
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

pub(super) struct Checked {
    writer: BufWriter<Summed<File>>,
    temporary: NamedTempFile,
    destination: PathBuf,
}

impl Checked {
    /// Starts a file in `scratch`, with room for a header of `header_len` bytes.
    pub fn create(scratch: &Path, destination: PathBuf, header_len: usize) -> io::Result<Self> {
        let temporary =
            atomic_file::create(&scratch.join(destination.file_name().unwrap_or_default()))?;
        let sum = (header_len == 0).then(Sha256::new);
        let out = temporary.as_file().try_clone()?;
        let mut writer = BufWriter::with_capacity(BUFFER, Summed { out, sum });
        writer.write_all(&vec![0; header_len])?;
        Ok(Self { writer, temporary, destination })
    }

    pub fn file(&self) -> &File {
        self.temporary.as_file()
    }

    pub fn write_header(&mut self, header: &[u8]) -> io::Result<()> {
        self.flush()?;
        self.file().seek(SeekFrom::Start(0))?;
        self.file().write_all(header)
    }

    /// Reads it from the start. Nothing more may be written afterwards.
    pub fn reread(&mut self) -> io::Result<BufReader<&File>> {
        self.flush()?;
        self.file().rewind()?;
        Ok(BufReader::with_capacity(BUFFER, self.file()))
    }

    /// Puts it on the disk, and then in its place.
    pub fn commit(mut self) -> io::Result<Stored> {
        self.flush()?;
        let sha256 = match self.writer.get_mut().sum.take() {
            Some(sum) => hexadecimal(sum),
            None => sum_of(self.reread()?)?,
        };
        let bytes = self.file().metadata()?.len();
        drop(self.writer);
        atomic_file::commit(self.temporary, &self.destination)?;
        let path = self.destination.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Stored { path, bytes, sha256 })
    }
}

impl Write for Checked {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.writer.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// Names the place and the remedy for a failure to write into `folder`.
pub(super) fn writing<T>(folder: &Path, result: io::Result<T>) -> Result<T> {
    result.map_err(|cause| {
        let message =
            format!("cannot write here: {cause}; once that is mended, go on with --resume");
        Error::Io(io::Error::new(cause.kind(), message)).in_file(folder)
    })
}
