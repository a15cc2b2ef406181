"""A downloaded data set gives its training rows and nothing else. `datasets` is the reference."""

import gzip
import json
import os
from pathlib import Path

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from chats import chat, folder
from command import as_jsonl, documents_of, failure, id_lines, needs_unix, run, texts_of


@pytest.fixture(autouse=True)
def in_a_new_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def put(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())


def make(*names, root="set"):
    """Makes files whose one document is their own name."""
    for name in names:
        put(f"{root}/{name}", as_jsonl([name]).decode() if ".json" in name else name)
        if name.endswith(".parquet"):
            pq.write_table(pa.table({"text": [name]}), f"{root}/{name}")


def loaded(config=None):
    splits = datasets.load_dataset("./set", config, cache_dir="cache")
    return {name: sorted(split["text"]) for name, split in splits.items()}


@pytest.mark.parametrize(
    "names",
    [
        "data/train-00000-of-00001.parquet data/test-00000-of-00001.parquet sample/0.parquet",
        "data/train_sft-00000-of-00001-9f.parquet data/train_gen-00000-of-00001-1a.parquet",
        "data/en-00000-of-00002.jsonl data/en-00001-of-00002.jsonl data/fr-00000-of-00001.jsonl",
        "train/0.parquet train/test_cases.parquet validation/0.parquet",
        "en/my-training.1/a.jsonl en/dev2/a.jsonl fr/eval/b.jsonl",
        "c4-train.00000.jsonl c4-valid.00000.jsonl x/testing_0.jsonl latest.jsonl",
        "train.txt test.txt README.md LICENSE load.py",
    ],
)
def test_splits_are_those_of_datasets(names):
    make(*names.split())
    right, error = loaded(), failure("tokenize", "set", code=2)
    assert f"set: this data set has the splits {json.dumps(sorted(right))}" in error
    assert "--split" in error
    for split, texts in right.items():
        assert texts_of("set", "--split", split) == texts


@pytest.mark.parametrize(
    ("training", "others"),
    [
        ("Train.jsonl", "TEST.jsonl"),
        ("train/0.jsonl", "val.jsonl test.jsonl"),
        ("train_test_split/train.jsonl", "train_test_split/test.jsonl"),
        ("training_data/train.jsonl", "training_data/test.jsonl"),
        ("split=train/0.parquet", "split=test/0.parquet"),
        ("wiki.train.raw", "wiki.valid.raw"),
        ("data/0.parquet", "sample/10BT/0.parquet"),
        ("train.jsonl", "more.jsonl"),
        ("rows.jsonl", "testset.jsonl"),
        ("split=train/0.parquet", "split=holdout/0.parquet"),
        ("data/train.txt", "data/test.txt src/a.py src/b.py"),
    ],
)
def test_what_datasets_would_mix_or_drop_needs_a_choice(training, others):
    make(training, *others.split())
    assert "--split train" in failure("tokenize", "set", code=2)
    assert texts_of("set", "--split=train") == [training]
    assert texts_of("set", "--split=all") == sorted([training, *others.split()])


@pytest.mark.parametrize(
    "command", ["count", "stats", "chunk -n9", "train --new-tokens=1 -o v", "tokenize -o out"]
)
def test_every_command_chooses_and_says_what_it_left_out(command):
    make("train.jsonl", "test.jsonl", "README.md", "LICENSE")
    assert "--split" in failure(*command.split(), "set", code=2)
    said = run(*command.split(), "set", "--split=train").stderr.decode()
    assert "1 document" in said
    assert "2 files left out that describe the data, 1 file left out that is outside" in said


def test_only_files_that_are_named_one_by_one_are_mixed():
    make("test/a.jsonl", "train/a.jsonl", "README.md", "test.jsonl", "train.jsonl")
    for inputs in (["set/*.jsonl"], ["set/**/a.jsonl"], ["set/test", "set/train"]):
        assert "--split" in failure("tokenize", *inputs, code=2)
    assert texts_of("set/test") == ["test/a.jsonl"]
    named = ["set/test.jsonl", "set/train.jsonl", "set/README.md"]
    assert texts_of(*named) == [name[4:] for name in named]
    assert texts_of("set", named[2], "--split=test") == ["test/a.jsonl", "test.jsonl", "README.md"]
    assert "test.jsonl: --split chooses among" in failure("count", *named, "--split=train", code=2)
    assert 'no split "dev"' in failure("count", "set", "--split=dev", code=2)
    assert "drop --config" in failure("count", "set/train", "--config=en", code=2)


def test_a_folder_without_splits_is_all_for_training():
    make("a.jsonl", "latest.jsonl")
    assert texts_of("set") == texts_of("set", "--split=train") == ["a.jsonl", "latest.jsonl"]
    assert "has no splits" in failure("count", "set", "--split=test", code=2)


