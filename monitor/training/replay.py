"""What a trained model's namer sees of a run."""

import numpy as np

from monitor.core.model import Model
from monitor.core.run import Run
from monitor.core.scoring import CHUNK_ROWS
from monitor.core.tracks import Tracks


def windows_at(model: Model, run: Run, wanted: np.ndarray) -> np.ndarray:
    """The scaled windows of the rows marked `wanted`. The run must have rows."""
    memory, values = np.zeros(1, model.detector.fields()), run.select(model.channels)
    steps, parts = run.steps(model.period), []
    for start in range(0, len(run), CHUNK_ROWS):
        rows = slice(start, start + CHUNK_ROWS)
        tracks = Tracks(memory, np.zeros(len(steps[rows]), np.intp))
        parts.append(model.detector.assess(tracks, values[rows], steps[rows]).window[wanted[rows]])
    return np.concatenate(parts)
