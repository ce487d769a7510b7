"""The table that `score` writes."""

from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from monitor.core.alarms import State
from monitor.core.decisions import NONE, Decisions, Event, needs_review
from monitor.core.model import Model
from monitor.data.atomic import replacing
from monitor.data.cells import as_text


def write_scores(
    path: Path, model: Model, scored: Iterable[tuple[str, Decisions]], probabilities: bool
) -> None:
    table = pa.concat_tables(score_table(model, file, decisions, probabilities) for file, decisions in scored)
    with replacing(path) as file:
        # Arrow quotes all text or none, and few names need it.
        words = (*model.names, *model.channels, *pc.unique(table["file"]).to_pylist())
        quoting = "needed" if any(set(word) & set(',"\r\n') for word in words) else "none"
        pyarrow.csv.write_csv(
            table, file, pyarrow.csv.WriteOptions(quoting_style=quoting, quoting_header=quoting)
        )


def write_events(path: Path, events: list[Event]) -> None:
    with replacing(path) as file:
        file.write(msgspec.json.Encoder().encode_lines(events))


def score_table(model: Model, file: str, decisions: Decisions, probabilities: bool) -> pa.Table:
    alarm = decisions.alarm
    columns = {
        "file": _words([file], np.zeros(len(alarm), int)),
        "timestamp": _timestamps(decisions.times),
        "state": _words([state.name.lower() for state in State], decisions.state),
        "alarm": alarm.astype(np.int8),
        "score": pa.array(decisions.score.round(4), from_pandas=True),
        "diagnosis": _words(model.names, decisions.diagnosis),
        "confidence": decisions.confidence.round(4),
        "top_channels": _channel_lists(model, decisions),
        "needs_review": (alarm & needs_review(decisions.diagnosis, decisions.confidence, model)).astype(
            np.int8
        ),
        "warning": decisions.warning.astype(np.int8),
    }
    if probabilities:
        chances = decisions.probabilities.round(4).T
        columns |= {f"p_{name}": chance for name, chance in zip(model.names, chances, strict=True)}
    return pa.table(columns)


def _words(words: Iterable[str], indices: np.ndarray) -> pa.Array:
    return pa.array([as_text(word) for word in words], pa.string()).take(
        pa.array(indices, mask=indices == NONE)
    )


def _timestamps(times: np.ndarray) -> pa.Array:
    text = pc.utf8_rtrim(pc.utf8_rtrim(pa.array(times, pa.timestamp("ns")).cast(pa.string()), "0"), ".")
    return pc.binary_join_element_wise(pc.binary_replace_slice(text, 10, 11, "T"), "Z", "")


def _channel_lists(model: Model, decisions: Decisions) -> pa.Array:
    tops = decisions.top_channels[decisions.alarm]
    keys = np.ravel_multi_index(tuple(tops.T), (len(model.channels) + 1,) * tops.shape[1], mode="wrap")
    _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
    indices = np.full(len(decisions.alarm), NONE)
    indices[decisions.alarm] = which
    return _words(
        ("|".join(model.channels[c] for c in top if c != NONE) for top in tops[firsts].tolist()), indices
    )