CARD = """---
license: mit
configs:
- config_name: default
  data_files:
  - split: train
    path: data/*/*
- config_name: sample-10BT
  data_files: ["sample/10BT/*"]
- config_name: "no"
  data_dir: norsk
- config_name: parts
  data_files:
  - {split: early, path: [data/2013/*, ./norsk/train.jsonl]}
  - {split: late, path: "**/2024/?.jsonl"}
---
# A card
"""
FILES = ["data/2013/0.jsonl", "data/2024/0.jsonl", "sample/10BT/0.jsonl"]
FILES += ["norsk/train.jsonl", "norsk/test.jsonl"]


def test_configs_are_those_of_datasets():
    make(*FILES)
    put("set/README.md", CARD)
    assert texts_of("set") == texts_of("set/**/*.jsonl") == loaded()["train"] == FILES[:2]
    for config in ("sample-10BT", "no", "parts"):
        for split, texts in loaded(config).items():
            assert texts_of("set", "--config", config, "--split", split) == texts
    assert '["early", "late"]' in failure("count", "set", "--config=parts", code=2)
    assert '"sample-10BT"' in failure("count", "set", "--config=sample", code=2)


@pytest.mark.parametrize(
    ("name", "card"),
    [
        ("README.md", "\ufeff\n" + CARD.replace("\n", "\r\n")),
        ("README.md", CARD.replace("name: default", "name: main\n  default: true")),
        (".huggingface.yaml", CARD.split("---")[1]),
    ],
    ids=["windows", "marked", "apart"],
)
def test_a_card_as_people_write_it_also_in_a_folder_of_data_sets(name, card):
    make(*FILES, "urls.txt", root="all/set")
    make("other.jsonl", root="all")
    put(f"all/set/{name}", card)
    assert texts_of("all") == ["other.jsonl", *FILES[:2]]


def test_without_a_default_config_only_those_that_were_downloaded_count():
    make(FILES[2])
    put("set/README.md", CARD.replace("name: default", "name: full"))
    assert texts_of("set") == [FILES[2]]
    make(FILES[0])
    assert "as in --config full" in failure("count", "set", code=2)
    put("set/README.md", CARD.replace("data_dir: norsk", "data_dir: [norsk"))
    assert "README.md: the configs of this card cannot be read" in failure("count", "set")


@pytest.mark.parametrize("ending", ["txt", "md", "py"])
def test_a_data_set_with_a_card_may_be_of_texts_or_code(ending):
    make(f"train/a.{ending}", f"test/a.{ending}", "LICENSE")
    put("set/README.md", "---\nlicense: mit\n---\n")
    assert "--split" in failure("count", "set", code=2)
    assert texts_of("set", "--split=train") == [f"train/a.{ending}"]


def test_a_config_may_be_of_texts_beside_tables():
    make("books/a.txt", "web/a.jsonl", "web/b.jsonl")
    configs = [f"- {{config_name: {name}, data_files: {name}/*}}\n" for name in ("books", "web")]
    put("set/README.md", "---\nconfigs:\n" + "".join(configs) + "---\n")
    assert texts_of("set", "--config=books") == ["books/a.txt"]


@pytest.mark.parametrize("name", ["b.zip", "b.warc.gz", "b.parquet.incomplete"])
def test_a_card_hides_no_data_that_cannot_be_read(name):
    make("a.parquet", "urls.txt")
    put("set/README.md", "---\npretty_name: Set\n---\n")
    assert texts_of("set") == ["a.parquet"]
    put(f"set/{name}", "")
    make("c.parquet")
    assert f"{name}: " in failure("count", "set")


def test_a_split_in_two_formats_is_not_read_twice():
    make("train.jsonl", "train.parquet")
    assert "two forms of the same rows" in failure("count", "set", code=2)
    assert texts_of("set", "--exclude=*.jsonl") == ["train.parquet"]


@pytest.mark.parametrize("name", ["a.jsonl", "a.txt"])
def test_a_file_and_its_compressed_copy_are_not_both_read(name):
    make(name)
    Path(f"set/{name}.gz").write_bytes(gzip.compress(Path(f"set/{name}").read_bytes()))
    assert "two forms of the same rows" in failure("count", "set", code=2)
    assert texts_of("set", "--exclude=*.gz") == [name]


def test_a_card_above_the_folder_gives_the_splits_of_the_files_that_it_lists():
    make("d/a.jsonl", "d/b.jsonl", "more/c.jsonl", "more/d.txt")
    splits = "[{split: train, path: d/a*}, {split: test, path: d/b*}]"
    put("set/README.md", f"---\nconfigs:\n- config_name: default\n  data_files: {splits}\n---\n")
    for inputs in ("set/d", "set/d/*.jsonl"):
        assert "--split" in failure("count", inputs, code=2)
        assert texts_of(inputs, "--split=train") == loaded()["train"] == ["d/a.jsonl"]
    assert texts_of("set/more") == ["more/c.jsonl", "more/d.txt"]


def test_a_saved_data_set_has_its_own_splits():
    splits = {name: datasets.Dataset.from_dict({"text": [name]}) for name in ("held", "train")}
    datasets.DatasetDict(splits).save_to_disk("two")
    for inputs in ("two", "two/*", "two/*/*.arrow", "."):
        assert '["held", "train"]' in failure("tokenize", inputs, code=2)
        assert texts_of(inputs, "--split=held") == ["held"]
    assert "--split all" in failure("count", "two/held", "two/train", code=2)
    assert texts_of("two/train") == texts_of("two", "--exclude=held") == ["train"]


