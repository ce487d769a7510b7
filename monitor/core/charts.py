"""Control charts: statistics of a window, smoothed and held against their limits."""

import numpy as np

from monitor.core.projections import Principal, Projection
from monitor.core.stages import Frozen
from monitor.core.tracks import Fields, Tracks


class Charts(Frozen):
    """EWMA charts side by side, one a column."""

    weight: float
    usual: np.ndarray  # where a chart starts
    ceilings: np.ndarray  # on what enters, so that no value is remembered for long
    limits: np.ndarray

    def follow(
        self, tracks: Tracks, field: str, values: np.ndarray, active: np.ndarray, reset: np.ndarray
    ) -> np.ndarray:
        """Smoothed values over their limits. A chart stands still in rows that are not active."""
        excess = values.clip(-self.ceilings, self.ceilings)
        excess -= self.usual
        excess[reset] = 0
        smoothed = tracks.smooth(field, excess, np.where(reset, 1, active * self.weight))
        smoothed += self.usual
        smoothed /= self.limits
        return smoothed


class Probe(Frozen):
    """A slow chart for one known fault that is too weak for the general ones: a shift or a swing along a direction."""

    fault: str
    direction: np.ndarray
    swing: float | None  # For a swing, the weight of the EWMA that is applied before squaring.
    chart: Charts

    def fields(self, key: str) -> Fields:
        return [(key, float, (1,)), (f"{key}_swing", float)]

    def statistic(self, tracks: Tracks, key: str, along: np.ndarray, active: np.ndarray) -> np.ndarray:
        if self.swing is not None:
            along = tracks.smooth(f"{key}_swing", along.clip(-8, 8), active * self.swing) ** 2
        return along[:, None]


class ProjectedDistance(Frozen):
    """The method's own statistics: Hotelling's T² in its space and, for PCA, the SPE outside it."""

    projection: Projection
    centre: np.ndarray
    whitener: np.ndarray

    def statistics(self, window: np.ndarray) -> np.ndarray:
        errors = [(self.projection.apply(window) - self.centre) @ self.whitener]
        if isinstance(self.projection, Principal):
            errors.append(self.projection.residual(window))
        return np.column_stack([np.einsum("nd,nd->n", error, error) / error.shape[1] for error in errors])
