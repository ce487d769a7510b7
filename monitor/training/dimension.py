"""Choose how many components to keep, from training data alone."""

import numpy as np
from scipy.linalg import solve_triangular

DEGREES = 30  # of Student's t
SHARE = 0.9  # of the spectrum, where there are no classes to tell apart
FEWEST = 12  # Fewer would save no time worth having, and leave a new fault no room to differ in.
TOLERANCE = 0.01  # of accuracy, given up for a smaller and so faster model


def accuracy_by_dimension(z: np.ndarray, y: np.ndarray, test_z: np.ndarray, test_y: np.ndarray) -> np.ndarray:
    """Of a Gaussian for each class, shrunk towards the first one's as the default classifier's are."""
    groups = {label: z[y == label] for label in np.unique(y)}
    covariances = {label: np.atleast_2d(np.cov(group.T, bias=True)) for label, group in groups.items()}
    base = covariances[y.min()] + 1e-6 * np.diag(z.var(0) + 1e-12)
    gaussians = [(label, groups[label].mean(0), 0.7 * covariances[label] + 0.3 * base) for label in groups]
    return gaussian_accuracy(gaussians, test_z, test_y)


def gaussian_accuracy(
    gaussians: list[tuple[int, np.ndarray, np.ndarray]], z: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """Mean recall on the first 1, 2, ... components, given the class, mean and covariance of each Gaussian.

    A Cholesky factor's leading block is that of the leading components, so one pass gives every dimension.
    """
    dimensions = np.arange(1, z.shape[1] + 1)
    best, chosen = np.full(z.shape, np.inf), np.zeros(z.shape, int)
    for label, mean, covariance in gaussians:
        root = np.linalg.cholesky(covariance)
        squares = (solve_triangular(root, (z - mean).T, lower=True).T ** 2).cumsum(axis=1)
        costs = (DEGREES + dimensions) * np.log1p(squares / DEGREES) + 2 * np.log(root.diagonal()).cumsum()
        chosen[costs < best] = label
        best = np.minimum(best, costs)
    return np.mean([(chosen[y == label] == label).mean(0) for label in np.unique(y)], axis=0)


def enough_for_accuracy(accuracy: np.ndarray) -> int:
    return max(int(np.argmax(accuracy >= accuracy.max() - TOLERANCE)) + 1, FEWEST)


def enough_for_spectrum(spectrum: np.ndarray) -> int:
    return max(int(np.argmax(spectrum.cumsum() >= SHARE * spectrum.sum())) + 1, FEWEST)
