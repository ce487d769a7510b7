"""Fit one regime to its rows: its scaler, its relations, and limits from the engine's own run over them."""

from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from monitor.core.charts import new_charts
from monitor.core.errors import InputError
from monitor.core.process.baselines import KINDS, LEVEL, SLOW_LEVEL, SURPRISE, Baseline, Regime, Relations
from monitor.core.process.detector import ProcessDetector
from monitor.core.rules import Rules
from monitor.core.stages import Memory
from monitor.training import replay
from monitor.training.calibration import Statistics, doubt_of, fit_charts, peaks, with_doubt
from monitor.training.history import FEWEST_ROWS, spread_out
from monitor.training.limits import widened
from monitor.training.relations import FLOOR, RelationsFit, plain_relations, wander, window_precision
from monitor.training.replay import Stretches
from monitor.training.sensors import steady_scale, without_spikes
from monitor.training.series import columns_of
from monitor.training.settings import Settings

MOST_CELLS = 30_000_000  # Of a longer history, stretches are taken evenly from all of it.
RUN_UP = 100  # rows: three memories of a slow chart
MOST_MENDINGS, SETTLED = 8, 0.02  # Mending ends when no tag's surprise changes by more than this share.
# To fit, only a spike that goes on is real. Live, so is one that comes again soon.
MENDING = Rules(spike_rest=1, spikes_in_row=8)
SCANT_HISTORY = 250  # rows. Fewer do not even show how much a tag varies, so all limits widen.
OUT_OF_REACH = 1e18  # as a limit, which is still not off


@dataclass(frozen=True)
class Recipe:
    """What all the regimes of a model share."""

    lags: int
    rules: Rules
    far: float
    smoothing: float


def trial_detector(
    sensors: np.ndarray, lags: int, means: np.ndarray, scales: np.ndarray, relations: Relations
) -> ProcessDetector:
    """One whose charts never signal. They do follow, to stand in for skipped values as real ones will."""
    charts = new_charts((KINDS, len(means) + 1), weight=Settings().smoothing, limit=OUT_OF_REACH)
    regime = Regime(means, scales, relations, charts, np.ones(len(means)), 1.0)
    return ProcessDetector(lags, Baseline(sensors, (regime,)))


def fit_regime(history: Stretches, sensors: np.ndarray, recipe: Recipe) -> tuple[Regime, np.ndarray]:
    """Also the score of its rows, out of fold."""
    width = (recipe.lags + 1) * len(sensors)
    history = history[spread_out(len(history), MOST_CELLS // width, 1000)]
    means, scales, ready, windows = _mended_windows(history, sensors, recipe.lags)
    rows = windows[:, : len(sensors)]
    fit = RelationsFit(windows, sensors["constant"])

    places, parts, memory = np.flatnonzero(ready), [], None
    for held, mean, relations in fit.folds():
        detector = trial_detector(sensors, recipe.lags, means + scales * mean, scales, relations)
        memory = memory or replay.new_memory(detector)
        part = slice(places[held.start - 1] + 1 if held.start else 0, places[held.stop - 1] + 1)
        parts.append(statistics_of(detector, recipe.rules, memory, history, part))
        parts[-1].values[:, [LEVEL, SLOW_LEVEL], :-1] += mean
    statistics = Statistics(*map(np.concatenate, zip(*parts, strict=True)))

    charts = fit_charts(statistics, width, sensors, scales, recipe.far, recipe.smoothing)
    # The draws for holes are calmer than a plant, whose errors have heavier tails.
    holes = history.absences * ~sensors["constant"]
    charts[SURPRISE] = widened(charts[SURPRISE], 1 + np.append(holes, holes.mean() / 2))
    scant = max(np.sqrt(SCANT_HISTORY / len(windows)), 1)
    charts = widened(charts, scant)
    charts[SURPRISE] = widened(charts[SURPRISE], scant)  # These are squares.
    doubt = doubt_of(wander(rows)[0], len(windows))
    charts = with_doubt(charts, doubt)
    score = peaks(charts, statistics, recipe.rules).max(axis=(1, 2))
    return Regime(means, scales, fit.whole(), charts, doubt, float(np.quantile(score, 0.95))), score


def statistics_of(
    detector: ProcessDetector, rules: Rules, memory: Memory, history: Stretches, part: slice
) -> Statistics:
    """What the engine gives the charts of these rows."""
    order, counted = with_run_ups(history.run[part], history.run[part.start - 1] if part.start else None)
    ready, values = replay.watch(detector, rules, memory, history, part.start + order)
    return Statistics(values, counted[ready])


def with_run_ups(runs: np.ndarray, before: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """An order of rows in which each run's first rows come twice, and which of those count.

    A run may sit apart from the others throughout, and a slow chart would not get there in a short one.
    """
    order, counted = [], []
    for rows in np.split(np.arange(len(runs)), np.flatnonzero(np.diff(runs)) + 1):
        run_up = rows[:RUN_UP] if len(rows) and runs[rows[0]] != before else rows[:0]
        order += [run_up, rows]
        counted += [np.zeros(len(run_up), bool), np.ones(len(rows), bool)]
    return np.concatenate(order), np.concatenate(counted)


def scaler(values: np.ndarray, sensors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Means and deviations. A tag that is constant here has a small share of its range for the second."""
    present = ~np.isnan(values)
    count, middle = np.maximum(present.sum(axis=0), 1), (sensors["healthy_low"] + sensors["healthy_high"]) / 2
    means = middle + np.where(present, values - middle, 0).sum(axis=0) / count
    scales = np.sqrt((np.where(present, values - means, 0) ** 2).sum(axis=0) / count)
    ranges = sensors["healthy_high"] - sensors["healthy_low"]
    steady = np.where(sensors["constant"], [steady_scale(mean) for mean in means], 0.1 * ranges)
    return means, np.where(scales > 1e-5 * steady, scales, steady)


def _mended_windows(
    history: Stretches, sensors: np.ndarray, lags: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The scaler, the rows that have a window, and those windows, with holes filled and spikes mended.

    Each takes the other: the relations are fitted to the windows, and the engine mends the windows by them.
    """
    tags, width = len(sensors), (lags + 1) * len(sensors)
    history = replace(history, trusted=np.column_stack([*map(without_spikes, columns_of(history.trusted))]))
    exact = sensors.copy()
    exact["tolerance"] = 0
    means, scales = scaler(history.trusted, sensors)
    precision, rules = np.eye(width), structs.replace(MENDING, spike=np.inf)
    for _ in range(MOST_MENDINGS):
        detector = trial_detector(exact, lags, means, scales, plain_relations(precision, tags))
        ready, windows = replay.cut(detector, rules, history)
        if len(windows) < FEWEST_ROWS - 10:
            raise InputError(
                f"only {len(windows)} normal rows can be learned from, and about {FEWEST_ROWS} are needed: "
                "the others follow a gap, or are mostly missing or frozen"
            )
        shift, spread = windows[:, :tags].mean(axis=0), windows[:, :tags].std(axis=0)
        spread[spread < 1e-6] = 1
        windows -= np.tile(shift, lags + 1)
        windows /= np.tile(spread, lags + 1)
        means, scales = means + scales * shift, scales * spread
        floors = FLOOR + np.tile(windows[:, :tags].std(axis=0) < 1e-6, lags + 1)
        before, precision = (
            precision,
            window_precision(windows.T @ windows / len(windows), len(windows), np.diag(floors)),
        )
        if rules is MENDING and np.allclose(precision.diagonal(), before.diagonal(), rtol=2 * SETTLED):
            break
        rules = MENDING
    return means, scales, ready, windows
