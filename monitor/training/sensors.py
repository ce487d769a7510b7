"""Learn what each healthy sensor does: its range, its steps, and how long it repeats a value."""

import numpy as np

from monitor.core.sensors import NEVER, Sensors
from monitor.training.history import History, is_normal

WILD = 100  # deviations past all that the history holds, at the least
SPIKE = 8  # deviations of a healthy step
RARELY = 0.001  # the share of healthy rows in which a value may be doubted for repeating
LIVELY = 0.2  # In a channel that repeats less often, every repeat is doubted: it may be a held value.
SURELY_FROZEN = 20  # rows
FEW_CHANGES = 30
RESTING = 0.4


def fit_sensors(
    history: History, normal: np.ndarray
) -> tuple[Sensors, dict[str, tuple[float, float, float]]]:
    """Also each channel's mean, deviation and noise. `normal` marks the healthy, running rows of all runs."""
    limits, profile = [], {}
    for column, name in enumerate(history.channels):
        values = np.concatenate([run.values[:, column] for run in history.runs])
        healthy, others = without_wild(values[normal]), without_wild(values[~normal])
        healthy = healthy if len(healthy) > 1 else np.resize(others, max(len(others), 2))
        steps, seen = np.diff(healthy), np.concatenate((healthy, others))
        profile[name] = (float(healthy.mean()), float(healthy.std()), float(steps.std() / 2**0.5))
        limits.append(
            (
                *_plausible_range(seen, healthy.std()),
                healthy.min(),
                healthy.max(),
                SPIKE * steps.std(),
                *_repeats(steps),
            )
        )
    return Sensors(*(np.array(column) for column in zip(*limits, strict=True))), profile


def without_wild(values: np.ndarray) -> np.ndarray:
    """The finite values, less any few that lie absurdly far from the rest."""
    values = values[np.isfinite(values)]
    if not len(values):
        return values
    low, high = np.quantile(values, (0.01, 0.99), method="nearest")
    reach = WILD / 5 * (high - low) or np.inf
    return values[(values > low - reach) & (values < high + reach)]


def resting_channels(history: History) -> tuple[str, ...]:
    """Those that often repeat their value."""
    repeats = np.concatenate(
        [(run.values[1:] == run.values[:-1])[is_normal(run)[1:]] for run in history.runs]
    )
    return tuple(
        name for name, share in zip(history.channels, repeats.mean(axis=0), strict=True) if share >= RESTING
    )


def _plausible_range(seen: np.ndarray, deviation: float) -> tuple[float, float, float]:
    """Its bounds, and a leap out of it. However steady a value was, it may fall to zero or treble."""
    wild, size = WILD * (deviation or seen.std() or 1), np.abs(seen).max()
    outward, inward = np.clip(4 * size, wild, 9 * wild), max(1.05 * size, wild)
    below, above = (inward, outward) if seen.mean() >= 0 else (outward, inward)
    return seen.min() - below, seen.max() + above, min(below, above) / 2


def _repeats(steps: np.ndarray) -> tuple[int, int]:
    """How many repeats make a value doubtful, and how many make it frozen."""
    if np.count_nonzero(steps) < min(FEW_CHANGES, len(steps) / 2):
        return NEVER, NEVER  # Like a setpoint, it has rested too few times for its longest rest to be known.
    position = np.arange(1, len(steps) + 1)
    repeats = position - np.maximum.accumulate(np.where(steps == 0, 0, position))
    rare = int(np.quantile(repeats, 1 - RARELY, method="lower"))
    longest = int(repeats.max())
    doubted = 3 * rare if rare >= 5 else 1 if np.mean(steps == 0) < LIVELY else rare + 1
    return doubted, max(3 * min(longest, 10 * rare), SURELY_FROZEN)
