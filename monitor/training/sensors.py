"""Learn what each healthy sensor does: its range, its steps, and how long it repeats a value."""

import numpy as np

from monitor.core.sensors import Sensors
from monitor.training.history import History

WILD = 100  # deviations past all that the history holds
SPIKE = 8  # deviations of a healthy step
RARELY = 0.001  # the share of healthy rows in which a value may be doubted for repeating
SURELY_FROZEN = 20  # rows


def fit_sensors(
    history: History, normal: np.ndarray
) -> tuple[Sensors, dict[str, tuple[float, float, float]]]:
    """Also each channel's mean, deviation and noise. `normal` marks the healthy, running rows of all runs."""
    limits, profile = [], {}
    for column, name in enumerate(history.channels):
        values = np.concatenate([run.values[:, column] for run in history.runs])
        healthy = without_wild(values[normal])
        healthy = healthy if len(healthy) else without_wild(values)
        steps = np.diff(healthy)
        deviation, step = float(healthy.std()), float(steps.std()) if len(steps) else 0.0
        profile[name] = (float(healthy.mean()), deviation, step / 2**0.5)
        seen = np.concatenate((healthy, without_wild(values[~normal])))
        reach = WILD * (deviation or seen.std() or 1)
        limits.append(
            (seen.min() - reach, seen.max() + reach, reach / 2, SPIKE * step, *_repeat_limits(steps))
        )
    return Sensors(*(np.array(column) for column in zip(*limits, strict=True))), profile


def without_wild(values: np.ndarray) -> np.ndarray:
    """The finite values, less any few that lie absurdly far from the rest."""
    values = values[np.isfinite(values)]
    if not len(values):
        return values
    low, high = np.quantile(values, (0.005, 0.995), method="nearest")
    reach = WILD / 5 * (high - low) or np.inf
    return values[(values > low - reach) & (values < high + reach)]


def _repeat_limits(steps: np.ndarray) -> tuple[int, int]:
    """How many repeats make a value doubtful, and how many make it frozen."""
    position = np.arange(1, len(steps) + 1)
    repeats = position - np.maximum.accumulate(np.where(steps == 0, 0, position))
    rare = int(np.quantile(repeats, 1 - RARELY, method="lower")) if len(steps) else 0
    # A value that rests for long, like a setpoint, has rested too seldom for its longest rest to be known.
    doubted = rare + 1 if rare < 5 else 3 * rare if rare < SURELY_FROZEN else np.iinfo(np.int32).max
    return doubted, max(doubted, SURELY_FROZEN)
