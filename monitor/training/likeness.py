"""Fit the test that tells a known fault from an unknown one."""

import numpy as np

from monitor.core.naming.likeness import Likeness, excess
from monitor.core.rules import Rules
from monitor.training.gaussian import shrunk_covariances
from monitor.training.series import ewma

USUAL = 0.97  # the quantile of a class's own misfit from which its limit starts
# The margins above it, in logarithms. One short example shows little of what its fault can do.
WHOLE_MARGIN = (-0.2, 24.0)
CELL_MARGIN = (-0.1, 22.0)
ENOUGH_ROWS = 150  # With fewer the margins let in any fault, so its signature must match as well.
PATIENCE = 2000**2  # Likewise: with this many rows, squared, a misfit counts in full.


def fit_likeness(classes: list[list[np.ndarray]]) -> Likeness:
    """Each class is all its windows, and then those of each of its phases. Normal comes first."""
    rules = Rules()
    groups = [rows for phases in classes for rows in phases]
    means = np.array([rows.mean(axis=0) for rows in groups])
    precisions = np.linalg.inv(shrunk_covariances(groups))
    cell_limits, whole_limits = np.empty((2, len(groups)))
    for number, rows in enumerate(groups):
        errors = rows - means[number]
        pull = errors @ precisions[number]
        squares = np.minimum(pull**2 / precisions[number].diagonal(), rules.worst_square)
        cells = 1 + ewma(squares - 1, rules.misfit_weight).max(axis=1)
        whole = np.exp(ewma(np.log((pull * errors).mean(axis=1, keepdims=True) + 1e-3), rules.misfit_weight))
        for limits, misfit, (least, few) in (
            (cell_limits, cells, CELL_MARGIN),
            (whole_limits, whole, WHOLE_MARGIN),
        ):
            limits[number] = np.quantile(misfit, USUAL) * np.exp(least + few / np.sqrt(len(rows)))
    patience = np.array([max(PATIENCE / len(phases[0]) ** 2, 1) for phases in classes])
    counts = np.array([len(phases[0]) for phases in classes for _ in phases])
    margins = WHOLE_MARGIN[1] / np.sqrt([*map(len, groups)])
    leniency = (margins - WHOLE_MARGIN[1] / np.sqrt(ENOUGH_ROWS)) * (counts < ENOUGH_ROWS)
    signatures = np.array([_signature(rows - means[0], precisions[0]) for rows in groups])
    return Likeness(means, precisions, cell_limits, whole_limits, patience, leniency, signatures)


def _signature(departures: np.ndarray, precision: np.ndarray) -> np.ndarray:
    sizes = excess(((departures @ precision) ** 2).mean(axis=0) / precision.diagonal())
    return sizes / (np.linalg.norm(sizes) or 1)
