"""Each recipe in the manual takes a real step, and its loss is that of the rows one by one."""

import copy
import sys

import datasets
import numpy as np
import pytest

import corebpe
from chat_models import TRL
from chats import CALLING, IGNORED, TOOLS, chat, ours, theirs

pytestmark = pytest.mark.filterwarnings("ignore")
needs_torch = pytest.mark.torch

ANSWERS = [" ".join(map(str, range(n))) for n in range(1, 7)]
CHATS = datasets.Dataset.from_dict({"messages": [chat(f"Count {len(a)}", a) for a in ANSWERS]})
PAIRS = datasets.Dataset.from_list(
    [{"prompt": f"Count {len(a)}", "chosen": a, "rejected": "No"} for a in ANSWERS[:4]]
)
JUDGED = datasets.Dataset.from_list(
    [
        {"prompt": f"Count {n}", "completion": a, "label": n % 2 == 0}
        for n, a in enumerate(ANSWERS[:4])
    ]
)


def rows(is_packed, **options):
    options |= {"max_length": 128, "pack": True} if is_packed else {}
    return CHATS.map(ours().chat_mapper(**options), batched=True, remove_columns="messages")


def test_plain_rows_are_padded():
    collate = corebpe.Collator(9, pad_to_multiple_of=4, return_tensors="np")
    batch = collate(
        [{"input_ids": [1, 2, 3], "labels": [IGNORED, IGNORED, 3]}, {"input_ids": [4, 5]}]
    )
    assert {name: array.tolist() for name, array in batch.items()} == {
        "input_ids": [[1, 2, 3, 9], [4, 5, 9, 9]],
        "labels": [[IGNORED, IGNORED, 3, IGNORED], [IGNORED, 5, IGNORED, IGNORED]],
        "attention_mask": [[1, 1, 1, 0], [1, 1, 0, 0]],
    }
    for label in (False, np.False_, np.array(False)):
        with pytest.raises(ValueError, match="bad answer"):
            collate([{"input_ids": [1], "label": label}])
    assert collate([{"input_ids": [1], "label": np.int64(0)}])["input_ids"][0, 0] == 1
    with pytest.raises(ValueError, match="needs `input_ids`"):
        collate([{"chosen_input_ids": [1]}])


@pytest.mark.parametrize("bounds", [{"seq_lengths": [2, 3]}, {"position_ids": [0, 1, 0, 1, 2]}])
def test_packed_rows_are_joined_and_keep_their_bounds(bounds):
    row = {"input_ids": np.arange(1, 6), "labels": np.arange(1, 6)} | bounds
    batch = corebpe.Collator(pad_to_multiple_of=6, return_tensors="np")([row, row])
    assert batch["position_ids"].tolist() == [[0, 1, 0, 1, 2] * 2 + [0, 1]]
    assert batch["labels"].tolist() == [[IGNORED, 2, IGNORED, 4, 5] * 2 + [IGNORED] * 2]
    assert batch["cu_seq_lens_q"].tolist() == [0, 2, 5, 7, 10, 12] and batch["max_length_k"] == 3
    assert "attention_mask" not in batch and row["labels"][0] == 1


@pytest.fixture(autouse=True)
def trl(monkeypatch):
    monkeypatch.setattr(sys, "path", [str(TRL), *sys.path])


def new_model(kind="qwen2", seed=0, **options):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    torch.manual_seed(seed)
    sizes = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "vocab_size": 151936,
    }
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2}
    config = AutoConfig.for_model(kind, **sizes, **heads, initializer_range=0.5)
    return AutoModelForCausalLM.from_config(config, **options).eval()


def log_probability(model, ids, labels):
    """Of the trained tokens of one row, and how many those are."""
    import torch

    count = sum(label != IGNORED for label in labels[1:])
    with torch.no_grad():
        return -count * model(torch.tensor([ids]), labels=torch.tensor([labels])).loss.item(), count


def loss_one_by_one(model, data):
    total, count = np.sum(
        [log_probability(model, row["input_ids"], row["labels"]) for row in data], 0
    )
    return pytest.approx(-total / count, rel=1e-4)


def settings(kind, tmp_path, data, **options):
    options |= {"max_steps": 1, "use_cpu": True, "bf16": False, "save_strategy": "no"}
    return kind(tmp_path, per_device_train_batch_size=len(data), **options)


def loss_of_a_step(trainer):
    before = trainer.model.lm_head.weight.detach().clone()
    loss = trainer.train().training_loss
    assert not before.equal(trainer.model.lm_head.weight)
    return loss


