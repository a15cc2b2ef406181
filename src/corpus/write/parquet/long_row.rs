//! Encodes the ids of one very long document, as a column chunk for a row group with only that row.
//!
//! The Parquet library keeps each row within one page, and uses about 50 bytes of memory for each
//! id while it does so. The format lets a row span several version 1 data pages. So this module
//! writes such pages itself, one at a time.

use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

const PAGE_IDS: usize = 256 << 10;

/// Repetition levels: whether an id is the first of its row.
const STARTS_ROW: u8 = 0;
const CONTINUES_ROW: u8 = 1;

/// Returns the encoded column chunk and its metadata.
pub(super) fn encode(ids: &[i32], column: ColumnDescPtr) -> Result<(Bytes, ColumnCloseResult)> {
    let mut out = TrackedWrite::new(Vec::new());
    let (mut pages, mut unpacked_bytes) = (SerializedPageWriter::new(&mut out), 0);
    for (number, ids) in ids.chunks(PAGE_IDS).enumerate() {
        let starts = usize::from(number == 0);
        let repetition = levels(&[(STARTS_ROW, starts), (CONTINUES_ROW, ids.len() - starts)]);
        let definition = levels(&[(column.max_def_level() as u8, ids.len())]);
        let unpacked = [&repetition, &definition, bytemuck::cast_slice(ids)].concat();
        let page = Page::DataPage {
            buf: snap::raw::Encoder::new().compress_vec(&unpacked)?.into(),
            num_values: ids.len() as u32,
            encoding: Encoding::PLAIN,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let written = pages.write_page(CompressedPage::new(page, unpacked.len()))?;
        unpacked_bytes += written.uncompressed_size;
    }
    let bytes = Bytes::from(out.into_inner()?);
    let metadata = ColumnChunkMetaData::builder(column)
        .set_compression(Compression::SNAPPY)
        .set_encodings(vec![Encoding::PLAIN, Encoding::RLE])
        .set_num_values(ids.len() as i64)
        .set_data_page_offset(0)
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size(unpacked_bytes as i64)
        .build()?;
    let description = ColumnCloseResult {
        bytes_written: bytes.len() as u64,
        rows_written: 1,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    Ok((bytes, description))
}

/// Encodes runs of `(level, count)` in Parquet's run-length encoding. The result starts with a
/// 4-byte length.
fn levels(runs: &[(u8, usize)]) -> Vec<u8> {
    let mut encoded = Vec::new();
    for &(level, count) in runs.iter().filter(|(_, count)| *count > 0) {
        // A run starts with twice its count, in LEB128.
        let mut header = 2 * count;
        while header >= 0x80 {
            encoded.push(header as u8 | 0x80);
            header >>= 7;
        }
        encoded.extend([header as u8, level]);
    }
    [&(encoded.len() as u32).to_le_bytes()[..], &encoded].concat()
}
