"""Fit the test that tells a known fault from an unknown one."""

import numpy as np

from monitor.core.likeness import WEIGHT, WORST_SQUARE, Likeness, squared_errors
from monitor.training.gaussian import shrunk_covariances
from monitor.training.limits import ewma

USUAL = 0.97  # the quantile of a class's own misfit from which its limit starts
# The margins above it, in logarithms. One short example shows little of what its fault can do.
WHOLE_MARGIN = (-0.2, 24.0)
CELL_MARGIN = (-0.1, 22.0)
PATIENCE = 2000**2  # Likewise: with this many rows, squared, a misfit counts in full.


def fit_likeness(classes: list[list[np.ndarray]]) -> Likeness:
    """Each class is all its windows, and then those of each of its phases. Normal comes first."""
    groups = [rows for phases in classes for rows in phases]
    means = np.array([rows.mean(axis=0) for rows in groups])
    precisions = np.linalg.inv(shrunk_covariances(groups))
    cell_limits, whole_limits = np.empty((2, len(groups)))
    for number, rows in enumerate(groups):
        errors = rows - means[number]
        squares = squared_errors(errors, errors @ precisions[number], precisions[number].diagonal())
        cells = 1 + ewma(np.minimum(squares[:, :-1], WORST_SQUARE) - 1, WEIGHT).max(axis=1)
        whole = np.exp(ewma(np.log(squares[:, -1:] + 1e-3), WEIGHT))
        for limits, misfit, (least, few) in (
            (cell_limits, cells, CELL_MARGIN),
            (whole_limits, whole, WHOLE_MARGIN),
        ):
            limits[number] = np.quantile(misfit, USUAL) * np.exp(least + few / np.sqrt(len(rows)))
    patience = np.array([max(PATIENCE / len(phases[0]) ** 2, 1) for phases in classes])
    return Likeness(means, precisions, cell_limits, whole_limits, patience)
