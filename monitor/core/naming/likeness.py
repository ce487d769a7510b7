"""Whether an alarm is like the fault that names it best, or like nothing known.

This looks at the whole window, since a projection drops whatever did not tell the known faults apart.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from monitor.core.compiled import Record, clip, dot, inlined, multiply, record_type
from monitor.core.stages import Frozen

FITTING = record_type([("name", np.int64), ("credit", float), ("whole", float)])
# An alarm starts as a fair fit: a cell's misfit at a quarter of its limit, and the whole's likewise below it.
FAIR_CELL, FAIR_WHOLE = 0.25, -0.5
NOISE = 1.5  # a mean square that a few rows of healthy errors often reach


class LikenessTables(NamedTuple):
    means: np.ndarray
    precisions: np.ndarray
    cell_limits: np.ndarray
    whole_limits: np.ndarray
    patience: np.ndarray
    leniency: np.ndarray
    signatures: np.ndarray


class Likeness(Frozen):
    """One entry for each centre of the class Gaussians."""

    means: np.ndarray
    precisions: np.ndarray
    cell_limits: np.ndarray
    whole_limits: np.ndarray
    patience: np.ndarray  # for each class: the rows of misfit that one fitting row makes up for
    leniency: np.ndarray  # the logarithm of how much wider its limits are for want of rows
    signatures: np.ndarray  # unit vectors: how far each cell was out of line with the others

    @cached_property
    def tables(self) -> LikenessTables:
        rest = self.cell_limits, self.whole_limits, self.patience, self.leniency, self.signatures
        gaussians = self.means.astype(np.float32), self.precisions.astype(np.float32)
        return LikenessTables(*gaussians, *(np.array(each, float) for each in rest))


NO_LIKENESS = Likeness(np.zeros((0, 1)), np.zeros((0, 1, 1)), *np.zeros((4, 0)), *np.zeros((1, 0, 1)))


def excess(squares: Any) -> Any:
    """The size of errors with this mean square, beyond that of noise."""
    return np.sqrt(np.maximum(squares - NOISE, 0))


compiled_excess = inlined(excess)


@inlined
def follow_signature(
    likeness: LikenessTables, squares: np.ndarray, window: np.ndarray, weight: float, work: np.ndarray
) -> None:
    """Smooths each cell's squared error, given the others, as normal would have it."""
    errors, pull, precision = work[0], work[1], likeness.precisions[0]
    for cell in range(len(errors)):
        errors[cell] = window[cell] - likeness.means[0, cell]
    multiply(precision, errors, pull)
    for cell in range(len(errors)):
        squares[cell] += weight * (pull[cell] ** 2 / precision[cell, cell] - squares[cell])


@inlined
def cosine(signature: np.ndarray, squares: np.ndarray) -> float:
    along = length = 0.0
    for cell in range(len(squares)):
        size = compiled_excess(squares[cell])
        along, length = along + size * signature[cell], length + size**2
    return along / np.sqrt(length + 1e-9)


@inlined
def doubt(
    rules: Record,
    likeness: LikenessTables,
    fitting: Record,
    cell_misfits: np.ndarray,
    squares: np.ndarray,
    window: np.ndarray,
    centre: int,
    name: int,
    telling: bool,
    raised: bool,
    work: np.ndarray,
) -> float:
    """The chance that the alarm is not of the class `name`, whose nearest centre is `centre`."""
    errors, pull, precision = work[0], work[1], likeness.precisions[centre]
    weight, worst_cell = rules.misfit_weight * telling, 0.0
    for cell in range(len(errors)):
        errors[cell] = window[cell] - likeness.means[centre, cell]
    multiply(precision, errors, pull)
    for cell in range(len(errors)):
        square = (
            min(pull[cell] ** 2 / precision[cell, cell], rules.worst_square) / likeness.cell_limits[centre]
        )
        cell_misfits[cell] = (FAIR_CELL if raised else (1 - weight) * cell_misfits[cell]) + weight * square
        worst_cell = max(worst_cell, cell_misfits[cell])
    whole = max(dot(pull, errors), 0) / len(errors) / likeness.whole_limits[centre]
    entering = clip(np.log(whole + 1e-9), -1, rules.worst_log)
    fitting.whole = (FAIR_WHOLE if raised else (1 - weight) * fitting.whole) + weight * entering
    misfit = max(np.log(worst_cell + 1e-9), fitting.whole)  # It fits below 0.
    if likeness.leniency[centre]:
        # Few rows do not show how strong a fault can get, but they do show which tags it upsets.
        unlike = rules.unlike_gain * (rules.same_signature - cosine(likeness.signatures[centre], squares))
        misfit = max(misfit, min(unlike, misfit + likeness.leniency[centre]))

    if raised or name != fitting.name:
        fitting.name, fitting.credit = name, 0
    if telling:
        fitting.credit += 1 if misfit < 0 else -1 / likeness.patience[name]
    if fitting.credit > rules.established_rows:
        misfit = min(misfit, -0.1)
    return 0.5 + 0.5 * np.tanh(rules.sharpness * misfit / 2)
