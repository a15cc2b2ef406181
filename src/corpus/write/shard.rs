//! One shard being written, in any of the layouts that `docs/formats.md` describes.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::checked::Checked;
use super::manifest::Shard;
use crate::corpus::read::Kept;
use crate::corpus::{Dtype, Format};

pub(super) const MEGATRON_MAGIC: &[u8; 9] = b"MMIDIDX\0\0";

/// The magic, the version, the type, and two counts.
pub(super) const MEGATRON_HEADER: usize = 9 + 8 + 1 + 8 + 8;

pub(super) struct Layout {
    pub format: Format,
    pub dtype: Dtype,
    #[cfg(feature = "parquet")]
    pub columns: crate::corpus::parquet::Columns,
}

impl Layout {
    pub fn new(format: Format, dtype: Dtype) -> Self {
        Self {
            format,
            dtype,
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
    /// Whether a shard is just ids, end to end.
    pub(super) fn is_flat(self) -> bool {
        !matches!(self, Self::Parquet | Self::Jsonl)
    }

    pub(super) fn header_len(self) -> usize {
        match self {
            Self::Npy => 128,
            Self::Llmc => 1024,
            _ => 0,
        }
    }

    fn ending(self) -> &'static str {
        match self {
            Self::Bin | Self::Llmc | Self::Megatron => "bin",
            Self::Npy => "npy",
            Self::Parquet => "parquet",
            Self::Jsonl => "jsonl",
        }
    }
}

impl Dtype {
    pub(super) fn bytes(self) -> u64 {
        if self == Self::Uint16 { 2 } else { 4 }
    }
}

#[allow(clippy::large_enum_variant, reason = "there is one for a whole shard")]
enum Body {
    /// Ids end to end, and the number of them before each document and after the last.
    Flat {
        ids: Checked,
        offsets: Checked,
    },
    Lines(Checked),
    #[cfg(feature = "parquet")]
    Table(Box<crate::corpus::parquet::Table<Checked>>),
}

pub(super) struct ShardWriter {
    format: Format,
    dtype: Dtype,
    /// Where temporary files go, and the shard's path without an ending.
    scratch: PathBuf,
    stem: PathBuf,
    body: Body,
    /// A second handle on the largest file.
    pub file: File,
    pub documents: u64,
    pub tokens: u64,
    /// How many tokens the document being written has so far, if there is one.
    open_document: Option<u64>,
    converted: Vec<u8>,
}

impl ShardWriter {
    pub fn create(layout: &Layout, scratch: &Path, stem: PathBuf) -> io::Result<Self> {
        let Layout { format, dtype, .. } = *layout;
        let data =
            Checked::create(scratch, stem.with_extension(format.ending()), format.header_len())?;
        let file = data.file().try_clone()?;
        let body = match format {
            Format::Jsonl => Body::Lines(data),
            #[cfg(feature = "parquet")]
            Format::Parquet => {
                Body::Table(Box::new(crate::corpus::parquet::Table::new(data, &layout.columns)?))
            }
            _ => {
                let mut offsets = Checked::create(scratch, stem.with_extension("offsets"), 0)?;
                offsets.write_all(&0u64.to_le_bytes())?;
                Body::Flat { ids: data, offsets }
            }
        };
        let (documents, tokens, open_document, converted) = Default::default();
        let scratch = scratch.to_owned();
        Ok(Self {
            format,
            dtype,
            scratch,
            stem,
            body,
            file,
            documents,
            tokens,
            open_document,
            converted,
        })
    }

