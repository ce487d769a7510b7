"""Fit the class Gaussians."""

import numpy as np

from monitor.core.gaussian import Gaussian


def fit_gaussian(z: np.ndarray, y: np.ndarray) -> Gaussian:
    groups = [z[y == label] for label in range(y.max() + 1)]
    base = np.atleast_2d(np.cov(groups[0].T, bias=True)) + 1e-4 * np.eye(z.shape[1])
    roots = [np.linalg.cholesky(0.7 * np.cov(group.T, bias=True) + 0.3 * base) for group in groups]
    whiteners = [np.linalg.inv(root).T for root in roots]
    return Gaussian(
        whiteners=np.hstack(whiteners),
        offsets=np.array([group.mean(0) @ w for group, w in zip(groups, whiteners, strict=True)]),
        penalties=np.array([2 * np.log(root.diagonal()).sum() for root in roots]),
        firsts=np.arange(len(groups)),
        degrees=30.0,
    )
