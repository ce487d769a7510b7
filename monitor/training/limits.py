"""Limits for a false alarm rate, from statistics of normal rows that the model had not seen.

Each chart's limit is a prediction bound: Student's t, with as many degrees of freedom as the smoothed and
autocorrelated history is worth. A backtest of all charts together then raises them if the tails are heavier.
"""

import numpy as np
from msgspec.structs import replace
from scipy import stats

from monitor.core.charts import Charts
from monitor.training.windows import one_track

CEILING = 3.0  # in limits
RELEASE = 0.9
EQ = 10


def follow(charts: Charts, statistics: np.ndarray) -> np.ndarray:
    tracks = one_track([("charts", float, charts.limits.shape)], len(statistics))
    active = np.ones(len(statistics), bool)
    return charts.follow(tracks, "charts", statistics, active, ~active)


def effective_rows(series: np.ndarray) -> np.ndarray:
    """How many independent rows each column is worth: its length over its autocorrelation time."""
    rows = len(series)
    power = np.abs(np.fft.rfft(series - series.mean(axis=0), 2 * rows, axis=0)) ** 2
    covariance = np.fft.irfft(power, axis=0)[: rows // 2]
    correlation = covariance / (covariance[0] + 1e-300)
    time = 2 * (correlation * np.minimum.accumulate(correlation > 0)).sum(axis=0) - 1
    return rows / np.maximum(time, 1)


def prediction_factor(chance: np.ndarray | float, rows: np.ndarray) -> np.ndarray:
    """In deviations above the mean. The variance of an EWMA is known about twice as well as its mean."""
    return stats.t.isf(chance, np.maximum(2 * rows, 5)) * np.sqrt(1 + 1 / rows)


def fit_charts(
    squares: np.ndarray, weight: float, chances: np.ndarray, least: np.ndarray, far: float
) -> Charts:
    """Charts of squared errors. `chances` is the share of healthy rows that each may put over its limit.

    `least` is the variance of a normal error whose limit a chart's may not go below.
    """
    degrees = (2 - weight) / weight
    lowest = least * stats.chi2.isf(chances, degrees) / degrees
    usual = np.maximum(np.median(squares, axis=0), 1e-12)
    limits = np.maximum(np.quantile(squares, 0.95, axis=0), usual)
    ones = np.ones(len(limits))
    for _ in range(6):  # What enters a chart is capped by its limit, which depends on what enters.
        usual = np.minimum(squares, CEILING * limits).mean(axis=0) + 1e-12
        smoothed = follow(Charts(weight, usual, CEILING * limits, ones), squares)
        roots = np.cbrt(smoothed)  # The cube root of a sum of squares is close to normal.
        factor = prediction_factor(chances, effective_rows(roots))
        limits = (roots.mean(axis=0) + factor * roots.std(axis=0)) ** 3
        limits = np.maximum.reduce([limits, lowest, np.quantile(smoothed, 1 - far / EQ, axis=0)]) + 1e-9
    return Charts(weight, usual, CEILING * limits, limits)


def widened(charts: Charts, factor: float | np.ndarray) -> Charts:
    return replace(charts, ceilings=charts.ceilings * factor, limits=charts.limits * factor)


def alarmed(score: np.ndarray) -> np.ndarray:
    return one_track([("latch", bool)], len(score)).hold("latch", score > 1, (score > 1) | (score < RELEASE))


def episodes(alarm: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(alarm, prepend=False) & alarm))


def ewma(values: np.ndarray, weight: float) -> np.ndarray:
    return one_track([("ewma", float, values.shape[1:])], len(values)).smooth("ewma", values, weight)
