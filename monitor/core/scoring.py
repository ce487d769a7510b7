"""The engine, run over a whole recording."""

from dataclasses import fields
from typing import Any

import numpy as np

from monitor.core.decisions import Decisions
from monitor.core.engine import Engine
from monitor.core.model import Model
from monitor.core.run import Run

CHUNK_ROWS = 4096  # Enough to share the cost of a step, and few enough for the processor's cache.


def score_run(model: Model, run: Run) -> Decisions:
    """One decision for each of the run's rows."""
    engine = Engine(model)
    slot, values = engine.slots([run.name]), run.select(model.channels)
    chunks = []
    for start in range(0, max(len(run), 1), CHUNK_ROWS):
        times = run.times[start : start + CHUNK_ROWS]
        chunks.append(engine.step(slot.repeat(len(times)), times, values[start : start + CHUNK_ROWS]))
    joined: dict[str, Any] = {}
    for field in fields(Decisions):
        parts = [getattr(chunk, field.name) for chunk in chunks]
        if isinstance(parts[0], np.ndarray):
            joined[field.name] = np.concatenate(parts)
    joined["rows"] = np.arange(len(run))
    return Decisions(**joined, events=[e for chunk in chunks for e in chunk.events], duplicates=0, late=0)
