"""What is normal for an asset.

A baseline has what its sensors do when healthy, and one regime for each way in which it runs: an operating
mode, or a state that was accepted later. A regime has its own levels and limits, and may share its
relations with others, so a short history can borrow them.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from monitor.core.charts import CHART, OFF
from monitor.core.compiled import index, record_type
from monitor.core.stages import NONE, Frozen

# The rows of a regime's charts. It has a column for each tag, and a last one for the whole row.
SURPRISE = index(0)  # fast: the squared error of a prediction from the other tags and from the rows before
LEVEL = index(1)  # fast: the tag's own value. This is the envelope.
SLOW_LEVEL = index(2)  # the same, smoothed more. In the last column it is wear: a small shift of many tags.
ERROR = index(3)  # slow: the error of a prediction from the other tags alone, which no creep can drag along
LONG_ERROR = index(4)  # the same, over hundreds of rows
KINDS = 5

# One tag's sensor, in the tag's own unit.
SENSOR = record_type(
    [
        ("low", float),  # A value that leaps past `low` or `high` is no measurement.
        ("high", float),
        ("leap", float),
        ("healthy_low", float),
        ("healthy_high", float),
        ("sudden", float),  # a step that neither noise nor drift makes
        ("doubted_after", np.int64),  # repeats of one value before it is left out
        ("frozen_after", np.int64),  # and before it is reported
        ("finest", float),  # The powers of ten to which it may arrive rounded, if more so than its history.
        ("coarsest", float),
        ("noise", float),
        ("bursts", float),  # the highest that its smoothed jitter came
        ("total", bool),  # a running total, which is watched by its rate
        ("constant", bool),  # in the history, so its absence blinds nothing else
        ("witness", bool),  # The plant is stopped while every witness is outside its running range.
        ("runs_low", float),
        ("runs_high", float),
        # From the user's settings.
        ("input", bool),  # It explains other tags, and is never blamed.
        ("tolerance", float),
        ("hard_low", float),
        ("hard_high", float),
    ]
)
NEVER = 2**31 - 1  # as a count of repeats


class Relations(Frozen):
    """How scaled tags move together, as Gaussians.

    A precision matrix is an inverse covariance. Its row for a value holds the regression of that value on
    all the others, so it gives every prediction at once.
    """

    window: np.ndarray  # the precision of a window: a row, and then those before it
    row: np.ndarray  # the precision of one row
    wear: np.ndarray  # the same, with room for sensors to drift apart
    wandering: np.ndarray  # the covariance of slowly smoothed rows, for a regime that borrows these
    # Where a straight line fits badly, a piecewise linear curve in each other tag corrects the prediction.
    knots: np.ndarray  # tags by knots; there may be none
    bends: np.ndarray  # tags by knots by predicted tags
    straight: np.ndarray  # for each tag: what its error is multiplied by while its curves cannot be used
    without: np.ndarray  # the same while they are, and a tag is left out: those tags by predicted tags


class Regime(Frozen):
    means: np.ndarray
    scales: np.ndarray
    relations: Relations
    charts: np.ndarray  # CHART records: kinds by tags, and a last column for the whole row
    doubt: np.ndarray  # for each tag: by how much a short history has widened its level's limit
    usual_score: float
    mode_value: float = 0  # of the mode channel, where there is one


class Baseline(Frozen):
    sensors: np.ndarray  # SENSOR records
    regimes: tuple[Regime, ...]
    mode_channel: int = NONE  # a tag whose value says which regimes are possible
    settling: int = 0  # rows after a stop that still count as stopped
    stopping: int = 0  # rows that the plant takes to stop, which an alarm must outlast


# The fields of charts, each as one array. A gain is the inverse of a limit.
BANK = WEIGHT, CENTRE, GAIN, USUAL, CEILING, WINDUP, WARNING_GAIN = range(7)
BASELINE = record_type(
    [
        ("first", np.int64),
        ("end", np.int64),
        ("mode_channel", np.int64),
        ("settling", np.int64),
        ("stopping", np.int64),
    ]
)
REGIME = record_type(
    [
        ("place", np.int64),  # within its baseline, so that a change to another asset's does not move it
        ("relations", np.int64),
        ("usual_score", float),
        ("mode_value", float),
        ("curved", bool),
        ("unsure", bool),  # Some tag is constant, or in doubt.
        ("width", float),  # the log-determinant of its spread, which counts against it
    ]
)


class Regimes(NamedTuple):
    """All the baselines' regimes side by side, for compiled code. Each field is indexed by regime."""

    facts: np.ndarray  # REGIME records
    means: np.ndarray
    scales: np.ndarray


class WindowMatrices(NamedTuple):
    """Indexed by relations."""

    precision: np.ndarray
    regression: np.ndarray  # this @ window = each newest value's error, in deviations
    gains: np.ndarray  # the inverse of that deviation
    whitener: np.ndarray  # this @ those errors are independent
    rounding: np.ndarray  # tags by surprises: what each gains from a unit of noise in a tag


