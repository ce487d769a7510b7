"""Find, for each known fault that the general charts miss, a direction in which it shows.

Several kinds of direction are tried. Each is judged, and its limit set, on rows that it was not fitted to.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.linalg import eigh

from monitor.core.charts import Charts, Probe
from monitor.training.baselines import Allowance, folds
from monitor.training.limits import (
    alarmed,
    effective_rows,
    ewma,
    fit_charts,
    follow,
    prediction_factor,
    widened,
)

FOLDS = 8
FINEST = 1e-7  # the least variance of a cell
SWINGS = (1.0, 0.3)
WEIGHTS = (0.1, 0.05, 0.02)
FEWEST_ROWS = 80  # of a fault
FEWEST_EFFECTIVE_ROWS = 4  # of normal history, once smoothed
LEAST_GAIN = 0.15  # in the fault's detection rate
MARGIN = 1.0
DOUBT = 20
SPARE = (1, 1.2, 1.5, 2, 3, 4)


class Kind(NamedTuple):
    lags: int
    swing: float | None
    one_channel: bool


@dataclass(frozen=True)
class Innovations:
    """Maps from a window to what its newest row adds, learned from normal rows."""

    whitened: np.ndarray
    by_channel: np.ndarray
    healthy_moments: dict[float, np.ndarray]  # of the whitened ones, after each swing's EWMA

    @classmethod
    def of(cls, normal: np.ndarray, covariance: np.ndarray, allowance: Allowance, lags: int) -> "Innovations":
        channels = len(allowance.drift)
        width = (lags + 1) * channels
        newest = np.zeros((len(covariance), channels))
        drift = np.kron(np.ones((lags + 1, lags + 1)), np.diag(allowance.drift))
        newest[:width] = np.linalg.inv(covariance[:width, :width] + drift + FINEST * np.eye(width))[
            :, :channels
        ]
        whitened = newest @ np.linalg.inv(np.linalg.cholesky(newest[:channels])).T
        errors = normal @ whitened
        return cls(
            whitened,
            newest / np.sqrt(newest.diagonal()),
            {swing: _moments(errors, swing) for swing in SWINGS},
        )

    def direction(self, kind: Kind, faulty: np.ndarray) -> np.ndarray:
        if kind.swing is None:
            along = (faulty @ self.whitened).mean(axis=0)
        elif kind.one_channel:
            return self.by_channel[:, _moments(faulty @ self.by_channel, kind.swing).diagonal().argmax()]
        else:
            healthy = self.healthy_moments[kind.swing]
            along = eigh(_moments(faulty @ self.whitened, kind.swing), healthy + 0.3 * np.eye(len(healthy)))[
                1
            ][:, -1]
        return self.whitened @ along / (np.linalg.norm(along) or 1)


def _moments(errors: np.ndarray, swing: float) -> np.ndarray:
    smoothed = ewma(errors, swing)
    return smoothed.T @ smoothed / len(errors) * (2 - swing) / swing


def fit_probes(
    normal: np.ndarray, weak: dict[str, tuple[np.ndarray, np.ndarray]], allowance: Allowance, chance: float
) -> list[tuple[Probe, np.ndarray]]:
    """Each probe, with its score on the normal rows.

    `weak` gives each fault's windows, and which of them the general charts alarm on.
    """
    weak = {fault: rows for fault, rows in weak.items() if len(rows[0]) >= FEWEST_ROWS}
    if not weak:
        return []
    lags = sorted({1, normal.shape[1] // len(allowance.drift) - 1})
    forms = [(None, False), *((swing, one) for swing in SWINGS for one in (False, True))]
    kinds = [Kind(lag, *form) for lag in lags for form in forms]
    unseen = {
        (fault, kind): (np.empty(len(normal)), np.empty(len(weak[fault][0])))
        for fault in weak
        for kind in kinds
    }
    for number, (held, mean, covariance) in enumerate(folds(normal, FOLDS)):
        rest = np.delete(normal, held, axis=0)[-10_000:] - mean
        innovations = {lag: Innovations.of(rest, covariance, allowance, lag) for lag in lags}
        for (fault, kind), (healthy, faulty) in unseen.items():
            cells = weak[fault][0] - mean
            theirs = np.arange(len(cells)) * FOLDS // len(cells) == number
            direction = innovations[kind.lags].direction(kind, cells[~theirs])
            healthy[held], faulty[theirs] = (normal[held] - mean) @ direction, cells[theirs] @ direction

    innovations = {
        lag: Innovations.of(normal, normal.T @ normal / len(normal), allowance, lag) for lag in lags
    }
    probes = []
    for fault, (cells, caught) in weak.items():
        trials = [
            (
                float((alarmed(follow(widened(chart, spare), faulty)[:, 0]) | caught).mean())
                + 0.04 * np.log(spare),
                kind,
                widened(chart, spare),
                healthy,
            )
            for kind in kinds
            for chart, healthy, faulty in _charts(kind, *unseen[fault, kind], chance / len(weak))
            for spare in SPARE
        ]
        if DEBUG:
            print(
                fault,
                caught.mean(),
                [
                    (round(t[0], 2), tuple(t[1]), t[2].weight, t[2].limits.round(1).item())
                    for t in sorted(trials, key=lambda t: -t[0])[:4]
                ],
            )
        if trials and (best := max(trials, key=lambda trial: trial[0]))[0] >= caught.mean() + LEAST_GAIN:
            _, kind, chart, healthy = best
            direction = innovations[kind.lags].direction(kind, cells)
            noise = (direction.reshape(-1, len(allowance.rounding)) ** 2).sum(axis=0) * allowance.rounding
            fine = np.flatnonzero((noise > 0.05) & allowance.has_more_digits)
            probe = Probe(fault, direction, kind.swing, chart, fine, allowance.fourth_digit[fine])
            probes.append((probe, follow(chart, healthy)[:, 0]))
    return probes


DEBUG = False


def _charts(
    kind: Kind, healthy: np.ndarray, faulty: np.ndarray, chance: float
) -> Iterator[tuple[Charts, np.ndarray, np.ndarray]]:
    """A chart at each speed that the history can calibrate, with its statistic on both kinds of row."""
    healthy, faulty = (statistic_of(kind.swing, along) for along in (healthy, faulty))
    for weight in WEIGHTS:
        smoothed = ewma(healthy - healthy.mean(), weight)
        rows = np.minimum(effective_rows(smoothed), len(healthy) * weight / 2)
        if rows < FEWEST_EFFECTIVE_ROWS:
            continue
        if kind.swing is None:
            spread = np.maximum(smoothed.std(), healthy.std() * np.sqrt(weight / (2 - weight)))
            limit = max(healthy.mean(), 0) + MARGIN * prediction_factor(chance, rows) * spread
            chart = Charts(weight, np.zeros(1), limit + 3 * healthy.std(), limit)
        else:
            chart = fit_charts(healthy, weight, np.array([chance]), np.zeros(1), chance)
            chart = replace(chart, ceilings=np.maximum(chart.ceilings, 0))
        yield widened(chart, (1 + DOUBT / rows) ** (1 if kind.swing else 0.5)), healthy, faulty


def statistic_of(swing: float | None, along: np.ndarray) -> np.ndarray:
    return along[:, None] if swing is None else ewma(along.clip(-10, 10)[:, None], swing) ** 2
