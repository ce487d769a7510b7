"""The linear methods. Each takes centred rows, and gives its directions as columns with their merits."""

import numpy as np
from scipy.linalg import eigh

from monitor.training.graphs import graph_scatter, neighbour_graph
from monitor.training.method import Method

Subspace = tuple[np.ndarray, np.ndarray]


def pca(x: np.ndarray) -> Subspace:
    if x.shape[1] > len(x):
        _, singular, directions = np.linalg.svd(x, full_matrices=False)
        return directions.T, singular**2 / len(x)
    variances, directions = eigh(x.T @ x / len(x), driver="evd")
    return directions[:, ::-1], variances[::-1].clip(0)


def keca(features: np.ndarray) -> Subspace:
    """Ranks by the share of Rényi entropy, λ(eᵀ1)². That is zero for centred features: never centre them."""
    directions, _ = pca(features)
    entropies = (features.mean(0) @ directions) ** 2
    order = np.argsort(-entropies, kind="stable")
    return directions[:, order], entropies[order]


def fda(method: Method, x: np.ndarray, y: np.ndarray) -> Subspace:
    labels, y = np.unique(y, return_inverse=True)
    centres = np.array([x[y == label].mean(0) for label in range(len(labels))])[y]
    spreads = x - centres
    if len(labels) == 1:
        return discriminant(x.T @ x / len(x), x.T @ x / len(x), method.regularisation)
    between, within = centres.T @ centres / len(x), spreads.T @ spreads / len(x)
    directions, ratios = discriminant(between, within, method.regularisation)
    return directions[:, : len(labels) - 1], ratios[: len(labels) - 1]


def lpp(method: Method, x: np.ndarray) -> Subspace:
    graph = neighbour_graph(x, np.zeros(len(x), int), method.neighbours, method.heat, same=True)
    weights = graph.sum(axis=1) / max(graph.sum(), 1e-12)
    return discriminant(x.T @ (weights[:, None] * x), graph_scatter(x, graph), method.regularisation)


def ndge(method: Method, x: np.ndarray, y: np.ndarray, features: np.ndarray) -> Subspace:
    """Neighbours are found in `x`, and directions in `features`, which is `x` or its kernel map."""
    normalized = method.projection == "ndge-normalized"
    within = graph_scatter(features, neighbour_graph(x, y, method.neighbours, method.heat, True), normalized)
    if y.min() == y.max():  # With no other class to push away, spread this one out.
        between = features.T @ features / len(x)
    else:
        between = graph_scatter(
            features, neighbour_graph(x, y, method.rivals, method.heat, False), normalized
        )
    return discriminant(between, within, method.regularisation)


def discriminant(between: np.ndarray, within: np.ndarray, regularisation: float) -> Subspace:
    """Scaled so that `within` becomes the identity. Unit lengths would undo what the method is for."""
    # The second term keeps the matrix positive definite beside a fault of millions of deviations.
    ridge = regularisation + 1e-12 * within.diagonal()
    ratios, directions = eigh(between, within + np.diag(ridge))
    return directions[:, ::-1], ratios[::-1].clip(0)
