"""Fit each mode's baseline, and find what it says of normal rows that it has not seen."""

from collections.abc import Iterator

import numpy as np

from monitor.core.baseline import Baseline
from monitor.core.process import general_statistics
from monitor.core.windows import Windower
from monitor.training.windows import Examples

FOLDS = 10
DRIFT_BLOCKS = 10
FLOOR = 1e-4  # Some channels are exact functions of others, up to rounding.
COARSEST = 1e-2
DP, DK = 1.0, 4.0


class Allowance:
    """Variance that the history does not show but that later data will have."""

    def __init__(self, rows: np.ndarray, means: np.ndarray, scales: np.ndarray) -> None:
        # A gateway may round to four digits what the historian kept in full.
        last_digit = 10 ** (np.floor(np.log10(np.abs(means) + scales)) - 3) / scales
        self.noise = np.clip(last_digit**2 / 12, FLOOR, COARSEST)
        self.drift = drift_variance(rows)

    def covariance(self, width: int) -> np.ndarray:
        """Noise is each cell's own. Drift moves a channel's cells together."""
        rows = width // len(self.noise)
        return np.diag(np.tile(self.noise, rows)) + np.kron(np.ones((rows, rows)), np.diag(self.drift))

    def sample(self, count: int, width: int) -> np.ndarray:
        root = np.linalg.cholesky(self.covariance(width))
        return np.random.default_rng(0).standard_normal((count, width)) @ root.T


def drift_variance(rows: np.ndarray) -> np.ndarray:
    """How far each channel's level may yet wander.

    The means of successive blocks of a steady channel are unrelated, and von Neumann's ratio is near 2. The lower
    it is, the more the history looks like a piece of a longer movement, whose size it understates.
    """
    means = np.array([block.mean(axis=0) for block in np.array_split(rows, DRIFT_BLOCKS)])
    variance = means.var(axis=0) + 1e-12
    ratio = (np.diff(means, axis=0) ** 2).mean(axis=0) / variance
    return variance * np.minimum((DP / (ratio + 1e-3)) ** DK, 1e3)


def folds(cells: np.ndarray, count: int = FOLDS) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Each contiguous block of rows, with the mean and the covariance of all the others."""
    edges = np.linspace(0, len(cells), count + 1).astype(int)
    total, gram = cells.sum(axis=0), cells.T @ cells
    for held in map(slice, edges[:-1], edges[1:]):
        block = cells[held]
        others = len(cells) - len(block)
        mean = (total - block.sum(axis=0)) / others
        yield held, mean, (gram - block.T @ block) / others - np.outer(mean, mean)


def baseline_of(covariance: np.ndarray, rows: int, allowance: Allowance) -> Baseline:
    width = len(covariance)
    # With about as many cells as rows, the sample covariance is all but singular.
    ridge = 0.1 * max(0.0, 2.6 * width / rows - 1.25) ** 2 * np.eye(width)
    precision = np.linalg.inv(covariance + allowance.covariance(width) + np.minimum(ridge, 1))
    return Baseline((precision + precision.T) / 2, len(allowance.noise))


def fit_baselines(
    normal: Examples, windower: Windower
) -> tuple[tuple[Baseline, ...], list[Allowance], np.ndarray]:
    """Fills the examples' holes. Also gives each mode's allowance, and the general statistics out of fold."""
    channels = windower.means.shape[1]
    baselines, allowances, statistics = [], [], np.empty((len(normal), 2 * channels + 1))
    for mode, (means, scales) in enumerate(zip(windower.means, windower.scales, strict=True)):
        rows = np.flatnonzero(normal.mode == mode)
        raw = normal.cells[rows]
        allowance = Allowance(np.nan_to_num(raw[:, :channels]), means, scales)
        cells = _completed(raw, allowance)
        baselines.append(baseline_of(cells.T @ cells / len(cells), len(cells), allowance))
        for held, mean, covariance in folds(cells):
            baseline, unseen = baseline_of(covariance, len(cells), allowance), raw[held] - mean
            baseline.fill(unseen)
            statistics[rows[held]] = general_statistics(baseline, unseen)
        normal.cells[rows] = cells
        allowances.append(allowance)
    return tuple(baselines), allowances, statistics


def _completed(raw: np.ndarray, allowance: Allowance) -> np.ndarray:
    """The windows with their holes filled, by turns of fitting and filling."""
    whole = ~np.isnan(raw).any(axis=1)
    if whole.all():
        return raw
    enough = whole.mean() > 0.5
    cells = raw[whole] if enough else np.nan_to_num(raw)
    for _ in range(1 if enough else 3):
        baseline = baseline_of(cells.T @ cells / len(cells), len(cells), allowance)
        cells = raw.copy()
        for block in np.array_split(cells, len(cells) // 4096 + 1):
            baseline.fill(block)
    return cells
