"""Whether an alarm is like the fault that names it best, or like nothing known.

This looks at the whole window, since a projection drops whatever did not tell the known faults apart.
"""

import numpy as np

from monitor.core.stages import Frozen
from monitor.core.tracks import Fields, Tracks

WEIGHT = 0.05
WORST_SQUARE = 30.0
WORST_LOG = 4.0
SHARPNESS = 12.0
ESTABLISHED = 20  # A name that has fitted for longer is kept for a while, however far the fault then runs.


def squared_errors(errors: np.ndarray, pull: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """Near 1 for a row of the class: that of each cell given the others, and then that of the whole."""
    whole = np.einsum("nw,nw->n", pull, errors) / errors.shape[1]
    return np.column_stack((pull**2 / diagonal, whole))


def bounded(squares: np.ndarray, cell_limits: np.ndarray, whole_limits: np.ndarray) -> np.ndarray:
    """Errors on a scale that can be smoothed: a cell's fits below 1 and the whole's below 0."""
    cells = np.minimum(squares[:, :-1], WORST_SQUARE) / cell_limits[:, None]
    return np.column_stack((cells, np.log(squares[:, -1] / whole_limits + 1e-9).clip(-1, WORST_LOG)))


class Likeness(Frozen):
    """One entry for each centre of the class Gaussians."""

    means: np.ndarray
    precisions: np.ndarray
    cell_limits: np.ndarray
    whole_limits: np.ndarray
    patience: np.ndarray  # for each class: the rows of misfit that one fitting row makes up for

    def fields(self) -> Fields:
        return [("misfit", float, (self.means.shape[1] + 1,)), ("fitting_name", np.int64), ("credit", float)]

    def doubt(
        self,
        tracks: Tracks,
        window: np.ndarray,
        centre: np.ndarray,
        name: np.ndarray,
        telling: np.ndarray,
        raised: np.ndarray,
    ) -> np.ndarray:
        """The chance that each row's alarm is not what `name` says."""
        errors = window - self.means[centre]
        pull = np.empty_like(errors)
        for number in set(centre.tolist()):
            rows = (centre == number).nonzero()[0]
            pull[rows] = errors.take(rows, axis=0) @ self.precisions[number]
        squares = squared_errors(errors, pull, self.precisions.diagonal(axis1=1, axis2=2)[centre])
        added = (
            WEIGHT * telling[:, None] * bounded(squares, self.cell_limits[centre], self.whole_limits[centre])
        )
        added[raised, :-1] += 0.25  # An alarm starts as a fair fit.
        added[raised, -1] -= 0.5
        smoothed = tracks.recur("misfit", ~raised * (1 - WEIGHT * telling), added)
        misfit = np.maximum(np.log(smoothed[:, :-1].max(axis=1) + 1e-9), smoothed[:, -1])

        same = (name == tracks.previous("fitting_name", name)) & ~raised
        earned = telling * np.where(misfit < 0, 1, -1 / self.patience[name])
        established = tracks.recur("credit", 1.0 * same, earned) > ESTABLISHED
        misfit[established] = np.minimum(misfit[established], -0.1)
        return 0.5 + 0.5 * np.tanh(SHARPNESS * misfit / 2)
