"""Limits for a false alarm rate, from statistics of normal rows that the model had not seen.

A limit is a prediction bound: Student's t, with as many degrees of freedom as the smoothed and autocorrelated
history is worth. `chance` is always the share of healthy rows that one chart may put over its limit.
"""

import numpy as np
from msgspec.structs import replace
from scipy import fft, special

from monitor.core.charts import Charts
from monitor.core.tracks import one_track

CEILING = 3.0  # What enters a chart is capped at this many times the way from its usual value to its limit.
RELEASE = 0.9


def ewma(values: np.ndarray, weight: float) -> np.ndarray:
    return one_track([("ewma", float, values.shape[1:])], len(values)).smooth("ewma", values, weight)


def follow(charts: Charts, statistics: np.ndarray) -> np.ndarray:
    tracks = one_track([("charts", float, charts.limits.shape)], len(statistics))
    active = np.ones(len(statistics), bool)
    return charts.follow(tracks, "charts", statistics, active, ~active)


def alarmed(score: np.ndarray) -> np.ndarray:
    return one_track([("latch", bool)], len(score)).hold("latch", score > 1, (score > 1) | (score < RELEASE))


def effective_rows(series: np.ndarray) -> np.ndarray:
    """How many independent rows each column is worth: its length over its autocorrelation time."""
    rows, length = len(series), fft.next_fast_len(2 * len(series), real=True)
    spectrum = fft.rfft((series - series.mean(axis=0)).T, length)
    covariance = fft.irfft(spectrum.real**2 + spectrum.imag**2, length)[:, : rows // 2].T
    correlation = covariance / (covariance[0] + 1e-300)
    time = 2 * (correlation * np.minimum.accumulate(correlation > 0)).sum(axis=0) - 1
    return rows / np.maximum(time, 1)


def prediction_factor(chance: np.ndarray | float, rows: np.ndarray) -> np.ndarray:
    """In deviations above the mean. The variance of an EWMA is known about twice as well as its mean."""
    return -special.stdtrit(np.maximum(2 * rows, 5), chance)


def square_charts(
    squares: np.ndarray, weight: float, chance: np.ndarray | float, least: np.ndarray | float
) -> Charts:
    """Charts of squared errors. No limit is below that of a normal error whose variance is `least`."""
    degrees = (2 - weight) / weight
    lowest = least * special.chdtri(degrees, chance) / degrees + 1e-9
    limits = np.maximum(np.quantile(squares, 0.95, axis=0), lowest)
    usual, ones = np.zeros(len(limits)), np.ones(len(limits))
    for _ in range(4):  # What enters a chart is capped by its limit, which depends on what enters.
        ceilings = usual + CEILING * (limits - usual)
        usual = np.minimum(squares, ceilings).mean(axis=0)
        # The cube root of a sum of squares is close to normal.
        roots = np.cbrt(follow(Charts(weight, usual, ceilings, ones), squares))
        rows = effective_rows(roots)
        spread = roots.std(axis=0) * np.sqrt(1 + 1 / rows)
        limits = np.maximum((roots.mean(axis=0) + prediction_factor(chance, rows) * spread) ** 3, lowest)
    return Charts(weight, usual, usual + CEILING * (limits - usual), limits)


def level_charts(levels: np.ndarray, weight: float, chance: float, wander: np.ndarray) -> Charts:
    """Charts of scaled values, either side of zero. `wander` widens each."""
    smoothed = ewma(levels.clip(-6, 6), weight)
    spread = np.maximum(smoothed.std(axis=0), 0.5 * np.sqrt(weight / (2 - weight)))
    rows = effective_rows(smoothed).clip(min=10)
    limits = prediction_factor(chance / 2, rows) * np.minimum(1 + 6 / rows, 1.2) * spread * wander
    return Charts(weight, np.zeros(len(limits)), CEILING * limits, limits)


def joined(*parts: Charts) -> Charts:
    columns = ([getattr(part, field) for part in parts] for field in ("usual", "ceilings", "limits"))
    return Charts(parts[0].weight, *map(np.concatenate, columns))


def widened(charts: Charts, factor: float | np.ndarray) -> Charts:
    return replace(charts, ceilings=charts.ceilings * factor, limits=charts.limits * factor)


def backtest(charts: Charts, statistics: np.ndarray, far: float) -> tuple[Charts, np.ndarray]:
    """Widen the charts that have heavy tails, until together they keep to `far`. Also the score."""
    ratios = np.abs(follow(charts, statistics))
    while alarmed(ratios.max(axis=1)).mean() > far:
        over = np.count_nonzero(ratios > 1, axis=0)
        worst = over >= over.max() / 3
        charts = widened(charts, np.where(worst, 1.1, 1))
        some = Charts(charts.weight, charts.usual[worst], charts.ceilings[worst], charts.limits[worst])
        ratios[:, worst] = np.abs(follow(some, statistics[:, worst]))
    return charts, ratios.max(axis=1)
