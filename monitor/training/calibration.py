"""Set one regime's charts, sharing the false alarm rate among them."""

from typing import NamedTuple

import numpy as np

from monitor.core.charts import OFF, as_score, follow, new_charts
from monitor.core.process.baselines import ERROR, KINDS, LEVEL, LONG_ERROR, SLOW_LEVEL, SURPRISE
from monitor.core.rules import Rules
from monitor.training import limits
from monitor.training.series import effective_rows, ewma

# benchmarks/left_out.py chooses the cautions, the floors and the surprises' share. Run it after any change.
# Shares of the false alarm rate. Only the surprises and the probes gain much from a little more.
SURPRISES, BANDS, WHOLE, METHOD, PROBES = 0.4, 0.05, 0.01, 0.02, 0.3
CAUTION = 10  # over the root of the rows: the share by which a tag's surprises may exceed their estimate
OVERFIT = 3  # times their mean out of fold: the most that is allowed for a fit to too few rows

# A slow chart remembers about 30 rows, and a long one 200: a day and a half of ten-minute means.
SLOW_WEIGHT, LONG_WEIGHT = 0.03, 0.005
MEMORIES = 20  # A history must last this many of a chart's memories to have that chart.
# Margins grow by these over the root of the independent rows. A level has been seen to move, while an error
# may be far larger at an operating point that is new, and the more so in another season.
LEVEL_CAUTION, ERROR_CAUTION, LONG_CAUTION = 3, 10, 16
WEAR_CAUTION, ONE_RUN_CAUTION = 0.5, 4  # One run shares its drift, so separate runs vouch for more.
LEVEL_FLOOR, ERROR_FLOOR = 2.0, 0.25  # deviations. A smaller change is within any plant's ordinary drift.
# A tag that has been at few different levels is predicted well at those, and no better than this many
# standard errors of its mean anywhere else.
NEW_SITUATION = 3
LONG_WARNING, WEAR_WARNING = 0.6, 0.9  # of the limit, at least. The first has a wide margin, the second not.
WEAR_WINDUP = 1.3  # Its state is a vector, which takes about ten rows to shrink from here to the release.
# A few hundred rows cannot vouch for drift. From the second number on, they do.
SHORT_HISTORY, VOUCHING_HISTORY = 400, 1500
LEAST_DOUBT = 1.5  # of a short history, even for a tag that seems to be only noise
COVERED_WANDER = 1.5  # what the margins allow for already


class Statistics(NamedTuple):
    """What the charts were given of normal rows."""

    values: np.ndarray  # rows by kinds by columns
    counted: np.ndarray  # The other rows are there to run the slow charts up to where a run begins.

    @property
    def runs(self) -> int:
        return int(np.count_nonzero(self.counted[1:] > self.counted[:-1])) or 1


