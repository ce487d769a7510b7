"""Advance a row's charts. Its score is the highest of them, each over its own limit."""

import numpy as np

from monitor.core.charts import compiled_as_score, moved_toward
from monitor.core.compiled import ONE, ZERO, Record, branchless, inlined, larger
from monitor.core.process.baselines import (
    CEILING,
    CENTRE,
    ERROR,
    GAIN,
    KINDS,
    LEVEL,
    LONG_ERROR,
    SLOW_LEVEL,
    SURPRISE,
    USUAL,
    WARNING_GAIN,
    WEIGHT,
    WINDUP,
)


@inlined
def stand_in_for_missing(
    bank: np.ndarray,
    states: np.ndarray,
    trouble: np.ndarray,
    values: np.ndarray,
    cells: np.ndarray,
    statistics: np.ndarray,
) -> None:
    """The charts of a failed sensor drift back to their usual.

    They stay where they are between the readings of a tag that only skips some rows. So they do for a tag in
    trouble, since losing a guilty sensor is no recovery.
    """
    for tag in range(len(values)):
        stays = trouble[tag] or (cells[tag].skipped and cells[tag].absent)
        for kind in range(KINDS if np.isnan(values[tag]) else 0):
            ratio, gain = states[kind, tag] if stays else bank[USUAL, kind, tag], bank[GAIN, kind, tag]
            statistics[kind, tag] = bank[CENTRE, kind, tag] + (ratio / gain if gain else 0)


@branchless
def advance_charts(
    rules: Record,
    watch: Record,
    bank: np.ndarray,
    states: np.ndarray,
    statistics: np.ndarray,
    trouble: np.ndarray,
    evidence: np.ndarray,
    peaks: np.ndarray,
    row: Record,
) -> None:
    """Gives the row its score and its concern. `peaks` gathers them for each column.

    A chart rests while a quicker one holds the alarm, or it would hold it long after the fault: a slow chart
    for a fast one of its own tag, if that is in trouble, and a long chart for any.
    """
    fast, slow, concerns, going = peaks[0], peaks[1], peaks[2], peaks[3]
    for column in range(len(going)):
        going[column] = ONE
    capped = advance_kind(bank, SURPRISE, statistics, going, states) + advance_kind(
        bank, LEVEL, statistics, going, states
    )
    for column in range(len(going)):
        fast[column] = larger(abs(states[SURPRISE, column]), abs(states[LEVEL, column]))
    fast[-1] = compiled_as_score(fast[-1], bank[USUAL, SURPRISE, -1], rules.highest_usual)
    for tag in range(len(trouble)):
        if trouble[tag] and larger(evidence[tag].surprise, abs(states[LEVEL, tag])) > ONE:
            going[tag] = ZERO
    going[-1] = fast[-1] <= ONE
    advance_kind(bank, SLOW_LEVEL, statistics, going, states)
    advance_kind(bank, ERROR, statistics, going, states)
    if watch.fast_score <= 1:
        advance_kind(bank, LONG_ERROR, statistics, going, states)

    for column in range(len(going)):
        highest = concern = ZERO
        for kind in range(LEVEL, KINDS):
            size = abs(states[kind, column])
            highest, concern = larger(highest, size), larger(concern, size * bank[WARNING_GAIN, kind, column])
        slow[column], concerns[column] = highest, concern
    fast_score = slow_score = concern = ZERO
    for column in range(len(going)):
        fast_score, slow_score = larger(fast_score, fast[column]), larger(slow_score, slow[column])
        concern = larger(concern, concerns[column])
    watch.fast_score, row.score, row.concern = fast_score, larger(fast_score, slow_score), concern
    row.quiet &= not capped


@branchless
def advance_kind(
    bank: np.ndarray, kind: int, statistics: np.ndarray, going: np.ndarray, states: np.ndarray
) -> float:
    """Returns how many of the statistics were over their ceilings."""
    capped = ZERO
    for column in range(len(going)):
        ratio = (statistics[kind, column] - bank[CENTRE, kind, column]) * bank[GAIN, kind, column]
        weight, ceiling = bank[WEIGHT, kind, column] * going[column], bank[CEILING, kind, column]
        states[kind, column] = moved_toward(
            states[kind, column], ratio, weight, ceiling, bank[WINDUP, kind, column]
        )
        capped += ONE if abs(ratio) > ceiling else ZERO
    return capped
