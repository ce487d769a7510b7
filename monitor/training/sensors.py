"""Learn what each healthy sensor does: its range, its steps, its digits, and how long it repeats a value."""

from collections.abc import Sequence

import numpy as np

from monitor.core.charts import OFF
from monitor.core.process.baselines import NEVER, SENSOR
from monitor.core.process.sensors import MULTIPLE
from monitor.core.rules import Rules
from monitor.training.history import History, is_normal
from monitor.training.series import columns_of, ewma

WILD = 100  # deviations past all that the history holds, at the least: no process leaps so far
SUDDEN = 8  # deviations of a healthy step, which even heavy-tailed noise seldom reaches
JUDGED_STEPS = 100_000  # More tell no better what a usual step is.
RARELY = 0.001  # the share of healthy rows in which a value may be doubted for repeating
LIVELY = 0.2  # In a channel that repeats less often, every repeat is doubted: it may be a held value.
SURELY_FROZEN = 20  # rows
FEW_CHANGES = 30  # A tag with fewer, such as a setpoint, has not shown its longest rest.
RESTING = 0.4  # the share of repeats from which a tag seems to report on change
EMPTIED = 0.1  # of a total, at most, is left after a reset
STEADY_SHARE, STEADY_ZERO = 0.01, 0.001  # A constant tag has no deviation: this share stands in, or this.
ERROR_CODES = (-900, 1e9)  # What was constant may take any value short of these, as a pump that starts does.


