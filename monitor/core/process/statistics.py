"""What each chart is given of one row.

The fast charts see what is sudden. A tag's own past predicts it well, and so absorbs any slow change in it.
The slow charts therefore predict each tag from the others alone, and leave out those that are in trouble.
"""

from typing import Any, NamedTuple

import numpy as np

from monitor.core.compiled import (
    HALF,
    ONE,
    Record,
    branchless,
    clip,
    dot,
    inlined,
    larger,
    multiply,
    record_type,
)
from monitor.core.process.baselines import ERROR, KINDS, LEVEL, LONG_ERROR, SLOW_LEVEL, SURPRISE, RowMatrices
from monitor.core.process.holes import Solver, fill, hole_variances, new_solver
from monitor.core.process.windows import Sample

# What is remembered of a tag whose level is in doubt. Values are scaled.
JUMPS = record_type(
    [
        ("level", np.float32),  # when it was last scored
        ("unseen", np.float32),  # periods since then
        ("jumped", float),  # lately, in sudden steps
    ]
)


class Work(NamedTuple):
    """Room for one row. The vectors are scaled, and have one entry a tag."""

    statistics: np.ndarray  # as the charts are laid out
    sound: np.ndarray  # the row, with expected values in place of the tags that are missing or in trouble
    expected: np.ndarray
    pull: np.ndarray  # `sound` @ the precision: each tag's error over its variance
    whole_pull: np.ndarray  # the same for the row as it is
    spare: np.ndarray
    peaks: np.ndarray  # four rows, with one entry a column of the charts
    solver: Solver


def new_work(tags: int) -> Work:
    sound, expected, pull, whole_pull, spare = np.empty((5, tags), np.float32)
    statistics, peaks = np.zeros((KINDS, tags + 1), np.float32), np.empty((4, tags + 1), np.float32)
    return Work(statistics, sound, expected, pull, whole_pull, spare, peaks, new_solver(tags))


@inlined
def fast_statistics(window: np.ndarray, surprises: np.ndarray, statistics: np.ndarray) -> None:
    for column in range(len(surprises)):
        statistics[SURPRISE, column] = surprises[column]
    for tag in range(len(surprises) - 1):
        statistics[LEVEL, tag] = statistics[SLOW_LEVEL, tag] = window[tag]


@inlined
def weigh_jumps(
    rules: Record, doubt: np.ndarray, all_jumps: np.ndarray, sample: Sample, statistics: np.ndarray
) -> None:
    """Where it is in doubt how far a tag may drift, what it gains suddenly still counts in full."""
    sensors, _, scales, trusted, _, window, _ = sample
    for tag in range(len(all_jumps)):
        if np.isnan(trusted[tag]):
            continue
        jumps, level = all_jumps[tag], window[tag]
        outage = max(jumps.unseen / rules.gap, 1)  # Unseen, it has had that much longer to drift.
        step, jumps.level, jumps.unseen = level - jumps.level, level, 0
        if sensors[tag].constant:
            statistics[LEVEL, tag] = level if is_abrupt(rules, jumps, level, step) else 0
            continue
        sudden = max(sensors[tag].sudden / scales[tag], rules.least_jump)
        is_sudden = abs(step) > sudden * outage
        jumps.jumped = jumps.jumped * rules.jump_memory + (step if is_sudden else 0)
        # A tag that is back, as after a repair, starts afresh. Or its later drift would pass for that jump.
        if jumps.jumped * level < 0 or abs(level) < sudden < abs(step):
            jumps.jumped = 0
        if jumps.jumped * level > (sudden / 2) ** 2:
            still_there = np.sign(level) * min(abs(jumps.jumped), abs(level))
            statistics[LEVEL, tag] = statistics[SLOW_LEVEL, tag] = level + (doubt[tag] - 1) * still_there


@inlined
def is_abrupt(rules: Record, jumps: Record, level: float, step: float) -> bool:
    """Whether a tag that was constant got to its level in a few rows, as when a pump starts."""
    if abs(step) > rules.abrupt * abs(level):
        jumps.jumped += step
        return False
    jumps.jumped *= abs(level) > 1
    return abs(jumps.jumped) > rules.abrupt_share * abs(level)


