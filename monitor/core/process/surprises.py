"""Each value's surprise: its squared error given the rest of its window, which is near 1 when healthy.

Two kinds of error are no fault, and are taken out here, before any chart sees them. A value that arrives
rounded may be anywhere within half a step. A lone spike is replaced by its expected value: if it is the
start of a fault, the next row shows that.
"""

from typing import NamedTuple

import numpy as np

from monitor.core.compiled import Record, clip, dot, inlined, multiply
from monitor.core.process.baselines import NEVER, WindowMatrices
from monitor.core.process.holes import Solver, fill, has_holes
from monitor.core.process.windows import Sample


class Surprises(NamedTuple):
    """Room for one row."""

    raw: np.ndarray  # of each tag, and then of the whole row
    own: np.ndarray  # what is left of each tag's without the other tags in trouble
    variances: np.ndarray  # of the errors, laid out as `raw`
    errors: np.ndarray
    spare: np.ndarray
    sound: np.ndarray  # the window, with expected values in place of the tags in trouble


def new_surprises(tags: int, width: int) -> Surprises:
    return Surprises(*(np.empty(size, np.float32) for size in (tags + 1, tags, tags + 1, tags, tags, width)))


@inlined
def find_surprises(
    rules: Record,
    matrices: WindowMatrices,
    relations: int,
    rests: np.ndarray,
    row: Record,
    sample: Sample,
    surprises: Surprises,
    solver: Solver,
) -> None:
    """Also fills the window's holes."""
    sensors, _, scales, trusted, cells, window, past = sample
    raw, own, variances, errors, whitened, _ = surprises
    tags, regression, gains = len(trusted), matrices.regression[relations], matrices.gains[relations]
    if has_holes(window):
        fill(matrices.precision[relations], relations, window, solver)
    multiply(regression, window, errors)
    widen_for_rounding(cells, scales, matrices.rounding[relations], variances)
    forgive(sensors, cells, scales, past, regression, gains, window, errors)
    mend_spikes(rules, rests, cells, regression, gains, variances, window, errors)
    multiply(matrices.whitener[relations], errors, whitened)
    raw[tags] = dot(whitened, whitened) / tags / variances[tags]
    row.plain, row.missing, row.mended = True, 0, 0
    for tag in range(tags):
        row.missing += np.isnan(trusted[tag])
        row.mended += cells[tag].mended
        row.plain &= (cells[tag].rounding == 0) & ~cells[tag].undoes_spike
        # The few moves of a set point tell too little of when it should move, so its rest is no surprise.
        is_idle = sensors[tag].doubted_after == NEVER and cells[tag].jitter == 0
        raw[tag] = own[tag] = 0 if is_idle else errors[tag] ** 2 / variances[tag]
    row.plain &= not (row.missing or row.mended)
    row.quiet = not row.mended  # It may be a fault's first row.


@inlined
def spare_neighbours(
    matrices: WindowMatrices,
    relations: int,
    trouble: np.ndarray,
    sample: Sample,
    surprises: Surprises,
    solver: Solver,
) -> None:
    """Look again without the tags in trouble, which misled the others' surprises, forgiving and mending."""
    sensors, _, scales, _, cells, window, past = sample
    _, own, variances, errors, arrived, sound = surprises
    tags, width = len(trouble), len(window)
    regression, gains = matrices.regression[relations], matrices.gains[relations]
    for tag in range(tags):
        for place in range(tags + tag, width, tags):
            sound[place] = np.nan if trouble[tag] or np.isnan(past[place]) else window[place]
        sound[tag] = arrived[tag] = np.nan if trouble[tag] or cells[tag].mended else past[tag]
    fill(matrices.precision[relations], relations, sound, solver)
    multiply(regression, sound, errors)
    forgive(sensors, cells, scales, arrived, regression, gains, sound, errors)
    for tag in range(tags):
        for place in range(tag, width if trouble[tag] else 0, tags):  # Its own values are put back.
            errors[tag] += regression[tag, place] * (window[place] - sound[place])
        own[tag] = min(own[tag], errors[tag] ** 2 / variances[tag])
        if not (trouble[tag] or np.isnan(past[tag])):
            window[tag] = sound[tag]


@inlined
def widen_for_rounding(
    cells: np.ndarray, scales: np.ndarray, effects: np.ndarray, variances: np.ndarray
) -> None:
    """The variance of each error. Rounding to a step adds a twelfth of its square to that of a value."""
    for column in range(len(variances)):
        variances[column] = 1
    for tag in range(len(cells)):
        if cells[tag].rounding:
            added = np.float32((cells[tag].rounding / scales[tag]) ** 2 / 12)
            for column in range(len(variances)):
                variances[column] += added * effects[tag, column]


@inlined
def forgive(
    sensors: np.ndarray,
    cells: np.ndarray,
    scales: np.ndarray,
    arrived: np.ndarray,
    regression: np.ndarray,
    gains: np.ndarray,
    window: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Move each value toward its expected value, as far as its tolerance or a coarse rounding allows.

    A value that is rounded more coarsely than its noise errs the same way for long, as a creep would.
    """
    for tag in range(len(errors)):
        coarse = cells[tag].rounding > sensors[tag].noise
        slack = max(coarse * cells[tag].rounding / 2, sensors[tag].tolerance)
        if slack > 0 and not np.isnan(arrived[tag]):
            reach, expected = slack / scales[tag], window[tag] - errors[tag] / gains[tag]
            move(tag, clip(expected, arrived[tag] - reach, arrived[tag] + reach), regression, window, errors)


@inlined
def mend_spikes(
    rules: Record,
    rests: np.ndarray,
    cells: np.ndarray,
    regression: np.ndarray,
    gains: np.ndarray,
    variances: np.ndarray,
    window: np.ndarray,
    errors: np.ndarray,
) -> None:
    """One spike makes its neighbours err too, so the worst goes first.

    `rests` has, for each tag, the readings left in which another spike is taken as real.
    """
    spiking = False
    for tag in range(len(errors)):
        rests[tag] = max(rests[tag] - (not cells[tag].absent), 0)
        spiking |= errors[tag] ** 2 > rules.spike**2 * variances[tag]
    for _ in range(int(rules.spikes_in_row) if spiking else 0):
        worst = 0
        for tag in range(len(errors)):
            if errors[tag] ** 2 * variances[worst] > errors[worst] ** 2 * variances[tag]:
                worst = tag
        if errors[worst] ** 2 <= rules.spike**2 * variances[worst]:
            return
        if rests[worst]:  # It has gone on, so it is real, and the rest of this row may be too.
            for tag in range(len(errors)):
                if errors[tag] ** 2 > rules.spike**2 * variances[tag]:
                    rests[tag] = rules.spike_rest + 1
            return
        rests[worst], cells[worst].mended = rules.spike_rest + 1, True
        move(worst, window[worst] - errors[worst] / gains[worst], regression, window, errors)


@inlined
def move(tag: int, value: float, regression: np.ndarray, window: np.ndarray, errors: np.ndarray) -> None:
    change = np.float32(value) - window[tag]
    window[tag] += change
    for other in range(len(errors)):
        errors[other] += change * regression[other, tag]
