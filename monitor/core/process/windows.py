"""The frozen scaler and the sliding window."""

from typing import NamedTuple

import numpy as np

from monitor.core.compiled import Record, inlined, record_type
from monitor.core.process.regimes import scale

WINDOW = record_type([("age", np.int64), ("regime", np.int64)])  # The age counts rows before the newest.


class Sample(NamedTuple):
    """One row on its way through the detector. All but the last two have one entry a tag."""

    sensors: np.ndarray
    means: np.ndarray
    scales: np.ndarray
    trusted: np.ndarray
    cells: np.ndarray
    window: np.ndarray  # scaled, with the newest row first
    past: np.ndarray  # the same with its holes, which the asset keeps for its next row


@inlined
def slide(rules: Record, regime: int, state: Record, row: Record, sample: Sample) -> None:
    """Fills the window, and marks the row if it is ready to be scored."""
    _, means, scales, trusted, cells, window, past = sample
    tags, width = len(trusted), len(window)
    broken = row.steps > rules.pause or regime != state.regime
    state.age = -1 if row.off else 0 if np.isinf(row.steps) or row.stopped else state.age + 1
    state.regime = regime
    row.ready = state.age >= width // tags - 1 and not (row.blind or row.stalled or row.stopped)

    for tag in range(tags):
        window[tag] = np.nan if row.stalled else scale(trusted[tag], means[tag], scales[tag])
        if broken:  # The step to another regime, or across a pause, is not the tag's own.
            cells[tag].jitter = 0
        if cells[tag].undoes_spike:
            past[tag] = np.nan
    for place in range(tags, width):
        window[place] = np.nan if broken else past[place - tags]
    for place in range(width):
        past[place] = window[place]


@inlined
def keep(sample: Sample) -> None:
    """Later windows hold the newest row as it was forgiven and mended."""
    for tag in range(len(sample.trusted)):
        if not np.isnan(sample.past[tag]):
            sample.past[tag] = sample.window[tag]
