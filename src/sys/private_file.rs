//! Files that only this user can change, and that are shared between processes by mapping them.
//!
//! Such a file is only ever replaced or removed, never rewritten. A process that has mapped the old
//! file keeps seeing the old contents.

#![allow(unsafe_code)]

use std::fs::{DirBuilder, File};
use std::io::{self, Read, Write};
use std::path::Path;

use memmap2::MmapOptions;

use super::array::Array;
use super::{atomic_file, limits};

/// Creates or replaces the file at `path` atomically, with any missing folders. Only this user can
/// open what is created. It is not synced, so after a crash a reader must check it.
pub(crate) fn write(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let (folder, mut builder) = (path.parent().unwrap_or(path), DirBuilder::new());
    if limits::file_bytes() < parts.iter().map(|part| part.len() as u64).sum() {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    let prefix = format!("{}.", path.file_name().unwrap_or_default().display());
    let mut file =
        tempfile::Builder::new().prefix(&prefix).suffix(atomic_file::SUFFIX).tempfile_in(folder)?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

/// Opens a regular file, and fails if another user owns it or may write to it.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    // Without this flag, opening a named pipe would wait for a writer.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(
        &mut options,
        rustix::fs::OFlags::NONBLOCK.bits() as i32,
    );
    let file = options.read(true).open(path)?;
    let about = file.metadata()?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        if about.uid() != rustix::process::geteuid().as_raw() || about.mode() & 0o022 != 0 {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
    }
    if about.is_file() { Ok(file) } else { Err(io::ErrorKind::InvalidData.into()) }
}

/// The first `len` bytes of a file from [`open`], which must have that many. They start at a page
/// boundary.
pub(crate) fn map(mut file: &File, len: usize) -> io::Result<Array<u8>> {
    if is_on_a_network(file) {
        let mut copy = MmapOptions::new().len(len).map_anon()?;
        file.read_exact(&mut copy)?;
        return Ok(Array::new(copy));
    }
    // SAFETY: the file must not change while it is mapped. No other user can write to it, and this
    // module never writes to a file that has its final name. The manual tells users not to, as for a
    // shared library.
    unsafe { MmapOptions::new().len(len).populate().map(file) }.map(Array::new)
}

/// Whether another machine could remove `file`. That would crash a process that has mapped it.
#[cfg(target_os = "linux")]
fn is_on_a_network(file: &File) -> bool {
    /// The `statfs` numbers of NFS, SMB (three), FUSE, Ceph, Lustre, GPFS, BeeGFS, WekaFS, 9P, AFS,
    /// PanFS and GFS2.
    const KINDS: [u32; 14] = [
        0x6969, 0x517b, 0xff534d42, 0xfe534d42, 0x65735546, 0xc36400, 0x0bd00bd0, 0x47504653,
        0x19830326, 0x18031977, 0x01021997, 0x5346414f, 0xaad7aaea, 0x01161970,
    ];
    rustix::fs::fstatfs(file).map_or(true, |system| KINDS.contains(&(system.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
fn is_on_a_network(_: &File) -> bool {
    false
}
