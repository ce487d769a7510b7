"""Control charts: statistics of a window, smoothed and held against their limits."""

from typing import Any

import numpy as np

from monitor.core.projections import Principal, Projection
from monitor.core.stages import Frozen, Weight
from monitor.core.tracks import Fields, Tracks

ROUNDED_AFTER = 3  # rows in succession
JUMP_MEMORY = 0.9999  # a row
WIDEST_SWING = 10.0  # deviations


class Charts(Frozen):
    """EWMA charts side by side, one a column."""

    weight: Weight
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


class Wandering(Frozen):
    """The channels whose level charts are widened for drift. What one gains in a sudden step is no drift."""

    channels: np.ndarray
    widening: np.ndarray
    sudden: np.ndarray  # the least step that is, scaled

    def fields(self) -> Fields:
        shape = self.channels.shape
        return [("wandering_level", float, shape), ("jumped", float, shape), ("has_jumped", bool)]

    def weigh_jumps(
        self, tracks: Tracks, cells: np.ndarray, steps: np.ndarray
    ) -> tuple[Any, np.ndarray] | None:
        """Where to add what to the levels, to undo the widening for their jumps. `cells` still have holes."""
        levels = cells.take(self.channels, axis=1)
        moves = levels - tracks.previous("wandering_level", levels)
        sudden = np.abs(moves) > self.sudden
        sudden[np.isinf(steps)] = False
        jumping = np.zeros(len(levels), bool)
        jumping[np.flatnonzero(sudden) // len(self.channels)] = True
        rows = np.flatnonzero(tracks.hold("has_jumped", jumping, jumping))
        if not len(rows):
            return None
        if len(rows) < len(levels):
            tracks, levels, moves, sudden = tracks.only(rows), levels[rows], moves[rows], sudden[rows]
        jumped = tracks.recur("jumped", np.full(len(rows), JUMP_MEMORY), np.where(sudden, moves, 0))
        big = row, column = np.divmod(np.flatnonzero(jumped * levels > self.sudden**2 / 4), levels.shape[1])
        still_there = np.copysign(np.minimum(np.abs(jumped[big]), np.abs(levels[big])), levels[big])
        return (rows[row], self.channels[column]), (self.widening[column] - 1) * still_there


class Probe(Frozen):
    """A chart for a known fault that the general ones miss: a shift or a swing along a direction."""

    fault: str
    direction: np.ndarray  # in the window, scaled to unit variance when healthy
    swing: Weight | None  # For a swing, the weight of the EWMA that comes before squaring.
    chart: Charts
    fine_cells: np.ndarray  # It reads these more closely than a hole can be filled, and rests without them.
    fine_channels: np.ndarray  # It reads the last digits of these,
    coarse_steps: np.ndarray  # and rests while one of them arrives rounded to its step.

    def fields(self, key: str) -> Fields:
        rounded = (f"{key}_rounded", np.int32, self.fine_channels.shape)
        return [(key, float, (1,)), (f"{key}_swing", float), rounded]

    def can_read(self, tracks: Tracks, key: str, values: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """`cells` still have their holes."""
        rounded = is_multiple(values.take(self.fine_channels, axis=1), self.coarse_steps)
        coarse = (tracks.streak(f"{key}_rounded", rounded) >= ROUNDED_AFTER).any(axis=1)
        return ~(coarse | np.isnan(cells.take(self.fine_cells, axis=1)).any(axis=1))

    def follow(
        self,
        tracks: Tracks,
        key: str,
        cells: np.ndarray,
        readable: np.ndarray,
        active: np.ndarray,
        reset: np.ndarray,
    ) -> np.ndarray:
        statistic = swung(tracks, f"{key}_swing", cells @ self.direction * readable, self.swing, active)
        return self.chart.follow(tracks, key, statistic, active, reset)[:, 0]


def swung(
    tracks: Tracks, field: str, along: np.ndarray, swing: float | None, active: np.ndarray | bool
) -> np.ndarray:
    """A probe's statistic, as one column."""
    if swing is not None:
        along = tracks.smooth(field, along.clip(-WIDEST_SWING, WIDEST_SWING), active * swing) ** 2
    return along[:, None]


def is_multiple(values: np.ndarray, steps: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        multiples = values / steps
        return np.abs(multiples - multiples.round()) < 0.01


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
