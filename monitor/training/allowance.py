"""Variance that the history does not show, and that later data will have: rounding and drift."""

import numpy as np

from monitor.core.charts import is_multiple
from monitor.training.limits import effective_rows, ewma

FLOOR = 1e-4  # Some channels are exact functions of others, up to rounding.
COARSEST = 1e-2
FEW_SWINGS = 20
DRIFT = 0.3
FURTHEST = 100


class Allowance:
    def __init__(self, rows: np.ndarray, mode: np.ndarray, means: np.ndarray, scales: np.ndarray) -> None:
        """`rows` are scaled, complete and in time order. Variances are on their scale."""
        # A gateway may round to four digits what the historian kept in full.
        self.fourth_digit = 10 ** (np.floor(np.log10((np.abs(means) + scales).max(axis=0))) - 3)
        self.has_more_digits = (
            is_multiple(means[mode] + scales[mode] * rows, self.fourth_digit).mean(axis=0) < 0.3
        )
        self.rounding = np.minimum((self.fourth_digit / scales.min(axis=0)) ** 2 / 12, COARSEST)
        self.noise = np.maximum(self.rounding, FLOOR)
        self.wander, _ = _wander(rows)
        # Channels that wander together keep their relation, so drift is what each does apart from the others.
        precision = np.linalg.inv(rows.T @ rows / len(rows) + np.diag(self.noise + 0.01))
        further, variance = _wander(rows @ precision / precision.diagonal())
        self.drift = DRIFT * variance * (further**2 - 1)

    def covariance(self, width: int, noise: np.ndarray | float | None = None) -> np.ndarray:
        """Of a window. Noise is each cell's own, while drift moves all of a channel's cells together."""
        rows = width // len(self.noise)
        own = np.resize(self.noise if noise is None else noise, width)
        return np.diag(own) + np.kron(np.ones((rows, rows)), np.diag(self.drift))

    def sample(self, count: int, width: int) -> np.ndarray:
        return (
            np.random.default_rng(0).standard_normal((count, width))
            @ np.linalg.cholesky(self.covariance(width)).T
        )


def _wander(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many times further than in the history each column's level may move, and that level's variance.

    A smooth signal that has completed few swings shows only a piece of a longer movement. Noise does not
    wander, and nor does a signal that has swung back often.
    """
    smoothed = ewma(rows.clip(-6, 6), 0.15)
    noise_share = (np.diff(rows, axis=0).var(axis=0) / 2 + 1e-9) / (rows.var(axis=0) + 1e-9)
    power = np.minimum((FEW_SWINGS / effective_rows(smoothed)) ** 2, 2)
    return np.minimum(noise_share.clip(max=1) ** -power, FURTHEST), smoothed.var(axis=0)
