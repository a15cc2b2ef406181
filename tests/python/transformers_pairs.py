"""A plain transformers tokenizer beside an accelerated copy, and a way to see who did the work."""

import contextlib
import copy
import functools
import json
import sys
from unittest import mock

import numpy as np
import tokenizers
from transformers import AutoTokenizer, BatchEncoding, PreTrainedTokenizerFast

import corebpe
import models
from support import sample, tricky_texts

TEXTS = [*(text[:400] for text in sample(8)), *tricky_texts(1, 30, extra=["<mask>", "[MASK]"])]
TEXTS.append("a<|endoftext|> <s>b [CLS]")


def with_copy(plain, fast=None):
    fast = copy.deepcopy(plain) if fast is None else fast
    assert corebpe.accelerate(fast) is fast
    return plain, fast


def pair(model="roberta"):
    """Each is loaded, since tokenizers changes the last digit of some Unigram scores in a copy."""
    plain, fast = (AutoTokenizer.from_pretrained(models.NAMES[model]) for _ in range(2))
    plain.pad_token = fast.pad_token = plain.pad_token or plain.eos_token
    return with_copy(plain, fast)


shared_pair = functools.cache(pair)
"""For tests that change nothing."""


def pair_from(spec):
    text = spec if isinstance(spec, str) else json.dumps(spec)
    return with_copy(PreTrainedTokenizerFast(tokenizer_object=tokenizers.Tokenizer.from_str(text)))


@contextlib.contextmanager
def only_corebpe():
    """Fails if the tokenizers library encodes anything meanwhile."""
    failure = AssertionError("the tokenizers library was used")
    with mock.patch.object(tokenizers.Tokenizer, "encode_batch", side_effect=failure):
        yield


def outcome(call, *arguments, **options):
    """The result as plain data, or the error's type and message."""
    try:
        result = call(*arguments, **options)
    except BaseException as error:  # A panic in tokenizers is no `Exception`.
        return type(error), str(error)
    with np.printoptions(threshold=sys.maxsize):
        return repr(result.data if isinstance(result, BatchEncoding) else result)