class RowMatrices(NamedTuple):
    """Indexed by relations."""

    precision: np.ndarray
    single: np.ndarray  # the same in single precision, for products
    variances: np.ndarray  # of each tag given the others
    spreads: np.ndarray  # the deviation of each tag's slow error, with its curves
    wear: np.ndarray
    knots: np.ndarray
    bends: np.ndarray
    straight: np.ndarray
    without: np.ndarray


class Tables(NamedTuple):
    baselines: np.ndarray  # BASELINE records
    sensors: np.ndarray  # baselines by tags
    regimes: Regimes
    charts: np.ndarray  # by regime
    banks: np.ndarray  # the same for vector instructions: regimes by BANK by kinds by columns
    doubts: np.ndarray  # by regime
    window: WindowMatrices
    row: RowMatrices


def tabulate(baselines: Sequence[Baseline]) -> Tables:
    regimes = [regime for baseline in baselines for regime in baseline.regimes]
    relations = list({id(regime.relations.window): regime.relations for regime in regimes}.values())
    number_of = {id(each.window): number for number, each in enumerate(relations)}
    spans = np.zeros(len(baselines), BASELINE)
    spans["end"] = np.cumsum([len(baseline.regimes) for baseline in baselines])
    spans["first"][1:] = spans["end"][:-1]
    for field in ("mode_channel", "settling", "stopping"):
        spans[field] = [getattr(baseline, field) for baseline in baselines]
    facts = [
        (
            place,
            number_of[id(regime.relations.window)],
            regime.usual_score,
            regime.mode_value,
            regime.relations.bends.any(),
            regime.doubt.max() > 1 or baseline.sensors["constant"].any(),
            _width(regime),
        )
        for baseline in baselines
        for place, regime in enumerate(baseline.regimes)
    ]
    means, scales, charts, doubts = (
        np.array([getattr(regime, field) for regime in regimes])
        for field in ("means", "scales", "charts", "doubt")
    )
    inputs = baselines[0].sensors["input"]
    return Tables(
        spans,
        np.array([baseline.sensors for baseline in baselines]),
        Regimes(np.array(facts, REGIME), means, scales),
        charts,
        _banks(charts),
        doubts,
        _window_matrices(relations, inputs),
        _row_matrices(relations, inputs),
    )


def _banks(charts: np.ndarray) -> np.ndarray:
    weight, centre, limit, usual, ceiling, windup, warning = (charts[field] for field in CHART.names or ())
    gain, warning_gain = (np.where(each < OFF / 1e9, 1 / each, 0) for each in (limit, warning))
    return _single(np.stack((weight, centre, gain, usual, ceiling, windup, warning_gain), axis=1))


def _width(regime: Regime) -> float:
    """Of the two Gaussians that `regimes.misfit` adds up: each tag alone, and each given the others."""
    return float(4 * np.log(regime.scales).sum() - np.log(regime.relations.row.diagonal()).sum())


def _window_matrices(relations: list[Relations], inputs: np.ndarray) -> WindowMatrices:
    tags, precision = len(inputs), np.array([each.window for each in relations])
    gains = np.sqrt(precision.diagonal(axis1=1, axis2=2)[:, :tags])
    regression, whitener = precision[:, :, :tags] / gains[:, None, :], np.zeros((len(relations), tags, tags))
    # Inputs explain, so the whole row is judged given them.
    watched: Any = slice(None), *np.ix_(~inputs, ~inputs)
    correlation = (regression[:, :tags] / gains[:, :, None])[watched]
    whitener[watched] = np.linalg.inv(np.linalg.cholesky(correlation)).transpose(0, 2, 1)
    whole = ((regression @ whitener) ** 2).mean(axis=2, keepdims=True)
    by_value = np.concatenate((regression**2, whole), axis=2)
    rounding = by_value.reshape(len(relations), -1, tags, tags + 1).sum(axis=1)
    return WindowMatrices(
        precision, _single(regression.mT), gains.copy(), _single(whitener.mT), _single(rounding)
    )


def _row_matrices(relations: list[Relations], inputs: np.ndarray) -> RowMatrices:
    tags, precision = len(inputs), np.array([each.row for each in relations])
    most = max(each.knots.shape[1] for each in relations)
    knots, bends = np.zeros((len(relations), tags, most)), np.zeros((len(relations), tags, most, tags))
    wear, without = np.empty(precision.shape), np.ones((len(relations), tags if most else 0, tags))
    for number, each in enumerate(relations):
        if each.knots.size:
            knots[number], bends[number], without[number] = each.knots, each.bends, each.without
        given_inputs = np.linalg.solve(each.wear[np.ix_(~inputs, ~inputs)], each.wear[~inputs])
        wear[number] = each.wear[:, ~inputs] @ given_inputs
    straight = np.array([each.straight for each in relations])
    variances = 1 / precision.diagonal(axis1=1, axis2=2)
    return RowMatrices(
        precision,
        *map(
            _single,
            (precision, variances, np.sqrt(variances) * straight, wear, knots, bends, straight, without),
        ),
    )


def _single(matrices: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(matrices, np.float32)
