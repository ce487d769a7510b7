"""Stored engine records, and what is left of them when the model is replaced.

Windows and smoothing mean nothing to another model, so the asset warms up again. Its place in time and its open
alarm carry over: the alarm keeps its id and stays open until the new model sees the asset recover.
"""

import ast

import msgspec
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from monitor.core.decisions import NONE
from monitor.core.engine import Engine
from monitor.core.run import UNKNOWN

CARRIED = ("time", "state", "alarm", "latch", "episode", "onset", "unusual", "warning", "blind")
NAMED = ("diagnosis", "announced", "announced_before")


class Layout(msgspec.Struct, frozen=True):
    """All that it takes to read records without their model."""

    digest: str
    fields: str
    names: tuple[str, ...]
    channels: tuple[str, ...]


def layout_of(engine: Engine, digest: str) -> Layout:
    return Layout(
        digest, repr(dtype_to_descr(engine.memory.dtype)), engine.model.names, engine.model.channels
    )


def read_records(stored: bytes, layout: Layout, engine: Engine, digest: str) -> np.ndarray:
    """Records for this engine, from those of any."""
    if layout == layout_of(engine, digest):
        return np.frombuffer(stored, engine.memory.dtype)
    old: np.ndarray = np.frombuffer(stored, descr_to_dtype(ast.literal_eval(layout.fields)))
    new: np.ndarray = np.zeros(len(old), engine.memory.dtype)
    model = engine.model
    for field in CARRIED:
        new[field] = old[field]
    new["score"] = new["last_score"] = np.nan

    known = [model.names.index(name if name in model.names else UNKNOWN) for name in layout.names]
    renamed = np.array([*known, NONE])  # NONE, as an index, picks the last.
    for field in NAMED:
        new[field] = renamed[old[field]]
    finding, rows = new["finding"], np.arange(len(old))
    finding["diagnosis"], finding["top_channels"] = renamed[old["finding"]["diagnosis"]], NONE
    finding["probabilities"][rows, finding["diagnosis"]] = old["finding"]["probabilities"].max(axis=1)
    if layout.channels == model.channels:
        new["sensors"] = old["sensors"]
        for field in ("top_channels", "actual", "expected"):
            finding[field] = old["finding"][field]
    return new
