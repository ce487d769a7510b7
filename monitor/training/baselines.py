"""Fit each mode's baseline, and find what it says of normal rows that it has not seen."""

from collections.abc import Iterator

import numpy as np

from monitor.core.baseline import Baseline
from monitor.core.charts import is_multiple
from monitor.core.process import general_statistics
from monitor.core.windows import Windower
from monitor.training.limits import effective_rows, ewma
from monitor.training.windows import Examples

FOLDS = 10
GLIMPSE = 0.04
DRIFT_BLOCKS = 10
FLOOR = 1e-4  # Some channels are exact functions of others, up to rounding.
COARSEST = 1e-2
FEW_SWINGS, PW, DC, DE, RG = 20, 2, 0.3, 2, 0.01


class Allowance:
    """Variance that the history does not show but that later data will have."""

    def __init__(self, rows: np.ndarray, means: np.ndarray, scales: np.ndarray) -> None:
        # A gateway may round to four digits what the historian kept in full.
        self.fourth_digit = 10 ** (np.floor(np.log10(np.abs(means) + scales)) - 3)
        self.rounding = np.minimum((self.fourth_digit / scales) ** 2 / 12, COARSEST)
        self.has_more_digits = is_multiple(means + scales * rows, self.fourth_digit).mean(axis=0) < 0.3
        self.noise = np.maximum(self.rounding, FLOOR)
        self.wander, _ = wander(rows)
        precision = np.linalg.inv(rows.T @ rows / len(rows) + np.diag(self.noise + RG))
        own = rows @ precision / precision.diagonal()
        further, level = wander(own)
        self.drift = DC * level * (further**DE - 1)

    def covariance(self, width: int) -> np.ndarray:
        """Noise is each cell's own. Drift moves a channel's cells together."""
        rows = width // len(self.noise)
        return np.diag(np.tile(self.noise, rows)) + np.kron(np.ones((rows, rows)), np.diag(self.drift))

    def sample(self, count: int, width: int) -> np.ndarray:
        root = np.linalg.cholesky(self.covariance(width))
        return np.random.default_rng(0).standard_normal((count, width)) @ root.T


def wander(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many times further than in the history each channel's level may move, and that level's variance.

    A smooth channel that has completed few swings shows only a piece of a longer movement. Noise does not
    wander, and nor does a channel that has swung back often.
    """
    smoothed = ewma(rows.clip(-6, 6), 0.15)
    noise = (np.diff(rows, axis=0).var(axis=0) / 2 + 1e-9) / (rows.var(axis=0) + 1e-9)
    power = np.minimum((FEW_SWINGS / effective_rows(smoothed)) ** 2, PW)
    return np.minimum(noise.clip(max=1) ** -power, 100), smoothed.var(axis=0)


def folds(cells: np.ndarray, count: int = FOLDS) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Each contiguous block of rows, with the mean and the covariance of all the others."""
    edges = np.linspace(0, len(cells), count + 1).astype(int)
    total, gram = cells.sum(axis=0), cells.T @ cells
    for held in map(slice, edges[:-1], edges[1:]):
        block = cells[held]
        others = len(cells) - len(block)
        mean = (total - block.sum(axis=0)) / others
        yield (
            held,
            mean,
            (gram - (1 - GLIMPSE) * block.T @ block) / (others + GLIMPSE * len(block)) - np.outer(mean, mean),
        )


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
