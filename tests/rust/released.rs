//! Every item of the released API, used with its released types. It only needs to compile.

#![allow(dead_code)]

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::Range;
use std::path::{Path, PathBuf};

use corebpe::corpus::{
    Document, Dtype, Event, Existing, Format, InputFormat, Job, Marker, OnError, Options, Output,
    Skip, Summary,
};
use corebpe::{
    Batch, Chunk, CoreBPE, DecodeStream, EncodedBatch, Error, Fingerprint, PaddedBatch, Result,
    Side, SpecialPolicy, Text,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

fn making(path: &Path) -> Result<()> {
    let _: [CoreBPE; 7] = [
        CoreBPE::from_name("")?,
        CoreBPE::new([(b"a", 0)], [("", 1)], "")?,
        CoreBPE::from_rank_file(path)?,
        CoreBPE::from_rank_file_with(path, [("", 1)], "")?,
        CoreBPE::from_file(path)?,
        CoreBPE::from_tokenizer_json("")?,
        CoreBPE::from_bytes(b"")?.with_threads(1usize).with_cache_bytes(1usize),
    ];
    let _: Vec<&'static str> = CoreBPE::names().collect();
    let _: Vec<(Vec<u8>, u32)> = corebpe::parse_rank_file(b"")?;
    let _: fn() = corebpe::stop_threads;
    let _: [SpecialPolicy; 3] = [
        SpecialPolicy::ALLOW.refuse(""),
        SpecialPolicy::REFUSE.treat_as_text(""),
        SpecialPolicy::AS_TEXT.allow(""),
    ];
    Ok(())
}

fn asking(bpe: &CoreBPE) -> Result<()> {
    let _: [Option<u32>; 5] =
        [bpe.token_id(""), bpe.special_token_id(""), bpe.bos_id(), bpe.eos_id(), bpe.pad_id()];
    let _: (Option<&[u8]>, Option<&str>, u32) =
        (bpe.token_bytes(0), bpe.pattern(), bpe.max_token_id());
    let _: (Vec<_>, Vec<(&str, u32)>) =
        (bpe.tokens().collect::<Vec<(&[u8], u32)>>(), bpe.special_tokens().collect());
    let _: [bool; 2] = [bpe.is_special(0), bpe.is_vectorized()];
    let _: (&[u32], &[u32]) = bpe.template();
    let _: (Vec<u8>, Fingerprint) = (bpe.to_bytes(), bpe.fingerprint());
    bpe.save("")
}

fn encoding(bpe: &CoreBPE, policy: &SpecialPolicy, texts: std::sync::Arc<[String]>) -> Result<()> {
    let _: [Vec<u32>; 4] = [
        bpe.encode_ordinary("")?,
        bpe.encode("", policy)?,
        bpe.encode_piece(b"")?,
        bpe.encode_bytes(b"")?,
    ];
    let _: (usize, Option<usize>) = (bpe.count("")?, bpe.count_up_to("", 1)?);
    let _: [EncodedBatch; 2] =
        [bpe.encode_ordinary_batch(&texts)?, bpe.encode_batch(&texts, policy)?];
    let _: Vec<usize> = bpe.count_batch(&texts)?;
    let _: (Vec<u32>, Vec<Vec<u32>>) = bpe.encode_with_unstable("", policy)?;
    let _: (Vec<u32>, Vec<Range<usize>>) = bpe.encode_with_offsets("", policy)?;
    let _: &str = bpe.truncate("", 1, Side::Left, policy)?;
    let Chunk { text, start, tokens, .. } = bpe.chunks("", 2, 1, policy)?[0];
    let _: (&str, usize, usize) = (text, start, tokens);
    bpe.encode_into("", policy, &mut Vec::new())
}

fn batches(bpe: &CoreBPE, policy: &SpecialPolicy) -> Result<()> {
    let texts = [Text::Utf8(""), Text::Latin1(b""), Text::Utf16(&[]), Text::Utf32(&[]), "".into()];
    let _: (bool, usize, &str) =
        (texts[0].is_empty(), texts[0].len(), texts[0].to_utf8(&mut Vec::new()));
    let call: Batch<'_> = bpe.batch().special(policy).prefix(&[0]).suffix(&[0]);
    let call = call.max_tokens(1).threads(1).interrupt(&|| false);
    let _: (Vec<u32>, usize) = (call.encode_one(texts[0])?, call.count_one(texts[0])?);
    let (rows, _): (EncodedBatch, Vec<usize>) = (call.encode(&texts)?, call.count(&texts)?);
    let _: (usize, bool, &[usize]) = (rows.len(), rows.is_empty(), rows.offsets());
    let _: [&[u32]; 3] = [rows.ids(), &rows[0], rows.iter().next_back().unwrap_or_default()];
    let PaddedBatch { ids, mask, width, .. } = rows.pad(0, -1, Side::Right)?;
    let _: (Vec<i64>, Vec<i64>, usize) = (ids, mask, width);
    let _: (Vec<u32>, Vec<usize>) = rows.into_parts();
    Ok(())
}

fn decoding(bpe: &CoreBPE, rows: std::sync::Arc<[Vec<u32>]>) -> Result<()> {
    let _: (String, Vec<u8>) = (bpe.decode(&[0])?, bpe.decode_bytes(&[0])?);
    let _: (Vec<String>, Vec<Vec<u8>>) = (bpe.decode_batch(&rows)?, bpe.decode_bytes_batch(&rows)?);
    let mut stream: DecodeStream = bpe.decode_stream().skip_special(true);
    let _: [String; 2] = [stream.step(0)?, stream.flush()];
    Ok(())
}

fn errors(text: fn() -> String) {
    let cause = || Box::new(Error::Interrupted);
    let all = [
        Error::UnknownEncoding { name: text(), advice: text() },
        Error::InvalidVocabulary(text()),
        Error::Unsupported(text()),
        Error::Pattern(text()),
        Error::InvalidArgument(text()),
        Error::RefusedSpecial { token: text() },
        Error::MissingByte(0u8),
        Error::UnknownId { id: 0u32, position: 0usize },
        Error::InvalidUtf8 { position: 0usize },
        Error::BadRecord(text()),
        Error::Conflict(text()),
        Error::Io(std::io::Error::other("")),
        Error::InItem { index: 0usize, cause: cause() },
        Error::InFile { path: PathBuf::new(), cause: cause() },
        std::io::Error::other("").into(),
    ];
    let _: &Error = all[0].root_cause();
}

fn options(mut options: Options, mut output: Output) {
    let formats = [InputFormat::Text, InputFormat::Json, InputFormat::Parquet];
    (options.input_format, options.on_error) =
        (Some(formats[0]), [OnError::Stop, OnError::Skip][0]);
    (options.lines, options.allow_special, options.max_record_bytes) = (true, true, 0usize);
    (options.separator, options.field) = (Some(String::new()), Some(String::new()));
    (options.bos, options.eos) = (Some(Marker::Own), Some(Marker::Token(String::new())));
    options.keep = vec![String::new()];

    use Format::{Bin, Jsonl, Llmc, Megatron, Npy, Parquet};
    output.format = [Bin, Npy, Llmc, Megatron, Parquet, Jsonl][0];
    output.dtype = Some([Dtype::Uint16, Dtype::Uint32, Dtype::Int32][0]);
    output.existing = [Existing::Refuse, Existing::Resume, Existing::Overwrite][0];
    (output.folder, output.encoding) = (PathBuf::new(), Some(String::new()));
    (output.shard_tokens, output.rank, output.world_size) = (0u64, 0usize, 0usize);
    let _ = (options, output);
}

fn jobs(bpe: &CoreBPE) -> Result<()> {
    let job = Job::new(bpe, &[""], Options::default())?.observe(|event| match event {
        Event::Started(Some(1u64)) | Event::Advanced(1u64) => {}
        Event::Skipped(Skip { path, line, cause, .. }) => {
            let _: (&PathBuf, &u64, &String) = (path, line, cause);
        }
        Event::LooksLikeJson(path) => drop(path.to_path_buf()),
        _ => {}
    });
    let _: usize =
        job.paths().map(Path::to_path_buf).len() + job.prepare_shards(&Output::new(""))?;
    let _: Summary = job.for_each(|Document { input, ids, ends, is_last_ready, .. }| {
        let _: (usize, &[u32], [bool; 2]) = (input, ids, [ends, is_last_ready]);
        Ok(())
    })?;
    let Summary { documents, tokens, bytes, skipped, is_complete, .. } =
        job.write_shards(&Output::default())?;
    let _: ([u64; 4], bool) = ([documents, tokens, bytes, skipped], is_complete);
    Ok(())
}

fn traits() {
    macro_rules! have {
        ($($bound:path),+: $($kind:ty),+) => {{
            fn check<T: $($bound +)+>() {}
            $(check::<$kind>();)+
        }};
    }
    have!(Send, Sync, Unpin: CoreBPE, DecodeStream, EncodedBatch, Error, Job, Options, Output, Text);
    have!(Clone, Debug, Eq: CoreBPE, EncodedBatch, PaddedBatch, SpecialPolicy, Options, Marker, Skip);
    have!(Copy, Debug, Eq: Chunk, Side, Fingerprint, Summary, Format, Dtype, InputFormat, OnError, Existing);
    have!(Copy, Debug: Text, Event, Document);
    have!(Clone, Debug: DecodeStream, Output);
    have!(Copy: Batch);
    have!(Default: EncodedBatch, Options, Output, Summary);
    have!(Display: Fingerprint, Format, Dtype, Skip);
    have!(Hash: Fingerprint);
    have!(std::error::Error: Error);
    have!(Serialize, DeserializeOwned: CoreBPE, Options, Marker, Format, Dtype, InputFormat, OnError, Existing);
    have!(DeserializeOwned: Output);
}