def fit_charts(
    statistics: Statistics,
    width: int,
    sensors: np.ndarray,
    scales: np.ndarray,
    far: float,
    fast_weight: float,
    fitted: bool = True,
) -> np.ndarray:
    """Kinds by columns. `width` is the window's, and `tolerances` are scaled."""
    values, counted = statistics
    rows, tags = int(counted.sum()), len(sensors)
    tolerances = sensors["tolerance"] / scales
    charts = new_charts((KINDS, tags + 1))

    def band(
        kind: int, weight: float, caution: float, floor: np.ndarray | float, warning: float = limits.WARNING
    ) -> np.ndarray:
        series = values[:, kind, :tags].astype(float)
        return limits.band_charts(
            series, counted, weight, far, caution, np.maximum(floor, tolerances), BANDS * far / tags, warning
        )

    # A regression errs more on new rows than on those that it was fitted to, by about this ratio.
    # With nearly as many values as rows a ridge holds it back, and the rows themselves show by how much.
    used, surprises = 0.9 * rows, values[counted, SURPRISE].astype(float)
    shown = np.maximum(OVERFIT * surprises[:, :tags].mean(axis=0), 2)
    overfit = np.minimum((used + width) / max(used - width, 1), shown) if fitted else 1
    inflation = (1 + CAUTION / np.sqrt(used)) * overfit
    charts[SURPRISE, :tags] = limits.square_charts(
        surprises[:, :tags], fast_weight, SURPRISES * far / tags, inflation
    )
    charts[SURPRISE, tags:] = limits.square_charts(surprises[:, tags:], fast_weight, WHOLE * far, least=0.3)
    charts[SURPRISE] = limits.backtest(charts[SURPRISE], surprises, far)

    charts[LEVEL, :tags] = band(LEVEL, fast_weight, LEVEL_CAUTION, LEVEL_FLOOR)
    charts[LEVEL, :tags]["windup"], charts[LEVEL, :tags]["warning"] = limits.FAST_WINDUP, OFF
    situations = effective_rows(ewma(values[counted, LEVEL, :tags], SLOW_WEIGHT))
    error_floor = np.maximum(ERROR_FLOOR, NEW_SITUATION / np.sqrt(situations))
    charts[ERROR, :tags] = band(ERROR, SLOW_WEIGHT, ERROR_CAUTION, error_floor)
    if rows * SLOW_WEIGHT >= MEMORIES:
        charts[SLOW_LEVEL, :tags] = band(SLOW_LEVEL, SLOW_WEIGHT, LEVEL_CAUTION, LEVEL_FLOOR)
    if rows * LONG_WEIGHT >= MEMORIES:
        charts[LONG_ERROR, :tags] = band(LONG_ERROR, LONG_WEIGHT, LONG_CAUTION, error_floor, LONG_WARNING)
    charts[SLOW_LEVEL, tags] = _wear_chart(
        values[counted, SLOW_LEVEL, tags:].astype(float), statistics.runs, far
    )
    charts[:, :tags][:, sensors["constant"]] = _constant_charts(
        np.maximum(tolerances, 1)[sensors["constant"]], fast_weight
    )
    charts[:, :tags][:, sensors["input"]] = new_charts(1)
    return charts


def _constant_charts(limit: np.ndarray, fast_weight: float) -> np.ndarray:
    """A step alarms at once. A gradual move warns in about ten rows, and alarms if it lasts about 300."""
    charts = new_charts((KINDS, len(limit)))
    charts[LEVEL] = new_charts(
        len(limit), weight=fast_weight, limit=limit, ceiling=limits.CEILING, windup=limits.FAST_WINDUP
    )
    charts[SLOW_LEVEL] = new_charts(
        len(limit), weight=LONG_WEIGHT, limit=limit, ceiling=1.3, windup=1.05, warning=0.06
    )
    return charts


def _wear_chart(distances: np.ndarray, runs: int, far: float) -> np.ndarray:
    """Its statistic is smoothed already."""
    caution = WEAR_CAUTION + ONE_RUN_CAUTION / np.sqrt(runs)
    margin = limits.strictness(far) * (1 + caution / np.sqrt(effective_rows(distances)))
    limit = np.maximum(np.quantile(distances, limits.REACHED) * margin, ERROR_FLOOR)
    return new_charts(1, limit=limit, windup=WEAR_WINDUP, warning=WEAR_WARNING)[0]


def doubt_of(wander: np.ndarray, rows: int) -> np.ndarray:
    """How many times further than its limits each tag may drift, for all that this history can say."""
    shortness = np.log(VOUCHING_HISTORY / rows) / np.log(VOUCHING_HISTORY / SHORT_HISTORY)
    return np.maximum(wander / COVERED_WANDER, LEAST_DOUBT) ** np.clip(shortness, 0, 1)


def with_doubt(charts: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """What would have been a tag's alarm becomes its warning, and its alarm moves out by its doubt."""
    charts = charts.copy()
    for kind in (LEVEL, SLOW_LEVEL, ERROR):
        own = charts[kind, : len(doubt)]
        own[:] = limits.widened(own, doubt)
        own["warning"] = np.where(
            doubt > 1,
            np.minimum(own["warning"], np.where(doubt > 2 * LEAST_DOUBT, limits.WARNING, 1) / doubt),
            own["warning"],
        )
    return charts


def peaks(charts: np.ndarray, statistics: Statistics, rules: Rules) -> np.ndarray:
    """Counted rows by kinds by columns: the size of each chart's state."""
    values, counted = statistics
    states = follow(charts.ravel(), values.reshape(len(values), -1))[counted]
    states = np.abs(states, out=states).reshape(-1, *charts.shape)
    whole_row, usual = states[:, SURPRISE, -1], charts["usual"][SURPRISE, -1]
    whole_row[:] = as_score(whole_row, usual, rules.highest_usual)
    return states
