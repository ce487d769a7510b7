"""Fit how the tags of one regime move together: on all its rows, and on all but each block of them."""

from collections.abc import Iterator

import numpy as np

from monitor.core.process.baselines import Relations
from monitor.core.rules import Rules
from monitor.training.curves import Curves
from monitor.training.series import blocks, effective_rows, ewma

# The slow predictions are judged on long blocks, since they must hold on days unlike any in the history.
SLOW_FOLDS, FAST_FOLDS = 5, 10
# For the fast ones a held-out block keeps this much weight. A valve that opened once, in that block, would
# otherwise wreck every prediction there, and so every limit, though the finished model has seen it.
GLIMPSE = 0.04
CROWDED = 0.4  # values in a window for each row, from which the covariance needs a ridge
FLOOR = 1e-4  # on a value's variance: some tags are exact functions of others, up to rounding
ROW_FLOOR = 1e-3  # the same for the slow predictions, which must not lean on such fine differences
WEAR_FLOOR = 0.1  # and for wear, since sensors drift apart by a third of a deviation without any
FEW_SWINGS = 20  # A tag that is worth fewer independent rows has not shown how far it can go.
DRIFT = 0.3  # the share of that doubt which the fast charts allow for
FURTHEST = 100
UNKNOWN_VARIANCE = 1e14  # more than the square of any scaled value


class Allowance:
    """Variance that the history does not show, and that later data will have."""

    def __init__(self, rows: np.ndarray, constant: np.ndarray) -> None:
        """`rows` are scaled, complete and in time order."""
        self.tags = rows.shape[1]
        # A tag that stands still in this regime has a stand-in deviation. One that always does has none.
        self.noise = np.where(constant, UNKNOWN_VARIANCE, rows.std(axis=0) < 1e-6)
        # Tags that wander together keep their relation, so drift is what each does apart from the others.
        precision = np.linalg.inv(rows.T @ rows / len(rows) + 0.01 * np.eye(self.tags))
        further, variance = wander(rows @ precision / precision.diagonal())
        self.drift = DRIFT * variance * (further**2 - 1)

    def covariance(self, width: int, floor: float = FLOOR) -> np.ndarray:
        """Of a window. Drift moves all of a tag's values together."""
        rows = width // self.tags
        return np.diag(np.tile(self.noise + floor, rows)) + np.kron(
            np.ones((rows, rows)), np.diag(self.drift)
        )


class RelationsFit:
    def __init__(self, windows: np.ndarray, constant: np.ndarray) -> None:
        """`windows` are scaled, complete and in time order."""
        self.windows, self.tags = windows, len(constant)
        self.rows, self.gram = windows[:, : self.tags], windows.T @ windows
        self.allowance = Allowance(self.rows, constant)
        slowly = ewma(self.rows, Rules().wear_weight)
        self.wandering = slowly.T @ slowly / len(slowly)
        self.slow_blocks = blocks(len(windows), SLOW_FOLDS)
        self.slow_folds = [self._row_gaussian(held) for held in self.slow_blocks]
        self.curves = Curves(self.rows, self.slow_blocks, self.slow_folds)

    def whole(self) -> Relations:
        nothing = slice(0)
        window = window_precision(
            self.gram / len(self.windows), len(self.windows), self.allowance.covariance(len(self.gram))
        )
        _, row = self._row_gaussian(nothing)
        return Relations(window, row, self._wear(row), self.wandering, *self.curves.whole(row))

    def folds(self) -> Iterator[tuple[slice, np.ndarray, Relations]]:
        """Each block, with the mean and the relations of the rows outside it."""
        total, width = self.windows.sum(axis=0), len(self.gram)
        # With nearly as many values as rows, even a glimpse of a block is enough to fit it.
        glimpse = GLIMPSE if width < CROWDED * len(self.windows) else 0
        allowance, share = self.allowance.covariance(width), 1 - glimpse
        for number, (slow, (mean, row)) in enumerate(zip(self.slow_blocks, self.slow_folds, strict=True)):
            wear, curves = self._wear(row), self.curves.fold(number)
            for part in blocks(slow.stop - slow.start, max(FAST_FOLDS // len(self.slow_blocks), 2)):
                held = slice(slow.start + part.start, slow.start + part.stop)
                block, centre = self.windows[held], np.tile(mean, width // self.tags)
                count = len(self.windows) - share * len(block)
                cross = np.outer((total - share * block.sum(axis=0)) / count, centre)
                moments = (
                    (self.gram - share * block.T @ block) / count - cross - cross.T + np.outer(centre, centre)
                )
                yield (
                    held,
                    mean,
                    Relations(
                        window_precision(moments, len(self.windows), allowance),
                        row,
                        wear,
                        self.wandering,
                        *curves,
                    ),
                )

    def _row_gaussian(self, held: slice) -> tuple[np.ndarray, np.ndarray]:
        block, count = self.rows[held], len(self.rows) - len(self.rows[held])
        mean = (self.rows.sum(axis=0) - block.sum(axis=0)) / count
        covariance = (self.gram[: self.tags, : self.tags] - block.T @ block) / count - np.outer(mean, mean)
        return mean, window_precision(covariance, count, np.diag(self.allowance.noise + ROW_FLOOR))

    def _wear(self, row: np.ndarray) -> np.ndarray:
        """Whitened as single rows are, a smoothed row has little noise, and a joint move stands out."""
        return np.linalg.inv(np.linalg.inv(row) + self.allowance.covariance(self.tags, WEAR_FLOOR))


def folds(cells: np.ndarray, count: int = FAST_FOLDS) -> Iterator[tuple[slice, np.ndarray]]:
    """Each block of centred rows, with the covariance of all the others."""
    gram, share = cells.T @ cells, 1 - GLIMPSE
    for held in blocks(len(cells), count):
        block = cells[held]
        yield held, (gram - share * (block.T @ block)) / (len(cells) - share * len(block))


def window_precision(covariance: np.ndarray, rows: int, allowance: np.ndarray) -> np.ndarray:
    # With nearly as many values as rows, the sample covariance is all but singular.
    ridge = min(max(0.0, len(covariance) / rows - CROWDED) ** 2, 1)
    if ridge:  # The middle eigenvalue is that of the noise. A greater ridge would blur what the rows do show.
        ridge = min(ridge, float(np.median(np.linalg.eigvalsh(covariance)[-rows:])))
    precision = np.linalg.inv(covariance + allowance + ridge * np.eye(len(covariance)))
    return (precision + precision.T) / 2


def plain_relations(window: np.ndarray, tags: int) -> Relations:
    """With a window's precision, and nothing learned of the rest."""
    return Relations(
        window,
        np.eye(tags),
        np.eye(tags),
        np.eye(tags),
        np.zeros((tags, 0)),
        np.zeros((tags, 0, tags)),
        np.ones(tags),
        np.ones((0, tags)),
    )


def wander(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many times further than in the history each column's level may move, and that level's variance.

    A smooth signal that has completed few swings shows only a piece of a longer movement. Noise does not
    wander, and nor does a signal that has swung back often.
    """
    smoothed = ewma(rows.clip(-6, 6), 0.15)
    noise_share = (np.diff(rows, axis=0).var(axis=0) / 2 + 1e-9) / (rows.var(axis=0) + 1e-9)
    power = np.minimum((FEW_SWINGS / effective_rows(smoothed)) ** 2, 2)
    return np.minimum(noise_share.clip(max=1) ** -power, FURTHEST), smoothed.var(axis=0)
