//! Every item of the released API, used with its released types. It only needs to compile.

#![allow(dead_code)]

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};

use corebpe::chat::{
    Chat, ChatMapper, Column, Data, IGNORED, Labelled, Layout, NoLabels, Overflow, TrainOn,
    TrainingRows,
};
use corebpe::corpus::{
    ChatOptions, Document, Dtype, Event, Existing, Format, InputFormat, Job, Marker, OnError,
    Options, Output, Shards, Skip, Summary, Warning, Windows,
};
use corebpe::{
    Batch, Boundary, Chunk, Chunker, CoreBPE, DecodeStream, Decoder, EncodedBatch, Error,
    ExportFormat, ExportOptions, Fingerprint, PaddedBatch, Progress, Result, Side, SpecialPolicy,
    Text, Trained, Trainer,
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
    let _: [Option<Vec<u32>>; 2] =
        [bpe.bos_ids(&corebpe::Marker::Own), bpe.eos_ids(&Marker::Id(0u32))];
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

fn chunking(bpe: &CoreBPE, policy: &SpecialPolicy, texts: &[String]) -> Result<()> {
    use Boundary::{Line, Paragraph, Sentence, Word};
    let chunker: Chunker<'_> = bpe.chunker(1usize).overlap(0usize).reserve(0usize).special(policy);
    let _: Vec<Chunk<'_>> = chunker.boundary([Word, Sentence, Line, Paragraph][0]).split("")?;
    let _: Vec<Vec<Chunk<'_>>> = chunker.split_batch(texts)?;
    Ok(())
}

fn batches(bpe: &CoreBPE, policy: &SpecialPolicy) -> Result<()> {
    let texts = [Text::Utf8(""), Text::Latin1(b""), Text::Utf16(&[]), Text::Utf32(&[]), "".into()];
    let _: (bool, usize, &str) =
        (texts[0].is_empty(), texts[0].len(), texts[0].to_utf8(&mut Vec::new()));
    let call: Batch<'_> = bpe.batch().special(policy).prefix(&[0]).suffix(&[0]);
    let call = call.max_tokens(1).threads(1).interrupt(&|| false);
    let _: (Vec<u32>, usize) = (call.encode_one(texts[0])?, call.count_one(texts[0])?);
    let (rows, _): (EncodedBatch, Vec<usize>) = (call.encode(&texts)?, call.count(&texts)?);
    let _: (EncodedBatch, Vec<usize>) = (call.encode_iter("".lines())?, call.count_iter([""])?);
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
    let _: Option<&str> = stream.skip_unknown(true).stop([""])?.after_prompt(&[0])?.stopped();

    let decoder: Decoder<'_> = bpe.decoder().skip_special(true).skip_unknown(true).skip_id(0u32);
    let _: [String; 3] =
        [bpe.decode_lossy(&[0])?, decoder.decode_lossy(&[0])?, decoder.decode(&[0])?];
    let _: (Vec<u8>, Vec<Vec<u8>>) =
        (decoder.decode_bytes(&[0])?, decoder.decode_bytes_batch(&*rows)?);
    let _: [Vec<String>; 2] = [decoder.decode_batch(&*rows)?, decoder.decode_lossy_batch(&*rows)?];
    let _: (String, Vec<usize>) = decoder.decode_with_offsets(&[0])?;
    Ok(())
}

fn training(bpe: &CoreBPE, job: &Job) -> Result<()> {
    let trainer = Trainer::new(1usize, "", &[""])?.min_frequency(1u64).max_token_bytes(1usize);
    let trainer = trainer.special(SpecialPolicy::ALLOW).threads(1usize);
    let _: (&CoreBPE, (), Summary) = (trainer.base(), trainer.feed([""])?, job.feed(&trainer)?);
    let Trained { bpe: trained, warning, .. } = trainer.finish()?;
    let _: (Vec<(u32, Vec<u32>)>, Option<String>) = (trained.old_ids(bpe)?, warning);
    let _: Trained =
        Trainer::extending(bpe, 1usize)?.finish_with(|Progress { learned, wanted, .. }| {
            let _: [usize; 2] = [learned, wanted];
            ControlFlow::Break(())
        })?;
    let _: CoreBPE = bpe.with_tokens(&[""], true)?;
    Ok(())
}

fn exporting(bpe: &CoreBPE, mut options: ExportOptions) -> Result<()> {
    options.format = [ExportFormat::HuggingFace, ExportFormat::Tiktoken][0];
    options.overwrite = true;
    bpe.export("", options)
}

fn chats(bpe: &CoreBPE) -> Result<()> {
    let data: [Data<'_>; 16] = [
        Data::Null,
        Data::Bool(true),
        Data::Integer(0i128),
        Data::Float(0f64),
        Data::Text("".into()),
        Data::List(vec![Data::Null]),
        Data::Object(vec![("".into(), Data::Null)]),
        Data::message("", String::new()),
        Data::object([("", Data::Null)]),
        Data::from_json("")?,
        Data::Null.into_owned(),
        "".into(),
        String::new().into(),
        true.into(),
        vec![Data::Null].into(),
        [Data::Null].into(),
    ];
    let chat: Chat = bpe.chat().chat_template("").variable("", true).tools([Data::Null]);
    let chat =
        chat.add_generation_prompt(true).continue_final_message("").special(SpecialPolicy::ALLOW);
    let _: (String, Vec<u32>) = (chat.render(&data)?, chat.encode(&data)?);
    let Labelled { ids, labels, .. } = chat.label(&data, TrainOn::All)?;
    let _: (Vec<u32>, Vec<i32>, i32) = (ids, labels, IGNORED);

    let mapper = ChatMapper::new(chat).column("").tools_column("").layout(Layout::Messages);
    let mapper = mapper.parse_arguments(true).train_on(TrainOn::All).max_length(1usize).pack(true);
    let rows: TrainingRows = mapper.overflow(Overflow::Cut).no_labels(NoLabels::Drop).map(&data)?;
    let _: (&Vec<usize>, Option<&Column>) = (&rows.kept, rows.column(""));
    let column @ Column { name, values, offsets, .. } = &rows.columns[0];
    let _: (&'static str, &Vec<i32>, &Vec<usize>) = (name, values, offsets);
    let _: (usize, Option<&[i32]>) = (column.rows().len(), column.rows().next());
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
        Error::OutOfMemory,
        Error::Io(std::io::Error::other("")),
        Error::InItem { index: 0usize, cause: cause() },
        Error::InFile { path: PathBuf::new(), cause: cause() },
        std::io::Error::other("").into(),
    ];
    let _: &Error = all[0].root_cause();
}

fn options(mut options: Options, mut output: Output) {
    use InputFormat::{Arrow, Csv, Json, Tsv};
    let formats = [InputFormat::Text, Json, InputFormat::Parquet, Csv, Tsv, Arrow];
    (options.input_format, options.on_error) =
        (Some(formats[0]), [OnError::Stop, OnError::Skip][0]);
    (options.lines, options.allow_special, options.max_record_bytes) = (true, true, 0usize);
    (options.separator, options.field) = (Some(String::new()), Some(String::new()));
    (options.bos, options.eos) = (Some(Marker::Own), Some(Marker::Token(String::new())));
    [options.keep, options.include, options.exclude] = [(); 3].map(|()| vec![String::new()]);
    (options.no_quoting, options.chat) = (true, Some(ChatOptions::default()));

    use Format::{Bin, Jsonl, Llmc, Megatron, Npy, Parquet};
    output.format = [Bin, Npy, Llmc, Megatron, Parquet, Jsonl][0];
    output.dtype = Some([Dtype::Uint16, Dtype::Uint32, Dtype::Int32][0]);
    output.existing = [Existing::Refuse, Existing::Resume, Existing::Overwrite][0];
    (output.folder, output.encoding) = (PathBuf::new(), Some(String::new()));
    (output.shard_tokens, output.rank, output.world_size) = (0u64, 0usize, 0usize);
    output.validation = Some(0f64);
    let _ = (options, output);
}

fn chat_options(mut chat: ChatOptions) -> ChatOptions {
    (chat.chat_template, chat.tools_field) = (Some(String::new()), Some(String::new()));
    chat.variables = std::collections::BTreeMap::from([(String::new(), String::new())]);
    chat.layout =
        Some([Layout::Messages, Layout::Alpaca, Layout::Completion, Layout::Preference][0]);
    chat.train_on = [TrainOn::Assistant, TrainOn::Last, TrainOn::All][0];
    chat.overflow = [Overflow::Cut, Overflow::Drop, Overflow::Error][0];
    chat.no_labels = [NoLabels::Error, NoLabels::Drop][0];
    (chat.parse_arguments, chat.pack, chat.max_length) = (true, true, Some(0usize));
    chat
}

fn jobs(bpe: &CoreBPE) -> Result<()> {
    let job = Job::new(bpe, &[""], Options::default())?.observe(|event| match event {
        Event::Started(Some(1u64)) | Event::Advanced(1u64) => {}
        Event::Skipped(Skip { path, line, cause, .. }) => {
            let _: (&PathBuf, &u64, &String) = (path, line, cause);
        }
        Event::LooksLikeJson(path) => drop(path.to_path_buf()),
        Event::Warned(Warning { path, message, .. }) => {
            let _: (&PathBuf, &String) = (path, message);
        }
        _ => {}
    });
    let _: usize =
        job.paths().map(Path::to_path_buf).len() + job.prepare_shards(&Output::new(""))?;
    let _: Summary =
        job.for_each(|Document { input, ids, labels, ends, is_last_ready, .. }| {
            let _: (usize, &[u32], &[i32], [bool; 2]) = (input, ids, labels, [ends, is_last_ready]);
            Ok(())
        })?;
    let Summary { documents, tokens, bytes, skipped, is_complete, .. } =
        job.write_shards(&Output::default())?;
    let _: ([u64; 4], bool) = ([documents, tokens, bytes, skipped], is_complete);
    Ok(())
}

fn shards() -> Result<()> {
    let shards = Shards::open("")?;
    let _: (&Path, [u64; 2], bool) =
        (shards.path(), [shards.len(), shards.tokens()], shards.is_empty());
    let windows: Windows = shards.windows(1usize)?.overlap(0usize)?.shuffled(0u64).start(0u64);
    let windows = windows.for_rank(0usize, 1usize)?;
    let _: (u64, bool) = (windows.len(), windows.is_empty());
    let _: (Vec<u32>, Vec<i64>) = (shards.get(0u64)?, windows.get(0u64)?);
    let _: Box<dyn Iterator<Item = Result<Vec<u32>>>> = Box::new(windows.iter());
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
    have!(Send, Sync, Unpin: Chat, ChatMapper, Chunker, Data, Decoder, Shards, Trainer, Windows);
    have!(Clone, Debug, Eq: ChatOptions, Column, Labelled, TrainingRows, Warning);
    have!(Clone, Debug, Eq: CoreBPE, EncodedBatch, PaddedBatch, SpecialPolicy, Options, Marker, Skip);
    have!(Copy, Debug, Eq: Chunk, Side, Fingerprint, Summary, Format, Dtype, InputFormat, OnError, Existing);
    have!(Copy, Debug, Eq: Boundary, ExportFormat, Layout, NoLabels, Overflow, TrainOn);
    have!(Copy, Debug: Text, Event, Document, Chunker, Decoder, ExportOptions, Progress);
    have!(Clone, Debug: DecodeStream, Output, Chat, ChatMapper, Shards, Trained, Windows);
    have!(Clone, Debug, Default, PartialEq: Data);
    have!(Ord: Boundary);
    have!(Copy: Batch);
    have!(Default: EncodedBatch, Options, Output, Summary, ChatOptions, Labelled);
    have!(Default: Boundary, ExportFormat, ExportOptions, NoLabels, Overflow, TrainOn);
    have!(Display: Fingerprint, Format, Dtype, Skip, Warning);
    have!(Hash: Fingerprint);
    have!(std::error::Error: Error);
    have!(Serialize, DeserializeOwned: CoreBPE, Options, Marker, Format, Dtype, InputFormat, OnError, Existing);
    have!(Serialize, DeserializeOwned: ChatOptions, Layout, NoLabels, Overflow, TrainOn);
    have!(DeserializeOwned: Output);
}
