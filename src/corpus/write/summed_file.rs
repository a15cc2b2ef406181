//! An output file that computes its own SHA-256. It is written under a temporary name, and gets its
//! final name only when it is complete and on disk.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::error::{Error, Result};
use crate::sys::atomic_file;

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
    /// Whether `folder` has a file with this name and size.
    pub fn is_there(&self, folder: &Path) -> Result<bool> {
        let path = folder.join(&self.path);
        match fs::metadata(&path) {
            Ok(found) => Ok(found.is_file() && found.len() == self.bytes),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(cause) => Err(Error::Io(cause).in_file(&path)),
        }
    }

    /// Whether `folder` has a file with this name, size and checksum.
    pub fn is_intact(&self, folder: &Path) -> Result<bool> {
        let path = folder.join(&self.path);
        let sum =
            || File::open(&path).and_then(sum_of).map_err(|cause| Error::Io(cause).in_file(&path));
        Ok(self.is_there(folder)? && sum()? == self.sha256)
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
    /// The running checksum. It is `None` if a header will be filled in later. In that case the
    /// finished file is read again to compute the checksum.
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

pub(super) struct SummedFile {
    writer: BufWriter<Summed<File>>,
    temporary: NamedTempFile,
    destination: PathBuf,
}

impl SummedFile {
    /// Creates a temporary file in `scratch`, and reserves `header_len` bytes for a header.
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

    /// Returns a reader at the start of the file. Nothing more may be written afterwards.
    pub fn reread(&mut self) -> io::Result<BufReader<&File>> {
        self.flush()?;
        self.file().rewind()?;
        Ok(BufReader::with_capacity(BUFFER, self.file()))
    }

    /// Flushes and fsyncs the file, and then renames it to its destination.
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

impl Write for SummedFile {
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