@inlined
def slow_statistics(
    matrices: RowMatrices,
    regime: Record,
    troubled: int,
    trouble: np.ndarray,
    missing: int,
    trusted: np.ndarray,
    window: np.ndarray,
    work: Work,
) -> float:
    """Also fills `work.expected`. Returns the row's distance from normal, which is near 1 when healthy."""
    relations, sound, tags = regime.relations, work.sound, len(trouble)
    precision, variances, errors = (
        matrices.single[relations],
        matrices.variances[relations],
        work.statistics[ERROR],
    )
    for tag in range(tags):
        sound[tag] = window[tag]
    holes = leave_out(trouble, trusted, sound) if troubled or missing else 0
    if holes:
        fill(matrices.precision[relations], relations, sound, work.solver)
    multiply(precision, sound, work.pull)
    for tag in range(tags):
        work.expected[tag], work.whole_pull[tag] = (
            sound[tag] - work.pull[tag] * variances[tag],
            work.pull[tag],
        )
        errors[tag] = window[tag] - work.expected[tag]

    if troubled:
        multiply(precision, window, work.whole_pull)
    if regime.curved:
        follow_curves(matrices, relations, work.solver.holes[:holes], errors, work)
    if troubled and holes > 1:
        # Without its neighbours a tag is predicted less well, and so may err more.
        hole_variances(work.solver, work.spare)
        for tag in range(tags):
            errors[tag] *= np.sqrt(variances[tag] / work.spare[tag]) if trouble[tag] else 1
    discount_strange_rows(dot(sound, work.pull), work.pull, variances, errors, work.statistics[LONG_ERROR])
    return np.sqrt(max(dot(work.whole_pull, window), 0) / tags)


@inlined
def leave_out(trouble: np.ndarray, trusted: np.ndarray, sound: np.ndarray) -> int:
    """Returns how many tags."""
    count = 0
    for tag in range(len(sound)):
        if trouble[tag] or np.isnan(trusted[tag]):
            sound[tag] = np.nan
            count += 1
    return count


@inlined
def follow_curves(
    matrices: RowMatrices, relations: int, left_out: np.ndarray, errors: np.ndarray, work: Work
) -> None:
    """Bend each prediction, unless it rests on the tags left out. A curve is flat beyond its outer knots."""
    knots, bends, sums, row = matrices.knots[relations], matrices.bends[relations], work.spare, work.sound
    for tag in range(len(sums)):
        sums[tag] = 0
    for source in range(len(row)):
        upper = 1
        while upper < knots.shape[1] - 1 and knots[source, upper] < row[source]:
            upper += 1
        left, right = knots[source, upper - 1], knots[source, upper]
        share = np.float32(clip((row[source] - left) / (right - left), 0, 1))
        for tag in range(len(sums)):
            below = bends[source, upper - 1, tag]
            sums[tag] += below + share * (bends[source, upper, tag] - below)
    for tag in range(len(sums)):
        worth = ONE
        for other in left_out:
            worth *= matrices.without[relations, other, tag]
        if worth >= matrices.straight[relations, tag]:
            work.expected[tag] += sums[tag]
            errors[tag] = worth * (errors[tag] - sums[tag])
        else:
            errors[tag] *= matrices.straight[relations, tag]


@branchless
def discount_strange_rows(
    squared_distance: float, pull: np.ndarray, variances: np.ndarray, errors: np.ndarray, copies: np.ndarray
) -> None:
    """Where the other tags are far from all that the history holds, a prediction from them is worth less.

    This is the conditional spread of a multivariate Student's t. It also spares a wrong tag's neighbours.
    """
    others = np.float32(max(len(pull) - 1, 1))
    for tag in range(len(pull)):
        strangeness = (squared_distance - pull[tag] * pull[tag] * variances[tag]) / others
        errors[tag] = copies[tag] = errors[tag] / np.sqrt(larger(HALF * (ONE + strangeness), ONE))


@inlined
def wear_statistic(
    rules: Record, chart: Record, precision: np.ndarray, worn: np.ndarray, work: Work
) -> float:
    """The distance of `worn`, the slowly smoothed row, from normal. It adds up small shifts of many tags.

    Lowry, Woodall, Champ and Rigdon, "A multivariate exponentially weighted moving average control chart",
    Technometrics 34 (1992).
    """
    weight = np.float32(rules.wear_weight)
    ceiling: Any = np.float32(rules.wear_ceiling)
    for tag in range(len(worn)):
        worn[tag] += weight * clip(work.sound[tag] - worn[tag], -ceiling, ceiling)
    multiply(precision, worn, work.spare)
    distance, furthest = np.sqrt(max(dot(worn, work.spare), 0)), chart.windup * chart.limit
    for tag in range(len(worn) if distance > furthest else 0):
        worn[tag] *= furthest / distance
    return distance
