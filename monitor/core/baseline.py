"""Normal behaviour in one mode: a Gaussian over a whole window.

Its precision matrix holds the regression of a row on the rows before it, and of each channel on the others.
"""

from functools import cached_property

import numpy as np

from monitor.core.stages import Frozen

FILLED_AT_ONCE, MANY_ROWS = 2048, 16
SOLVED_TOGETHER = 16  # Up to this many holes, a solve for each row is quicker than one for each pattern.


class Baseline(Frozen):
    precision: np.ndarray
    channels: int

    def fill(self, cells: np.ndarray) -> None:
        """Give each missing cell, in place, its expected value given the present ones."""
        for start in range(0, len(cells), FILLED_AT_ONCE):
            self._fill(cells[start : start + FILLED_AT_ONCE])

    def _fill(self, cells: np.ndarray) -> None:
        hole_rows, hole_columns = np.divmod(np.flatnonzero(np.isnan(cells)), cells.shape[1])
        cells[hole_rows, hole_columns] = 0
        counts = np.bincount(hole_rows)[hole_rows]
        for count in set(counts.tolist()):
            alike = counts == count
            rows, columns = hole_rows[alike][::count], hole_columns[alike].reshape(-1, count)
            if count <= SOLVED_TOGETHER and (len(rows) < MANY_ROWS or (columns != columns[0]).any()):
                self._fill_each(cells, rows, columns)
                continue
            patterns: dict[bytes, list[int]] = {}
            for index, pattern in enumerate(columns):
                patterns.setdefault(pattern.tobytes(), []).append(index)
            for same in patterns.values():
                self._fill_alike(cells, rows[same], columns[same[0]])

    def _fill_each(self, cells: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
        pull = self.precision[columns] @ cells[rows, :, None]
        among = self.precision[columns[:, :, None], columns[:, None, :]]
        cells[rows[:, None], columns] = -np.linalg.solve(among, pull)[:, :, 0]

    def _fill_alike(self, cells: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
        block = self.precision[columns]
        cells[rows[:, None], columns] = -np.linalg.solve(block[:, columns], block @ cells[rows].T).T

    def surprises(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Squared errors of the newest row, near 1 when healthy: each channel's given the rest, and all."""
        errors = cells @ self._regression
        whitened = errors @ self._whitener
        return np.square(errors, out=errors), np.einsum("nc,nc->n", whitened, whitened) / self.channels

    def reconstruct(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With each channel left out of the window in turn: the fall in distance, and its expected value."""
        pull, excess = self.excesses(cells)
        return np.einsum("cnl,cnl->nc", pull, excess), cells[:, : self.channels] - excess[:, :, 0].T

    def excesses(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By channel, row and lag: the distance's gradient, and the excess over what the others imply."""
        pull = (cells @ self.precision).reshape(len(cells), -1, self.channels).transpose(2, 0, 1).copy()
        return pull, pull @ self._own_covariances

    @cached_property
    def _regression(self) -> np.ndarray:
        return self.precision[:, : self.channels] / np.sqrt(self.precision.diagonal()[: self.channels])

    @cached_property
    def _whitener(self) -> np.ndarray:
        newest = self.precision[: self.channels, : self.channels]
        scale = np.sqrt(newest.diagonal())
        return np.linalg.inv(np.linalg.cholesky(newest / np.outer(scale, scale))).T.copy()

    @cached_property
    def _own_covariances(self) -> np.ndarray:
        step = self.channels
        return np.linalg.inv(np.array([self.precision[c::step, c::step] for c in range(step)]))
