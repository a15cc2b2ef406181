"""An episode of 128 turns with a tool, against the `renderers` package."""

import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import harness
import reference
from chat_models import WRITERS, renderer
from harness import fresh, report, take_turns

TURNS, EPISODES = 128, 20
EDGE = 16
"""The start and the end of an episode are this many turns each."""
PATH = {"path": {"type": "string", "description": "A file"}}
SCHEMA = {"type": "object", "properties": PATH, "required": ["path"]}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": name, "parameters": SCHEMA}}
    for name in ("read", "list", "remove")
]
OPENING = [{"role": "system", "content": "Use the tools."}, {"role": "user", "content": "Go on."}]


def episodes(path, encoding):
    """Each turn has a sample, which is a call of about 400 bytes, and a result of 400."""
    text = " ".join(reference.documents(path))[: 800 * TURNS * (EPISODES + 1)]
    mapper = encoding.chat_mapper(tools=TOOLS)

    def turn(number):
        said, found = (text[at % len(text) :][:400] for at in (800 * number, 800 * number + 400))
        call = {"name": "read", "arguments": {"path": said}}
        row = mapper({"messages": [*OPENING, {"role": "assistant", "tool_calls": [call]}]})
        sample = row["labels"][row["labels"] >= 0].tolist()
        return sample, [{"role": "tool", "name": "read", "content": found}]

    return [[turn(TURNS * one + at) for at in range(TURNS)] for one in range(EPISODES + 1)]


def with_corebpe(encoding, reads_ids):
    def play(turns):
        rollout = encoding.rollout(OPENING, tools=TOOLS)
        for sample, results in turns:
            yield rollout.ids if reads_ids else None
            rollout.add_sample(sample)
            rollout.add_messages(results)
        yield None

    return play


def with_renderers(peer):
    def play(turns):
        ids = peer.render_ids(OPENING, tools=TOOLS, add_generation_prompt=True)
        for sample, results in turns:
            yield ids
            ids = peer.bridge_to_next_turn(ids, sample, results, tools=TOOLS).token_ids
        yield None

    return play


def time_episodes(path, model, folder, way, figure):
    """The median over all episodes but the first, in which both sides set themselves up."""
    import corebpe

    encoding = corebpe.from_file(folder)
    if way == "renderers":
        play = with_renderers(renderer(model, folder))
    else:
        play = with_corebpe(encoding, way == "corebpe")
    figures = []
    for turns in episodes(path, encoding):
        times = [time.perf_counter(), *(time.perf_counter() for _ in play(turns))]
        times.append(time.perf_counter())
        # Setting up and freeing an episode count for the whole, but for no turn.
        start, end = times[1 + EDGE] - times[1], times[-2] - times[-2 - EDGE]
        found = {"start": 1e6 * start / EDGE, "end": 1e6 * end / EDGE}
        figures.append(found.get(figure, 1e3 * (times[-1] - times[0])))
    return statistics.median(figures[1:])


def for_each_model(paths):
    for model, write in WRITERS.items():
        with tempfile.TemporaryDirectory() as folder:
            yield model, partial(fresh, time_episodes, paths[0], model, write(Path(folder)))


def whole(paths, rounds):
    """Milliseconds for an episode on 1 core. Each side gives the whole prompt for every turn."""
    for model, run in for_each_model(paths):
        found = take_turns(rounds, {way: partial(run, way, "") for way in ("renderers", "corebpe")})
        report(model, found, found["renderers"] / found["corebpe"])


def turns(paths, rounds):
    """Microseconds for a turn at the start and at the end, with and without reading `ids`."""
    for model, run in for_each_model(paths):
        for way in ("renderers", "corebpe", "corebpe without ids"):
            found = take_turns(rounds, {edge: partial(run, way, edge) for edge in ("start", "end")})
            report(f"{model}, {way}", found, found["end"] / found["start"])


if __name__ == "__main__":
    harness.main(__doc__, [whole, turns])
