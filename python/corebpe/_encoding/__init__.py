"""The groups of methods that make up `Encoding`. This module checks the options that they share."""

from __future__ import annotations

from corebpe._native import at_least

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from corebpe._native import BatchOptions, CoreBPE, Marker, SpecialTokens, Truncation


def batch_options(
    core: CoreBPE,
    allowed_special: SpecialTokens,
    num_threads: int | None,
    bos: Marker,
    eos: Marker,
    max_length: int | None,
    add_special_tokens: bool,
) -> BatchOptions:
    """Check the options, and return them in a form that pickles identically in every process."""
    prefix, suffix = markers(core, bos, eos, add_special_tokens)
    if max_length is not None:
        max_length = at_least(len(prefix) + len(suffix), "max_length", max_length)
    return named(in_order(allowed_special), (), num_threads, (prefix, suffix), max_length)


def for_pairs(
    options: BatchOptions, bos: Marker, eos: Marker, add_special_tokens: bool
) -> BatchOptions:
    """A model may put tokens between two texts, though it puts none around one."""
    is_models_own = add_special_tokens and bos is None and eos is None
    return options | {"never_doubles": True} if is_models_own else options


def checked_truncation(truncation: Truncation, has_pairs: bool) -> str:
    if not has_pairs and truncation != "longest_first":
        raise ValueError("truncation is for text_pairs; to truncate single texts, pass max_length")
    return str(truncation)


def named(
    allowed: SpecialTokens,
    disallowed: SpecialTokens,
    num_threads: int | None,
    around: tuple[Sequence[int], Sequence[int]] = ((), ()),
    max_length: int | None = None,
) -> BatchOptions:
    """The options as the binding takes them. The pickle of a mapper holds these names."""
    return {
        "allowed_special": allowed,
        "disallowed_special": disallowed,
        "num_threads": num_threads,
        "prefix": around[0],
        "suffix": around[1],
        "max_length": max_length,
        "never_doubles": any(around),
    }


def in_order(tokens: SpecialTokens) -> SpecialTokens:
    """The order of a set differs between processes, and so would its pickle."""
    return tokens if isinstance(tokens, str) else tuple(sorted(tokens or ()))


def markers(
    core: CoreBPE, bos: Marker, eos: Marker, add_special_tokens: bool
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The ids that go before each text, and those that go after it."""
    prefix, suffix = core._template() if add_special_tokens else ((), ())
    if eos is True and (doubt := core._doubt_about_end()):
        raise ValueError(f"eos=True is ambiguous, as {doubt}, or pass eos=TOKEN")
    return (
        tuple(prefix) if bos is None else _marker_ids("bos", bos, core._bos_ids),
        tuple(suffix) if eos is None else _marker_ids("eos", eos, core._eos_ids),
    )


def _marker_ids(
    name: str, marker: Marker, find: Callable[[Marker], list[int] | None]
) -> tuple[int, ...]:
    if marker is False:
        return ()
    if (ids := find(marker)) is not None:
        return tuple(ids)
    if marker is True:
        raise ValueError(f"This vocabulary has no {name} token of its own; pass {name}=TOKEN")
    raise ValueError(f"{name} is {marker!r}, which is not a token of this vocabulary")
