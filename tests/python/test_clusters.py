"""On a real local Ray and a real local Spark."""

import contextlib
import os
import signal
import sys
import threading

import pytest

import corebpe
from command import as_jsonl, contents, run
from support import right_ids, sample

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module", autouse=True)
def stay_on_this_machine(tmp_path_factory):
    """Left alone, Ray asks cloud metadata addresses who it is, unless its home has a bootstrap
    file, and finds its own address through an outward socket."""
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        yield


@pytest.fixture(scope="module")
def ray(stay_on_this_machine):
    import ray

    ray.init(address="local", include_dashboard=False, num_cpus=2, object_store_memory=2**27)
    yield ray
    ray.shutdown()


def test_ray_takes_the_names_that_the_command_does(ray, tmp_path):
    import corebpe.ray

    (tmp_path / "a.jsonl").write_bytes(as_jsonl(sample(5)))
    run("tokenize", tmp_path / "a.jsonl", "-e", "gpt-4o", "-o", tmp_path / "local")
    corebpe.ray.tokenize(tmp_path / "a.jsonl", tmp_path / "out", "gpt-4o")
    assert contents(tmp_path / "out") == contents(tmp_path / "local")


def test_ray_makes_the_shards_of_a_local_run(ray, tmp_path, capsys):
    import corebpe.ray

    (tmp_path / "a.jsonl").write_bytes(as_jsonl(sample()) + b'{"no text": 1}\n')
    flags = ["-e", "qwen", "-f", "megatron", "--eos", "--shard-tokens=20k", "--on-error=skip"]
    run("tokenize", tmp_path / "a.jsonl", *flags, "-o", tmp_path / "local")
    job = [tmp_path / "a.jsonl", tmp_path / "out", "qwen", "megatron"]
    options = {"eos": True, "shard_tokens": 20_000}
    manifest = corebpe.ray.tokenize(*job, **options, on_error="skip")
    assert manifest["documents"] == len(sample())
    assert contents(tmp_path / "out") == contents(tmp_path / "local")
    assert f"{manifest['tokens']:,} tokens, 1 skipped" in capsys.readouterr().err

    run("tokenize", job[0], *flags, "--validation=0.2", "-o", tmp_path / "local", "--overwrite")
    corebpe.ray.tokenize(*job, **options, on_error="skip", validation=0.2, overwrite=True)
    assert contents(tmp_path / "out") == contents(tmp_path / "local")

    with pytest.raises(FileExistsError, match=r"manifest already.*overwrite=True"):
        corebpe.ray.tokenize(*job)
    with pytest.raises(ValueError, match="unknown field `feild`"):
        corebpe.ray.tokenize(*job, feild="text")
    with pytest.raises(ValueError, match=f"line {len(sample()) + 1}"):
        corebpe.ray.tokenize(*job, **options, overwrite=True)


def test_ray_reads_one_split_and_only_local_paths(ray, tmp_path, capsys):
    import corebpe.ray

    (tmp_path / "set").mkdir()
    for name in ("train.jsonl", "test.jsonl", "README.md"):
        (tmp_path / "set" / name).write_bytes(as_jsonl([name]))
    with pytest.raises(ValueError, match='as in split="train"'):
        corebpe.ray.tokenize(tmp_path / "set", tmp_path / "out")
    with pytest.raises(ValueError, match="this is a URL"):
        corebpe.ray.tokenize(tmp_path / "set", "store://a/b", split="train")
    manifest = corebpe.ray.tokenize(tmp_path / "set", tmp_path / "out", split="train")
    assert [file["path"] for file in manifest["inputs"]] == [str(tmp_path / "set" / "train.jsonl")]
    assert "1 file left out that describes" in capsys.readouterr().err


def test_a_killed_ray_worker_loses_and_doubles_nothing(ray, tmp_path):
    import psutil

    import corebpe.ray

    (tmp_path / "a.jsonl").write_bytes(as_jsonl(sample()) * 150)
    run("tokenize", tmp_path / "a.jsonl", "--shard-tokens=200k", "-o", tmp_path / "local")
    out, killed, is_over = tmp_path / "out", [], threading.Event()

    def kill_a_worker_that_is_writing():
        while not killed and not is_over.wait(0.01):
            if len(list(out.glob("*.bin"))) < 3:
                continue
            for child in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    if any(".partial" in file.path for file in child.open_files()):
                        os.kill(child.pid, signal.SIGKILL)
                        killed.append(child.pid)
                        break

    killer = threading.Thread(target=kill_a_worker_that_is_writing)
    killer.start()
    try:
        corebpe.ray.tokenize([tmp_path / "a.jsonl"], out, shard_tokens=200_000, progress=False)
    finally:
        is_over.set()
        killer.join()
    assert killed
    assert contents(out) == contents(tmp_path / "local")


def test_the_mapper_in_ray_data(ray):
    def threads():
        return corebpe._process.threads.default_threads()

    assert ray.get(ray.remote(threads).remote()) == 1
    data = ray.data.from_items([{"text": text} for text in sample(60)])
    mapped = data.map_batches(corebpe.get_encoding("qwen").mapper(), batch_format="pyarrow")
    found = {row["text"]: list(row["input_ids"]) for row in mapped.take_all()}
    assert found == {text: right_ids("qwen", text) for text in sample(60)}


def test_the_mapper_in_spark():
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
    with builder.getOrCreate() as spark:
        texts = [*sample(60), None]
        frame = spark.createDataFrame([(text,) for text in texts], "text string")
        mapper = corebpe.get_encoding("qwen").mapper()
        mapped = frame.mapInArrow(lambda it: map(mapper, it), "text string, input_ids array<int>")
        found = [row.input_ids for row in mapped.collect()]
    assert found == [text and right_ids("qwen", text) for text in texts]
