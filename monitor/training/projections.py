"""Fit a method's projection."""

import numpy as np
from msgspec.structs import replace
from scipy.linalg import eigh

from monitor.core.projections import Linear, Projection
from monitor.training.dimension import accuracy_by_dimension, enough_for_accuracy, enough_for_spectrum
from monitor.training.graphs import graph_scatter, neighbour_graph
from monitor.training.method import Method
from monitor.training.sampling import balanced, latest

GRAPH_ROWS = 8000


def ndge(method: Method, x: np.ndarray, y: np.ndarray) -> Linear:
    rows = balanced(y, GRAPH_ROWS)
    mean = x.mean(0)
    x, y = x[rows] - mean, y[rows]
    within = graph_scatter(x, neighbour_graph(x, y, method.neighbours, method.width, same=True))
    between = graph_scatter(x, neighbour_graph(x, y, method.rivals, method.width, same=False))
    if not between.any():
        between = x.T @ x / len(x)
    values, vectors = eigh(between, within + method.regularisation * np.eye(x.shape[1]))
    return Linear(vectors[:, ::-1], mean @ vectors[:, ::-1], values[::-1])


def fit_projection(method: Method, x: np.ndarray, y: np.ndarray) -> Projection:
    """`x` is standardised, and comes run by run in time order. `y` numbers the classes, normal being 0."""
    full, held, dimension = ndge(method, x, y), latest(y), method.dimension
    if dimension is None and len(np.unique(y[held])) > 1:
        z = ndge(method, x[~held], y[~held]).apply(x)
        dimension = enough_for_accuracy(accuracy_by_dimension(z[~held], y[~held], z[held], y[held]))
    dimension = dimension or enough_for_spectrum(full.spectrum)
    return replace(full, matrix=full.matrix[:, :dimension].copy(), offset=full.offset[:dimension])
