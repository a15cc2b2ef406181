"""Makes TRL's trainers for preferences take rows that have ids, in place of tokenizing again."""

from __future__ import annotations

from corebpe._process import importing, public

with importing:
    import numpy as np

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_IGNORED = -100

_MOST_MERGED = 2
"""A side starts up to this many tokens early if its first merges with the end of the prompt."""


@public
def pretokenized(trainer: type[Any]) -> type[Any]:
    """A subclass of TRL's `DPOTrainer` or `KTOTrainer` that trains on the rows of `chat_mapper`."""
    bases = {base.__name__ for base in trainer.__mro__}
    if not bases & {"DPOTrainer", "KTOTrainer"} or not hasattr(trainer, "_prepare_dataset"):
        raise TypeError(
            f"Expected the DPOTrainer or KTOTrainer of TRL 1.x, not {trainer.__name__}; "
            "SFTTrainer and Trainer take the rows as they are"
        )
    prepare = _prepare_pairs if "DPOTrainer" in bases else _prepare_judged
    return type(
        trainer.__name__,
        (trainer,),
        {"_prepare_dataset": prepare, "__module__": trainer.__module__},
    )


def _prepare_pairs(_: Any, dataset: Any, tokenizer: Any, args: Any, dataset_name: str) -> Any:
    sides = {"chosen_ids": "chosen_", "rejected_ids": "rejected_"}
    return _converted(dataset, sides, "preference", args.max_length)


def _prepare_judged(
    trainer: Any, dataset: Any, tokenizer: Any, args: Any, dataset_name: str
) -> Any:
    dataset = _converted(dataset, {"completion_ids": ""}, "kto", args.max_length)
    if dataset_name == "train":
        dataset = dataset.shuffle(seed=args.seed)
    if not trainer.calculate_KL:
        return dataset
    return dataset.map(
        _with_other_completions, batched=True, batch_size=args.per_device_train_batch_size
    )


def _with_other_completions(batch: Any) -> dict[str, Any]:
    """KTO estimates its KL term from each prompt with the completion of another."""
    completions = list(batch["completion_ids"])
    return {"KL_completion_ids": completions[-1:] + completions[:-1]}


def _converted(dataset: Any, sides: dict[str, str], layout: str, max_length: int | None) -> Any:
    """`sides` has TRL's name for each completion, and the prefix of our columns for it."""
    needed = {prefix + name for prefix in sides.values() for name in ("input_ids", "labels")}
    if missing := sorted(
        (needed | ({"label"} if layout == "kto" else set())) - set(next(iter(dataset)))
    ):
        raise ValueError(
            f"The data set lacks {missing}; map it with chat_mapper(layout={layout!r})"
        )
    options = {"sides": sides, "max_length": max_length}
    return dataset.with_format(None).map(_divided, with_indices=True, fn_kwargs=options)


def _divided(row: Any, index: int, sides: dict[str, str], max_length: int | None) -> dict[str, Any]:
    """TRL has one prompt for all sides, and trains on everything after it."""
    ids = [np.asarray(row[prefix + "input_ids"]) for prefix in sides.values()]
    trained = [
        np.flatnonzero(np.asarray(row[prefix + "labels"]) != _IGNORED) for prefix in sides.values()
    ]
    if not all(len(places) and len(places) == places[-1] + 1 - places[0] for places in trained):
        raise ValueError(
            f"The row at index {index} is not trained on in one stretch, which is all that TRL can "
            "do; map it with train_on='last'"
        )
    start = min(places[0] for places in trained)
    is_shared = all(np.array_equal(side[:start], ids[0][:start]) for side in ids)
    if not is_shared or max(places[0] for places in trained) > start + _MOST_MERGED:
        raise ValueError(
            f"The sides of the row at index {index} have different prompts, which TRL cannot "
            "take; drop it"
        )
    if (
        max_length is not None
        and (longest := max(places[-1] + 1 for places in trained)) > max_length
    ):
        raise ValueError(
            f"The row at index {index} has {longest} tokens, and TRL would cut it to {max_length}; "
            "give the trainer max_length=None, and the mapper its own max_length"
        )
    completions = [
        side[start : places[-1] + 1].tolist() for side, places in zip(ids, trained, strict=True)
    ]
    return {"prompt_ids": ids[0][:start].tolist()} | dict(zip(sides, completions, strict=True))