@needs_unix
def test_a_file_is_read_though_a_link_to_it_is_left_out():
    make("train.jsonl")
    os.symlink("train.jsonl", "set/test.jsonl")
    assert texts_of("set", "--split=train") == ["train.jsonl"]


DESCRIPTIONS = """README.md readme_zh.txt LICENSE LICENSE-CC-BY.txt COPYING CITATION.cff
    DATASHEET.md dataset_card.md SHA256SUMS md5sums.txt data/0.jsonl.sha256
    load_set.py scripts/get.sh look.ipynb
    logs/run.log.1 download_log.txt slurm-1.out dataset_infos.json figure.png requirements.txt"""


@pytest.mark.parametrize("name", ["0.jsonl", "part-00000"])
def test_what_describes_the_data_is_left_out_and_stops_no_job(name):
    make(*DESCRIPTIONS.split())
    put(f"set/data/{name}", json.dumps({"text": "a row", "messages": chat("Hi", "Hello")}))
    assert texts_of("set") == ["a row"]
    for flags in (["--keep=text", "-f", "jsonl"], ["--chat", "-e", folder()]):
        said = run("tokenize", "set", *flags, "-o", "out", "--overwrite").stderr.decode()
        assert "1 document" in said
        assert f"{len(DESCRIPTIONS.split())} files left out that describe" in said


@pytest.mark.parametrize(
    "names",
    [
        "LICENSE README.md main.py test/test_main.py train/loop.py",
        "README.md setup.py src/a.rs src/b.rs test/cases.jsonl test/in.txt train/words.txt",
        "LICENSE README.md a.txt run.log testing.md training.md",
        "a.txt acid-test.txt b.txt nightly.txt one_more_essay.txt other_essay.txt train.txt",
        "a.jsonl license_plates.txt licenses.jsonl metadata.jsonl notes.md terms_and_more.txt",
    ],
)
def test_texts_and_source_code_are_read_whole(names):
    make(*names.split())
    assert texts_of("set") == sorted(names.split())


def test_code_beside_a_larger_table_is_a_corpus_if_there_is_much_of_it():
    code = [f"code/{index}.py" for index in range(9)]
    make(*code, "web/0.parquet", "web/load.py")
    assert texts_of("set") == [*code, "web/0.parquet"]


def test_a_job_s_own_output_makes_no_data_set_of_its_inputs():
    make("README.md", *(f"{index}.txt" for index in range(20)))
    job = ["tokenize", "set", "-o", "set/out", "-f", "jsonl", "--validation=0.5"]
    right = sorted(id_lines("set"))
    for flags in ([], ["--resume"], ["--overwrite"]):
        run(*job, *flags)
        found = documents_of(Path("set/out")) + documents_of(Path("set/out/validation"))
        assert sorted(found) == right


def commit(version, *actions):
    put(f"set/_delta_log/{version:020}.json", "".join(json.dumps(one) + "\n" for one in actions))


def test_a_delta_table_gives_its_live_rows():
    make("day=1/old.parquet", "day=1/new a.parquet", "day=2/0.parquet", "day=2/aborted.parquet")
    commit(0, {"metaData": {"configuration": {}}}, {"add": {"path": "day=1/old.parquet"}})
    commit(1, {"add": {"path": "day=1/new%20a.parquet"}}, {"remove": {"path": "day=1/old.parquet"}})
    commit(2, {"commitInfo": {}}, {"add": {"path": "day=2/0.parquet", "deletionVector": None}})
    live = ["day=1/new a.parquet", "day=2/0.parquet"]
    assert texts_of("set") == texts_of(".") == texts_of("set/*/*.parquet") == live
    assert texts_of("set/day=1") == live[:1]
    assert "name the table's folder" in failure("count", *Path("set").iterdir(), code=2)


@pytest.mark.parametrize(
    ("version", "action", "message"),
    [
        (1, {"add": {"path": "0.parquet", "deletionVector": {}}}, "deletion vectors"),
        (1, {"metaData": {"configuration": {"delta.columnMapping.mode": "id"}}}, "column mapping"),
        (1, {"add": {"path": "gone.parquet"}}, "gone.parquet"),
        (1, {"add": 1}, "damaged log"),
        (2, {}, "no commit 1"),
    ],
)
def test_a_delta_table_whose_live_rows_are_unknown_is_refused(version, action, message):
    make("0.parquet")
    commit(0, {"add": {"path": "0.parquet"}})
    commit(version, action)
    assert message in failure("count", "set", "--on-error=skip")


@pytest.mark.parametrize(
    ("log", "kind"), [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/1.commit", "Hudi")]
)
def test_other_tables_with_versions_are_refused(log, kind):
    make("data/0.parquet", log)
    assert kind in failure("count", "set", "--on-error=skip")
