"""Learn when the plant runs, and its modes."""

import math
import re
import warnings

import numpy as np
from scipy.cluster.vq import kmeans2

from monitor.core.errors import InputError
from monitor.core.operation import Modes, RunCondition
from monitor.core.times import SECOND
from monitor.training.history import FEWEST_ROWS, History, spread_out
from monitor.training.settings import Settings

MOST_MODES = 12
MOST_FOUND = 6
CLUSTERED_ROWS = 20_000
SEPARATION = 8  # Found modes lie this many deviations apart.
LARGEST = float(np.finfo(float).max)


def parse_condition(text: str) -> tuple[str, float, float]:
    """
    >>> parse_condition("Motor speed >= 100")[:2]
    ('Motor speed', 100.0)
    """
    match = re.fullmatch(
        r"\s*(.+?)\s*(>=|<=|==|=|>|<)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*", text
    )
    if not match:
        raise InputError(f"the run condition {text!r} should read like 'speed > 100'")
    channel, comparison, bound = match[1], match[2], float(match[3])
    above, below = math.nextafter(bound, math.inf), math.nextafter(bound, -math.inf)
    bounds = {">": (above, LARGEST), ">=": (bound, LARGEST), "<": (-LARGEST, below), "<=": (-LARGEST, bound)}
    return channel, *bounds.get(comparison, (bound, bound))


def needed_channels(settings: Settings) -> tuple[str, ...]:
    return tuple(
        filter(None, (settings.mode_channel, settings.running and parse_condition(settings.running)[0]))
    )


def fit_run_condition(history: History, settings: Settings) -> RunCondition | None:
    if not settings.running:
        if settings.settling:
            raise InputError("a settling time needs a run condition (--running)")
        return None
    channel, low, high = parse_condition(settings.running)
    return RunCondition(
        history.column(channel), low, high, math.ceil(settings.settling * SECOND / history.period)
    )


def fit_modes(history: History, normal: np.ndarray, settings: Settings) -> Modes | None:
    """`normal` holds the healthy, running rows in time order."""
    if settings.mode_channel:
        return _modes_of_channel(normal, history.column(settings.mode_channel), settings.mode_channel)
    if settings.modes == 1:
        return None
    rows = normal[spread_out(len(normal), CLUSTERED_ROWS)]
    centre, scale = np.nanmean(rows, axis=0), np.nanstd(rows, axis=0)
    scale[~(scale > 0)] = 1
    z = np.nan_to_num((rows - centre) / scale)
    most = min(MOST_FOUND, len(z) // _smallest_mode(z))
    for count in [settings.modes] if settings.modes else range(most, 1, -1):
        groups = _cluster(z, count)
        centres = np.array([z[groups == group].mean(axis=0) for group in range(groups.max() + 1)])
        if len(centres) < count and not settings.modes:
            continue
        weights = 1 / np.maximum((z - centres[groups]).std(axis=0), 0.1)
        if settings.modes or _distinct(z * weights, groups, centres * weights):
            return Modes(np.nan_to_num(centre) + centres * scale, weights / scale)
    return None


def _modes_of_channel(normal: np.ndarray, column: int, name: str) -> Modes | None:
    values, counts = np.unique(normal[np.isfinite(normal[:, column]), column], return_counts=True)
    common = values[counts >= FEWEST_ROWS]
    if not 0 < len(common) <= MOST_MODES or counts[counts >= FEWEST_ROWS].sum() < 0.8 * counts.sum():
        raise InputError(
            f"{name!r} takes {len(values)} values. A mode channel takes up to {MOST_MODES}, "
            f"each in {FEWEST_ROWS} normal rows or more."
        )
    weights = np.eye(normal.shape[1])[column]
    return Modes(np.outer(common, weights), weights) if len(common) > 1 else None


def _smallest_mode(z: np.ndarray) -> int:
    return 2 * max(FEWEST_ROWS, z.shape[1])


def _cluster(z: np.ndarray, count: int) -> np.ndarray:
    # Seeded farthest-first among typical rows: k-means++ would spend its centres on outliers.
    typical = z[np.argsort((z**2).sum(axis=1))[: int(0.98 * len(z))]]
    seeds, distances = [typical[0]], np.full(len(typical), np.inf)
    while len(seeds) < count:
        distances = np.minimum(distances, ((typical - seeds[-1]) ** 2).sum(axis=1))
        seeds.append(typical[distances.argmax()])
    with warnings.catch_warnings(action="ignore"):  # of empty groups, which the renumbering drops
        groups = kmeans2(z, np.array(seeds), minit="matrix")[1]
    return np.unique(groups, return_inverse=True)[1]


def _distinct(z: np.ndarray, groups: np.ndarray, centres: np.ndarray) -> bool:
    """Whether these groups are modes, and not slices of one cloud, of a drift, or of a quantised signal."""
    if np.bincount(groups).min() < _smallest_mode(z):
        return False
    if np.count_nonzero(np.diff(groups)) > len(groups) / 20:
        return False
    for one in range(len(centres)):
        for other in range(one):
            line = centres[one] - centres[other]
            # The median, so that the few rows of a changeover do not blur the gap.
            widths = [1.48 * np.median(np.abs((z[groups == g] - centres[g]) @ line)) for g in (one, other)]
            if line @ line < SEPARATION * max(widths):
                return False
    return True
