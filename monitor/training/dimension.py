"""Choose how many components to keep, from training data alone."""

import numpy as np
from scipy.linalg import solve_triangular

SHARE = 0.9  # of the spectrum, where there are no classes to tell apart
TOLERANCE = 0.01  # of accuracy, given up for a smaller and so faster model


def accuracy_by_dimension(z: np.ndarray, y: np.ndarray, test_z: np.ndarray, test_y: np.ndarray) -> np.ndarray:
    """Mean recall of class Gaussians on the first 1, 2, ... components.

    A Cholesky factor's leading block is that of the leading components, so one pass gives every dimension.
    """
    covariances = {label: np.atleast_2d(np.cov(z[y == label].T, bias=True)) for label in np.unique(y)}
    base = covariances[y.min()] + 1e-6 * np.diag(z.var(0) + 1e-12)
    dimensions = np.arange(1, z.shape[1] + 1)
    best, chosen = np.full(test_z.shape, np.inf), np.zeros(test_z.shape, int)
    for label, covariance in covariances.items():
        root = np.linalg.cholesky(0.7 * covariance + 0.3 * base)
        whitened = solve_triangular(root, (test_z - z[y == label].mean(0)).T, lower=True).T
        costs = (30 + dimensions) * np.log1p((whitened**2).cumsum(1) / 30) + 2 * np.log(
            root.diagonal()
        ).cumsum()
        chosen[costs < best] = label
        best = np.minimum(best, costs)
    return np.mean([(chosen[test_y == label] == label).mean(0) for label in np.unique(test_y)], axis=0)


def enough_for_accuracy(accuracy: np.ndarray) -> int:
    return int(np.argmax(accuracy >= accuracy.max() - TOLERANCE)) + 1


def enough_for_spectrum(spectrum: np.ndarray) -> int:
    return int(np.argmax(spectrum.cumsum() >= SHARE * spectrum.sum())) + 1
