//! The corpus job's division of work, and its parsers. The command's tests are in `tests/python`.

use std::fs;

use corebpe::CoreBPE;
use corebpe::corpus::{Output, Shards};

use crate::fuzz::mutations;
use crate::parsers::{self, job, texts};
use crate::{data, random_text};

#[test]
fn wherever_a_file_is_divided_each_line_is_read_once() {
    let mut random = fastrand::Rng::with_seed(3);
    let bpe = CoreBPE::from_name("gpt2").unwrap();
    for round in 0..25 {
        let folder = tempfile::tempdir().unwrap();
        let (inputs, shards) = (folder.path().join("in"), folder.path().join("out"));
        fs::create_dir(&inputs).unwrap();
        let mut lines = Vec::new();
        for file in 0..random.usize(1..5) {
            let words = random.usize(..6).pow(5);
            let text = random_text(&mut random, words).replace('\n', ["\n", "\r\n"][round % 2]);
            fs::write(
                inputs.join(format!("{file}.txt")),
                ["", "\u{feff}"][round % 3 / 2].to_owned() + &text,
            )
            .unwrap();
            lines.extend(text.lines().filter(|line| !line.is_empty()).map(String::from));
        }
        let mut output = Output::new(&shards);
        (output.shard_tokens, output.world_size) = (random.u64(100..3000), random.usize(1..4));
        for rank in 0..output.world_size {
            output.rank = rank;
            job(&inputs, |options| options.lines = true).write_shards(&output).unwrap();
        }
        let manifest: serde_json::Value =
            serde_json::from_slice(&fs::read(shards.join("manifest.json")).unwrap()).unwrap();
        let read = |shard: &serde_json::Value| {
            fs::read(shards.join(shard["path"].as_str().unwrap())).unwrap()
        };
        let found: Vec<u8> = manifest["shards"].as_array().unwrap().iter().flat_map(read).collect();
        let expected = bpe.encode_ordinary_batch(&lines).unwrap();
        assert!(
            expected.ids().iter().flat_map(|&id| (id as u16).to_le_bytes()).eq(found),
            "round {round}"
        );
        assert_eq!(manifest["documents"], lines.len());
    }
}

#[test]
fn records_and_separators_may_straddle_any_read() {
    let mut random = fastrand::Rng::with_seed(4);
    let folder = tempfile::tempdir().unwrap();
    let word = |_| ["\\", "\"", "]", ",", "🦀", "{"][random.usize(..6)].repeat(random.usize(1..4));
    let expected: Vec<String> = (0..150_000).map(word).collect();
    let records: Vec<_> = expected.iter().map(|text| serde_json::json!({"text": text})).collect();
    let array = serde_json::to_string(&records).unwrap();
    let utf16: Vec<u8> =
        format!("\u{feff}{array}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, contents, separator) in [
        ("a.json", array.into_bytes(), None),
        ("b.json", utf16, None),
        ("c.txt", expected.join("\r\n--\r\n").into_bytes(), Some("\n--\n".to_owned())),
    ] {
        let path = folder.path().join(name);
        fs::write(&path, contents).unwrap();
        assert!(
            texts(&job(&path, |options| options.separator = separator)).unwrap() == expected,
            "{name}"
        );
    }
}

#[test]
fn fuzzed_json_is_read_as_a_strict_parser_reads_it_or_refused() {
    let folder = tempfile::tempdir().unwrap();
    let records =
        [r#"{"a": [1, {"text": "]"}], "text": "x\"\\\u00e9"}"#, r#"{"text": "\ud83e\udd80,"}"#];
    for good in [format!("[{}]", records.join(",\n")), records.join("\n")] {
        mutations(good.as_bytes(), 1500, |bytes| parsers::json_framing(folder.path(), bytes));
    }
}

#[test]
fn fuzzed_csv_is_read_or_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.csv");
    let good = "Title;\r\n\"id\";text\r\n1;\"a\"\"\n;b\"\r\n;\r\n2;\u{e9}";
    mutations(good.as_bytes(), 1500, |bytes| {
        fs::write(&path, bytes).unwrap();
        texts(&job(&path, |options| options.field = Some("text".into()))).is_ok()
    });
}

#[test]
fn both_splits_of_a_job_are_mapped_and_cut_into_windows() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut output) = (folder.path().join("a.txt"), Output::new(folder.path().join("out")));
    fs::write(&path, "hello world\n".repeat(5) + &"hello\n".repeat(3)).unwrap();
    // XXH64 puts "hello" at 0.15 of its range, and "hello world" at 0.27.
    output.validation = Some(0.2);
    job(&path, |options| options.lines = true).write_shards(&output).unwrap();

    let validation = Shards::open(output.folder.join("validation")).unwrap();
    assert_eq!((validation.len(), validation.get::<u32>(2).unwrap()), (3, vec![31373]));
    assert!(validation.get::<u32>(3).is_err());
    let windows = Shards::open(&output.folder).unwrap().windows(3).unwrap();
    let second_rank = windows.start(1).for_rank(1, 2).unwrap();
    assert!(second_rank.iter::<i64>().map(Result::unwrap).eq([[31373, 995, 31373]]));
    assert!(second_rank.get::<i64>(1).is_err());
}

#[test]
fn a_fuzzed_manifest_is_replaced_or_left_alone() {
    let (folder, sample) = (tempfile::tempdir().unwrap(), data("v1/shards"));
    let good = fs::read(sample.join("manifest.json")).unwrap();
    mutations(&good, 300, |bytes| parsers::manifest(folder.path(), &sample, bytes));
}

#[test]
fn fuzzed_parquet_is_read_or_refused() {
    let folder = tempfile::tempdir().unwrap();
    let (source, path) = (folder.path().join("a.jsonl"), folder.path().join("b.parquet"));
    fs::write(&source, "{\"text\": \"\", \"body\": \"one\"}\n{\"text\": \"\", \"body\": \"two\"}")
        .unwrap();
    let mut output = Output::new(folder.path().join("out"));
    output.format = corebpe::corpus::Format::Parquet;
    job(&source, |options| options.keep = vec!["body".into()]).write_shards(&output).unwrap();
    mutations(
        &fs::read(output.folder.join("shard-000000-000000.parquet")).unwrap(),
        1500,
        |bytes| {
            fs::write(&path, bytes).unwrap();
            texts(&job(&path, |options| options.field = Some("body".into()))).is_ok()
        },
    );
}

#[test]
fn errors_name_options_as_a_program_writes_them() {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in.jsonl"), Output::new(folder.path().join("out")));
    fs::write(&input, r#"{"text": "hello"}"#).unwrap();
    job(&input, |_| ()).write_shards(&output).unwrap();

    let again = job(&input, |_| ()).write_shards(&output).unwrap_err();
    assert!(matches!(again.root_cause(), corebpe::Error::Conflict(_)));
    assert!(again.to_string().ends_with("or pass `Existing::Overwrite`"), "{again}");
    let short = job(&input, |options| options.max_record_bytes = 5).for_each(|_| Ok(()));
    assert!(crate::message(short).ends_with("raise `max_record_bytes`"));
}
