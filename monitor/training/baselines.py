"""Fit each mode's baseline, and find what it says of normal rows that it has not seen."""

from collections.abc import Iterator

import numpy as np

from monitor.core.baseline import Baseline
from monitor.core.process import general_statistics
from monitor.training.allowance import Allowance
from monitor.training.windows import Examples

FOLDS = 10
# A held-out block keeps this much weight. A valve that opened once, in that block, would otherwise wreck
# every channel's prediction there, and with it their limits, though the finished model has seen it.
GLIMPSE = 0.04


def folds(cells: np.ndarray, count: int = FOLDS) -> Iterator[tuple[slice, np.ndarray]]:
    """Each contiguous block of centred rows, with the covariance of all the others."""
    edges = np.linspace(0, len(cells), count + 1).astype(int)
    gram, share = cells.T @ cells, 1 - GLIMPSE
    for held in map(slice, edges[:-1], edges[1:]):
        block = cells[held]
        yield held, (gram - share * (block.T @ block)) / (len(cells) - share * len(block))


def fit_baselines(normal: Examples, allowance: Allowance) -> tuple[tuple[Baseline, ...], np.ndarray]:
    """Also the general statistics, out of fold. Fills the examples' holes."""
    baselines, statistics = [], np.empty((len(normal), 2 * len(allowance.noise) + 1))
    for mode in range(normal.mode.max() + 1):
        rows = np.flatnonzero(normal.mode == mode)
        raw = normal.cells[rows]
        cells = normal.cells[rows] = _completed(raw, allowance)
        baselines.append(_baseline(cells.T @ cells / len(cells), len(cells), allowance))
        for held, covariance in folds(cells):
            baseline, unseen = _baseline(covariance, len(cells), allowance), raw[held].copy()
            baseline.fill(unseen)
            statistics[rows[held]] = general_statistics(baseline, unseen)
    return tuple(baselines), statistics


def _baseline(covariance: np.ndarray, rows: int, allowance: Allowance) -> Baseline:
    width = len(covariance)
    # With nearly as many cells as rows, the sample covariance is all but singular.
    ridge = min(max(0.0, width / rows - 0.4) ** 2, 1) * np.eye(width)
    precision = np.linalg.inv(covariance + allowance.covariance(width) + ridge)
    return Baseline((precision + precision.T) / 2, len(allowance.noise))


def _completed(raw: np.ndarray, allowance: Allowance) -> np.ndarray:
    """The windows with their holes filled, by turns of fitting and filling."""
    whole = ~np.isnan(raw).any(axis=1)
    if whole.all():
        return raw
    enough = whole.mean() > 0.5
    cells = raw[whole] if enough else np.nan_to_num(raw)
    for _ in range(1 if enough else 3):
        baseline = _baseline(cells.T @ cells / len(cells), len(cells), allowance)
        cells = raw.copy()
        baseline.fill(cells)
    return cells