@needs_torch
@pytest.mark.parametrize("attention", ["eager", "sdpa"])
@pytest.mark.parametrize("kind", ["qwen2", "llama", "mistral", "gpt2"])
def test_the_packed_loss_is_the_unpacked_one(kind, attention):
    model, packed = new_model(kind, attn_implementation=attention), list(rows(True))
    expected = loss_one_by_one(model, rows(False))
    for batch in (packed, list(rows(False))):
        assert model(**corebpe.Collator(pad_to_multiple_of=8)(batch)).loss.item() == expected

    from transformers import DataCollatorWithFlattening

    assert model(**DataCollatorWithFlattening()(packed), use_cache=False).loss.item() != expected


@needs_torch
@pytest.mark.parametrize("is_packed", [False, True])
@pytest.mark.parametrize("library", ["transformers", "trl"])
def test_a_step_of_fine_tuning(tmp_path, library, is_packed):
    from transformers import Trainer, TrainingArguments
    from trl import SFTConfig, SFTTrainer

    model, data = new_model(), rows(is_packed)
    assert 1 < len(data) < len(CHATS) or not is_packed
    expected = loss_one_by_one(model, rows(False))
    if library == "trl":
        args = settings(SFTConfig, tmp_path, data, padding_free=is_packed, max_length=None)
        trainer = SFTTrainer(model, args, train_dataset=data, processing_class=theirs())
    else:
        args = settings(TrainingArguments, tmp_path, data)
        trainer = Trainer(model, args, train_dataset=data, data_collator=corebpe.Collator())
    assert loss_of_a_step(trainer) == expected


@needs_torch
def test_plain_text_has_the_rows_that_trl_makes(tmp_path):
    from trl import SFTConfig, SFTTrainer

    texts = {
        "prompt": ["The sky is", "The sky is ", "It is un"],
        "completion": [" blue", "blue<|im_end|>", "real"],
    }
    data = datasets.Dataset.from_dict(texts)
    trainer = SFTTrainer(
        new_model(),
        settings(SFTConfig, tmp_path, data),
        train_dataset=data,
        processing_class=theirs(),
    )
    made = data.map(ours().chat_mapper(chat_template=False))
    for name in ("input_ids", "labels"):
        assert made[:][name] == trainer.train_dataset[:][name]


def preferring(kind, config, tmp_path, data, **options):
    """A trainer whose model differs from its reference, so that the loss depends on the ids."""
    model, reference = new_model(), new_model(seed=1)
    args = settings(config, tmp_path, data, beta=0.01, **{"max_length": None} | options)
    trainer = corebpe.pretokenized(kind)(
        model, copy.deepcopy(reference), args, train_dataset=data, processing_class=theirs()
    )

    def reward(row, side=""):
        own, other = (
            log_probability(m, row[f"{side}input_ids"], row[f"{side}labels"])[0]
            for m in (model, reference)
        )
        return 0.01 * (own - other)

    return trainer, reward


@needs_torch
def test_a_step_of_dpo(tmp_path):
    from trl import DPOConfig, DPOTrainer

    data = PAIRS.map(ours().chat_mapper(), batched=True)
    trainer, reward = preferring(DPOTrainer, DPOConfig, tmp_path, data)
    margins = np.array([reward(row, "chosen_") - reward(row, "rejected_") for row in data])
    assert loss_of_a_step(trainer) == pytest.approx(np.log1p(np.exp(-margins)).mean(), rel=1e-4)

    calling = {"chosen": CALLING, "rejected": chat("Is it warm?", "No")}
    with_gap = datasets.Dataset.from_list([calling]).map(ours().chat_mapper(tools=TOOLS))
    for wrong, options, message in [
        (PAIRS, {}, "lacks"),
        (data, {"max_length": 9}, "would cut"),
        (with_gap, {}, "one stretch"),
    ]:
        with pytest.raises(ValueError, match=message):
            preferring(DPOTrainer, DPOConfig, tmp_path, wrong, **options)


@needs_torch
@pytest.mark.parametrize("loss_type", ["kto", "apo_zero_unpaired"])
def test_a_step_of_kto(tmp_path, loss_type):
    from trl import KTOConfig, KTOTrainer

    data = JUDGED.map(
        ours().chat_mapper(layout="kto"), batched=True, remove_columns=["prompt", "completion"]
    )
    trainer, reward = preferring(KTOTrainer, KTOConfig, tmp_path, data, loss_type=loss_type)
    gains = np.array([reward(row) * (1 if row["label"] else -1) for row in data])
    loss = loss_of_a_step(trainer)
    if loss_type == "kto":
        made = trainer.train_dataset[:]
        assert made["KL_completion_ids"][1:] == made["completion_ids"][:-1] and 0 < loss < 1
    else:
        assert loss == pytest.approx((1 / (1 + np.exp(gains))).mean(), rel=1e-4)