def fit_sensors(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """SENSOR records, from the healthy rows of a running plant. `others` are rows that it has also shown."""
    sensors = np.zeros(values.shape[1], SENSOR)
    sensors["hard_low"], sensors["hard_high"] = -OFF, OFF
    for sensor, column, other in zip(sensors, columns_of(values), columns_of(others), strict=True):
        healthy = without_wild(without_spikes(column))
        healthy = healthy if len(healthy) > 1 else np.resize(without_wild(other), max(len(other), 2))
        steps, seen = np.diff(healthy), np.concatenate((healthy, without_wild(other)))
        sensor["healthy_low"], sensor["healthy_high"] = healthy.min(), healthy.max()
        sensor["constant"] = np.ptp(healthy) <= 1e-12 * np.abs(healthy).max()
        sensor["noise"] = steady_scale(healthy[0]) if sensor["constant"] else steps.std() / 2**0.5
        sensor["sudden"] = SUDDEN * 2**0.5 * sensor["noise"]
        jitter = (steps / (sensor["noise"] or np.inf)) ** 2 / 2
        sensor["bursts"] = ewma(jitter[:, None], Rules().blame_weight).max()
        sensor["low"], sensor["high"], sensor["leap"] = _plausible_range(
            seen, healthy.std() * ~sensor["constant"]
        )
        sensor["doubted_after"], sensor["frozen_after"] = _repeats(steps)
        sensor["finest"], sensor["coarsest"] = _roundings(healthy)
    return sensors


def steady_scale(value: float) -> float:
    return STEADY_SHARE * abs(value) or STEADY_ZERO


def without_wild(values: np.ndarray) -> np.ndarray:
    """The finite values, less any few that lie absurdly far from the rest."""
    values = values[np.isfinite(values)]
    if not len(values):
        return values
    low, high = np.quantile(values, (0.01, 0.99), method="nearest")
    reach = WILD / 5 * (high - low) or np.inf
    return values[(values > low - reach) & (values < high + reach)]


def without_spikes(values: np.ndarray) -> np.ndarray:
    """NaN in place of each value that stands far out from both of its neighbours."""
    values = np.where(np.isfinite(values), values, np.nan)
    with np.errstate(over="ignore", invalid="ignore"):
        steps = np.diff(values)
        moves = np.abs(steps[np.abs(steps) > 0])
        if len(moves) < FEW_CHANGES:
            return values
        # Nine in ten normal steps are within 1.64 deviations.
        usual = np.quantile(moves[:: len(moves) // JUDGED_STEPS + 1], 0.9, method="lower") / 1.64
        sudden = np.abs(steps) > SUDDEN * usual
        values[1:-1][sudden[:-1] & sudden[1:] & (steps[:-1] * steps[1:] < 0)] = np.nan
    return values


def is_total(columns: Sequence[np.ndarray]) -> bool:
    """Whether a tag, given run by run, only ever counts up or is reset, and does not level off."""
    values = [column[np.isfinite(column)] for column in columns]
    with np.errstate(all="ignore"):
        steps = np.concatenate([np.diff(each) for each in values])
        reset = np.concatenate([(each[1:] >= 0) & (each[1:] < each[:-1] / 2) for each in values])
        left = np.concatenate([each[1:] / each[:-1] for each in values])[reset]
    if len(left) > 2 and np.median(left) > EMPTIED:
        return False  # A filter's pressure drop also climbs and falls back, but not to nothing.
    rises = steps[~reset]
    if np.count_nonzero(rises > 0) < max(FEW_CHANGES, 10 * reset.sum()) or (rises < 0).any():
        return False
    early, _, late = (third.sum() for third in np.array_split(rises, 3))
    return bool(late > early / 4)  # A machine that warms up rises too, but ever more slowly.


def resting_channels(history: History) -> tuple[str, ...]:
    """Those that often repeat their value."""
    repeats = np.concatenate(
        [(run.values[1:] == run.values[:-1])[is_normal(run)[1:]] for run in history.runs]
    )
    return tuple(
        name for name, share in zip(history.channels, repeats.mean(axis=0), strict=True) if share >= RESTING
    )


def widest(first: np.ndarray, second: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Sensors that take as healthy what either of these does. The second counts only for the tags `seen`."""
    sensors, second = first.copy(), np.where(seen, second, first)
    # A stuck error code looks constant too, and must not become plausible.
    doubtful = second["constant"] & (
        (second["healthy_low"] < first["low"]) | (second["healthy_high"] > first["high"])
    )
    second[doubtful] = first[doubtful]
    for field in ("low", "high"):
        second[field] = np.where(second["constant"], first[field], second[field])
    for field in ("low", "healthy_low"):
        sensors[field] = np.minimum(first[field], second[field])
    for field in ("high", "healthy_high"):
        sensors[field] = np.maximum(first[field], second[field])
    sensors["constant"] &= second["constant"]
    return sensors


def _plausible_range(seen: np.ndarray, deviation: float) -> tuple[float, float, float]:
    """Its bounds, and a leap out of it. However steady a value was, it may fall to zero or treble."""
    wild, size = WILD * (deviation or seen.std() or 1), np.abs(seen).max()
    outward, inward = np.clip(4 * size, wild, 9 * wild), max(1.05 * size, wild)
    below, above = (inward, outward) if seen.mean() >= 0 else (outward, inward)
    low, high = seen.min() - below, seen.max() + above
    if not deviation:
        low, high = min(low, ERROR_CODES[0]), max(high, ERROR_CODES[1])
    return low, high, min(below, above) / 2


def _repeats(steps: np.ndarray) -> tuple[int, int]:
    """How many repeats make a value doubtful, and how many make it frozen."""
    if np.count_nonzero(steps) < min(FEW_CHANGES, len(steps) / 2):
        return NEVER, NEVER
    position = np.arange(1, len(steps) + 1)
    repeats = position - np.maximum.accumulate(np.where(steps == 0, 0, position))
    rare = int(np.quantile(repeats, 1 - RARELY, method="lower"))
    longest = int(repeats.max())
    doubted = 3 * rare if rare >= 5 else 1 if np.mean(steps == 0) < LIVELY else rare + 1
    return doubted, max(3 * min(longest, 10 * rare), SURELY_FROZEN)


def _roundings(healthy: np.ndarray) -> tuple[float, float]:
    """From the first power of ten that the history was not rounded to, up to the tag's second digit."""
    distinct = np.unique(healthy[:: len(healthy) // 1000 + 1])
    if len(distinct) < 3:
        return OFF, 0
    coarsest = 10 ** (np.floor(np.log10(np.abs(distinct).max())) - 1)
    powers = coarsest / 10.0 ** np.arange(5, -1, -1)  # Single precision keeps seven digits.
    multiples = distinct[:, None] / powers
    unrounded = (np.abs(multiples - multiples.round()) < MULTIPLE).mean(axis=0) < 0.7
    return min(powers[unrounded], default=OFF), coarsest
