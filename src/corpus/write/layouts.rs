//! The parts that differ between shard formats: extensions, headers and indexes. `docs/formats.md`
//! describes each format.

use std::io::{self, Read, Write};

use super::summed_file::SummedFile;
use crate::corpus::choices::{Dtype, Format};
use crate::corpus::options::Options;

const MEGATRON_MAGIC: &[u8; 9] = b"MMIDIDX\0\0";

/// The codes for the id type in a Megatron index.
const MEGATRON_UINT16: u8 = 8;
const MEGATRON_INT32: u8 = 4;

/// The magic number and the version that llm.c expects in the header, for each width of id.
const LLMC_UINT16: [u32; 2] = [20240520, 1];
const LLMC_UINT32: [u32; 2] = [20240801, 7];

const NPY_HEADER: usize = 128;
const LLMC_HEADER: usize = 1024;

/// The size of a Megatron index's header: the magic number, the version, the id type, and two
/// counts.
pub(crate) const MEGATRON_HEADER: usize = 9 + 8 + 1 + 8 + 8;

pub(super) struct ShardLayout {
    pub format: Format,
    pub dtype: Dtype,
    /// The names of the columns of numbers.
    pub lists: &'static [&'static str],
    pub packed_length: Option<usize>,
    #[cfg(feature = "parquet")]
    pub columns: crate::corpus::columns::Columns,
}

impl ShardLayout {
    pub fn new(format: Format, dtype: Dtype, options: &Options) -> Self {
        Self {
            format,
            dtype,
            lists: options.lists(),
            packed_length: options.packed_length(),
            #[cfg(feature = "parquet")]
            columns: Default::default(),
        }
    }

    /// The names and types of the kept columns.
    pub fn describe_columns(&self) -> String {
        #[cfg(feature = "parquet")]
        return self.columns.to_string();
        #[cfg(not(feature = "parquet"))]
        String::new()
    }
}

impl Format {
    /// Whether a shard is one flat array of ids, with the document boundaries in a separate file.
    pub(crate) fn is_flat(self) -> bool {
        !matches!(self, Self::Parquet | Self::Jsonl)
    }

    pub(crate) fn header_len(self) -> usize {
        match self {
            Self::Npy => NPY_HEADER,
            Self::Llmc => LLMC_HEADER,
            _ => 0,
        }
    }

    pub(super) fn ending(self) -> &'static str {
        match self {
            Self::Bin | Self::Llmc | Self::Megatron => "bin",
            Self::Npy => "npy",
            Self::Parquet => "parquet",
            Self::Jsonl => "jsonl",
        }
    }
}

impl Dtype {
    pub(crate) fn bytes(self) -> u64 {
        if self == Self::Uint16 { 2 } else { 4 }
    }
}

pub(super) fn npy_header(dtype: Dtype, tokens: u64) -> Vec<u8> {
    let code = match dtype {
        Dtype::Uint16 => "u2",
        Dtype::Uint32 => "u4",
        Dtype::Int32 => "i4",
    };
    let fields = format!("{{'descr': '<{code}', 'fortran_order': False, 'shape': ({tokens},), }}");
    // The first 10 bytes hold the magic number, the version (1.0), and the length of the rest. The
    // rest is padded with spaces, and ends with a newline.
    let len = NPY_HEADER - 10;
    let rest = format!("{fields:<0$}\n", len - 1);
    [&b"\x93NUMPY\x01\x00"[..], &(len as u16).to_le_bytes(), rest.as_bytes()].concat()
}

pub(super) fn llmc_header(dtype: Dtype, tokens: u64) -> Vec<u8> {
    let [magic, version] = if dtype == Dtype::Uint16 { LLMC_UINT16 } else { LLMC_UINT32 };
    [magic, version, tokens as u32].map(u32::to_le_bytes).concat()
}

/// Writes Megatron's `.idx` file from the document boundaries in `offsets`. Each document is one
/// sequence.
pub(super) fn write_megatron_index(
    offsets: &mut SummedFile,
    dtype: Dtype,
    documents: u64,
    index: &mut SummedFile,
) -> io::Result<()> {
    let mut for_each_document = |write: &mut dyn FnMut(u64, u64) -> io::Result<()>| {
        let (mut offsets, mut bytes) = (offsets.reread()?, [0; 8]);
        let mut next = || offsets.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes));
        (0..documents).try_fold(next()?, |start, _| {
            let end = next()?;
            write(start, end).map(|()| end)
        })
    };
    let code = if dtype == Dtype::Uint16 { MEGATRON_UINT16 } else { MEGATRON_INT32 };
    let [version, sequences, starts] = [1, documents, documents + 1].map(u64::to_le_bytes);
    let header: [_; MEGATRON_HEADER] =
        [&MEGATRON_MAGIC[..], &version, &[code], &sequences, &starts]
            .concat()
            .try_into()
            .expect("the lengths add up");
    index.write_all(&header)?;
    for_each_document(&mut |start, end| index.write_all(&((end - start) as i32).to_le_bytes()))?;
    for_each_document(&mut |start, _| index.write_all(&(start * dtype.bytes()).to_le_bytes()))?;
    (0..=documents).try_for_each(|document| index.write_all(&document.to_le_bytes()))
}