    /// Adds a document, or the next part of one.
    pub fn write(&mut self, ids: &[u32], kept: Kept<'_>, ends: bool) -> io::Result<()> {
        let earlier = self.open_document.take();
        let document_tokens = earlier.unwrap_or(0) + ids.len() as u64;
        self.tokens += ids.len() as u64;
        self.documents += u64::from(ends);
        self.open_document = (!ends).then_some(document_tokens);
        let counted = if self.format == Format::Llmc { self.tokens } else { document_tokens };
        if matches!(self.format, Format::Llmc | Format::Megatron) && counted > i32::MAX as u64 {
            return Err(io::Error::other(format!(
                "{} cannot count past 2^31 tokens, so documents or shards must be smaller",
                self.format
            )));
        }

        let converted = &mut self.converted;
        converted.clear();
        match &mut self.body {
            Body::Flat { ids: data, offsets } => {
                if self.dtype == Dtype::Uint16 {
                    converted.extend(ids.iter().flat_map(|&id| (id as u16).to_le_bytes()));
                    data.write_all(converted)?;
                } else {
                    data.write_all(bytemuck::cast_slice(ids))?;
                }
                if ends { offsets.write_all(&self.tokens.to_le_bytes()) } else { Ok(()) }
            }
            Body::Lines(data) => {
                if earlier.is_none() {
                    write!(data, "{{{}\"input_ids\":[", kept.json())?;
                }
                write_decimal(data, ids, b',', earlier.is_some_and(|tokens| tokens > 0))?;
                if ends { data.write_all(b"]}\n") } else { Ok(()) }
            }
            #[cfg(feature = "parquet")]
            Body::Table(table) => table.push(ids, kept),
        }
    }

    /// Puts the shard's files in their places, the one that readers look for last.
    pub fn commit(self) -> io::Result<Shard> {
        let Self { format, dtype, documents, tokens, .. } = self;
        drop(self.file);
        let (data, index) = match self.body {
            Body::Flat { mut ids, mut offsets } => {
                match format {
                    Format::Npy => ids.write_header(&npy_header(dtype, tokens))?,
                    Format::Llmc => ids.write_header(&llmc_header(dtype, tokens))?,
                    Format::Megatron => {
                        let mut index =
                            Checked::create(&self.scratch, self.stem.with_extension("idx"), 0)?;
                        write_megatron_index(&mut offsets, (dtype, documents), &mut index)?;
                        offsets = index;
                    }
                    _ => {}
                }
                (ids, Some(offsets.commit()?))
            }
            Body::Lines(data) => (data, None),
            #[cfg(feature = "parquet")]
            Body::Table(table) => (table.finish()?, None),
        };
        Ok(Shard { file: data.commit()?, documents, tokens, index })
    }
}

/// Writes ids with `separator` between them, and before them too if they continue a list.
pub(crate) fn write_decimal(
    out: &mut impl Write,
    ids: &[u32],
    separator: u8,
    mut continues: bool,
) -> io::Result<()> {
    let mut digits = itoa::Buffer::new();
    for &id in ids {
        if std::mem::replace(&mut continues, true) {
            out.write_all(&[separator])?;
        }
        out.write_all(digits.format(id).as_bytes())?;
    }
    Ok(())
}

fn npy_header(dtype: Dtype, tokens: u64) -> Vec<u8> {
    let code = match dtype {
        Dtype::Uint16 => "u2",
        Dtype::Uint32 => "u4",
        Dtype::Int32 => "i4",
    };
    let fields = format!("{{'descr': '<{code}', 'fortran_order': False, 'shape': ({tokens},), }}");
    // The magic, version 1.0, and the length of the rest, which ends with a newline.
    let len = Format::Npy.header_len() - 10;
    let rest = format!("{fields:<0$}\n", len - 1);
    [&b"\x93NUMPY\x01\x00"[..], &(len as u16).to_le_bytes(), rest.as_bytes()].concat()
}

fn llmc_header(dtype: Dtype, tokens: u64) -> Vec<u8> {
    let [magic, version] = if dtype == Dtype::Uint16 { [20240520, 1] } else { [20240801, 7] };
    [magic, version, tokens as u32].map(u32::to_le_bytes).concat()
}

/// Each document is one sequence.
fn write_megatron_index(
    offsets: &mut Checked,
    (dtype, documents): (Dtype, u64),
    index: &mut Checked,
) -> io::Result<()> {
    let mut for_each_document = |write: &mut dyn FnMut(u64, u64) -> io::Result<()>| {
        let (mut offsets, mut bytes) = (offsets.reread()?, [0; 8]);
        let mut next = || offsets.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes));
        (0..documents).try_fold(next()?, |start, _| {
            let end = next()?;
            write(start, end).map(|()| end)
        })
    };
    let code = if dtype == Dtype::Uint16 { 8 } else { 4 };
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
