"""Choose rows without chance, so that the same data gives the same model."""

import numpy as np


def spread(count: int, most: int) -> np.ndarray:
    """At most `most` evenly spaced positions among `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def balanced(y: np.ndarray, most: int) -> np.ndarray:
    """About `most` rows in their order, shared between the classes as evenly as their sizes allow."""
    classes = sorted((np.flatnonzero(y == label) for label in np.unique(y)), key=len)
    chosen = []
    for done, rows in enumerate(classes):
        chosen.append(rows[spread(len(rows), max(most // (len(classes) - done), 1))])
        most -= len(chosen[-1])
    return np.sort(np.concatenate(chosen))


def latest(y: np.ndarray, share: float = 0.25) -> np.ndarray:
    """Marks the last rows of each class. Rows come run by run in time order, so these can be held out."""
    held = np.zeros(len(y), bool)
    for label in np.unique(y):
        rows = np.flatnonzero(y == label)
        held[rows[len(rows) - int(share * len(rows)) :]] = True
    return held
