"""Reading and writing rank files, with the functions and the download cache that tiktoken has."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import json
import os
import tempfile

from corebpe import _native
from corebpe._process import importing


def read_file(blobpath: str | os.PathLike[str]) -> bytes:
    """The contents of a local path, an HTTP address, or anything else that `blobfile` opens."""
    blobpath = os.fspath(blobpath)
    if blobpath.startswith(("http://", "https://")):
        with importing:
            import urllib.request

        with urllib.request.urlopen(blobpath, timeout=60) as response:
            return bytes(response.read())
    if "://" in blobpath:
        with importing:
            import blobfile

        return bytes(blobfile.read_bytes(blobpath))
    with open(blobpath, "rb") as file:
        return file.read()


def check_hash(data: bytes, expected_hash: str) -> bool:
    """Whether `data` has this SHA-256 sum, given in hexadecimal."""
    return hashlib.sha256(data).hexdigest() == expected_hash


def read_file_cached(blobpath: str | os.PathLike[str], expected_hash: str | None = None) -> bytes:
    """Like `read_file`, but checks `expected_hash` and keeps downloads in tiktoken's cache.

    A local file is never cached, so an edit to it is never hidden by an old copy.
    """

    def is_right(contents: bytes) -> bool:
        return not expected_hash or check_hash(contents, expected_hash)

    blobpath = os.fspath(blobpath)
    cached = _cache_path(blobpath)
    if cached and os.path.exists(cached) and is_right(contents := read_file(cached)):
        return contents
    contents = read_file(blobpath)
    if not is_right(contents):
        raise ValueError(
            f"Hash mismatch: {blobpath} does not have the SHA-256 sum {expected_hash}; "
            "download it again"
        )
    if cached:
        with contextlib.suppress(OSError):  # A cache that cannot be written only costs time.
            os.makedirs(os.path.dirname(cached), exist_ok=True)
            _native.write_whole(cached, contents)
    return contents


def _cache_path(blobpath: str) -> str | None:
    usual = os.environ.get(
        "DATA_GYM_CACHE_DIR", os.path.join(tempfile.gettempdir(), "data-gym-cache")
    )
    folder = os.environ.get("TIKTOKEN_CACHE_DIR", usual)
    if not folder or "://" not in blobpath:
        return None
    return os.path.join(folder, hashlib.sha1(blobpath.encode()).hexdigest())


def load_tiktoken_bpe(
    tiktoken_bpe_file: str | os.PathLike[str], expected_hash: str | None = None
) -> dict[bytes, int]:
    """The ranks in a `.tiktoken` file, for `Encoding(mergeable_ranks=...)`."""
    contents = read_file_cached(tiktoken_bpe_file, expected_hash)
    try:
        return _native.parse_rank_file(contents)
    except ValueError as error:
        raise ValueError(f"{tiktoken_bpe_file}: {error}") from None


def dump_tiktoken_bpe(
    bpe_ranks: dict[bytes, int], tiktoken_bpe_file: str | os.PathLike[str]
) -> None:
    """Write ranks as a `.tiktoken` file."""
    in_order = sorted(bpe_ranks, key=bpe_ranks.__getitem__)
    contents = b"".join(b"%s %d\n" % (base64.b64encode(t), bpe_ranks[t]) for t in in_order)
    path = os.fspath(tiktoken_bpe_file)
    if "://" in path:
        with importing:
            import blobfile

        blobfile.write_bytes(path, contents)
    else:
        _native.write_whole(path, contents)


def data_gym_to_mergeable_bpe_ranks(
    vocab_bpe_file: str,
    encoder_json_file: str,
    vocab_bpe_hash: str | None = None,
    encoder_json_hash: str | None = None,
    clobber_one_byte_tokens: bool = False,
) -> dict[bytes, int]:
    """The ranks in GPT-2's `vocab.bpe` and `encoder.json`, whose ids must be in merge order.

    `corebpe.from_file` reads such files whatever the order of their ids.
    """
    ids = json.loads(read_file_cached(encoder_json_file, encoder_json_hash))
    merges = read_file_cached(vocab_bpe_file, vocab_bpe_hash).decode("utf-8-sig").splitlines()[1:]
    for special in ("<|endoftext|>", "<|startoftext|>"):
        ids.pop(special, None)
    letters = sorted(
        (t for t in ids if len(t) == 1), key=ids.get if clobber_one_byte_tokens else None
    )
    in_merge_order = letters + ["".join(merge.split()) for merge in merges if merge.strip()]
    if ids != {token: rank for rank, token in enumerate(in_merge_order)}:
        raise AssertionError(
            f"The ids in {encoder_json_file} are not the merge order of {vocab_bpe_file}; "
            "load them with corebpe.from_file"
        )
    return {_native.bytes_of_letters(token): rank for token, rank in ids.items()}
