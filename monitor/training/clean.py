"""Set aside the outliers in a history that is only mostly normal."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from monitor.core.run import NORMAL, UNLABELLED, Run
from monitor.training.history import gather, is_normal

BLOCK = 4000  # rows decomposed together
DEVIATIONS = 4.5  # of the sparse part, beyond which a value is an outlier
FLOOR = 0.5  # of that deviation, in the channel's own
MODE_SHARE = 0.25  # A channel that is away this often has a second mode, which is normal too.
SPELL = 11  # rows


def principal_component_pursuit(x: np.ndarray, tolerance: float = 1e-4) -> tuple[np.ndarray, np.ndarray]:
    """x as low rank + sparse, minimising ‖A‖* + λ‖E‖₁ by inexact augmented Lagrange multipliers."""
    weight, size = max(x.shape) ** -0.5, np.linalg.norm(x)
    penalty = 1.25 / (np.linalg.norm(x, 2) or 1)
    low, multipliers = np.zeros_like(x), np.zeros_like(x)
    for _ in range(100):
        rest = x - low + multipliers / penalty
        sparse = rest - rest.clip(-weight / penalty, weight / penalty)
        rest = x - sparse + multipliers / penalty
        # Shrink the singular values. For a tall matrix, the Gram matrix gives them far sooner than an SVD.
        squares, axes = np.linalg.eigh(rest.T @ rest)
        low = rest @ (axes * (1 - 1 / penalty / np.sqrt(squares.clip(1e-30))).clip(0) @ axes.T)
        gap = x - low - sparse
        if np.linalg.norm(gap) <= tolerance * size:
            break
        multipliers += penalty * gap
        penalty *= 1.5
    return low, sparse


def outliers(values: np.ndarray) -> np.ndarray:
    """Marks values. A channel that mostly holds one value, such as a switch, is left alone."""
    x = np.where(np.isfinite(values), values, np.nan)
    x -= np.nanmedian(x, axis=0)
    deviations = 1.4826 * np.nanmedian(np.abs(x), axis=0)
    x = np.nan_to_num(x / np.where(deviations > 0, deviations, np.inf)).clip(-30, 30)
    marked = np.abs(x) > 2 * DEVIATIONS  # A wide upset is of low rank, and would pass for structure.
    blocks = -(-len(x) // BLOCK)
    for first in range(blocks):  # Interleaved, so that each block stands for the whole history.
        _, sparse = principal_component_pursuit(x[first::blocks])
        # The low-rank part takes the smaller noise, so the scale is read from the tail.
        noise = np.maximum(np.quantile(np.abs(sparse), 0.8, axis=0) / 1.28, FLOOR)
        marked[first::blocks] |= np.abs(sparse) > DEVIATIONS * noise
    return marked & (marked.mean(axis=0) < MODE_SHARE)


def clean(runs: list[Run]) -> tuple[list[Run], int]:
    """Lone outliers become missing values, and spells of them unlabelled rows. Also counts the outliers."""
    channels = gather(runs).channels
    marks = outliers(np.concatenate([run.select(channels)[is_normal(run)] for run in runs]))
    cleaned, taken = [], 0
    for run in runs:
        normal = is_normal(run)
        marked = np.zeros((len(run), len(channels)))
        marked[normal] = marks[taken : taken + normal.sum()]
        taken += normal.sum()
        inside = (uniform_filter1d(marked, SPELL, axis=0) > 0.4).any(axis=1)
        spell = normal & (uniform_filter1d(inside * 1.0, 2 * SPELL) > 1e-9)
        lone = replace(run, channels=channels, values=marked).select(run.channels) == 1
        labels = np.where(spell, UNLABELLED, NORMAL if run.labels is None else run.labels).astype(object)
        cleaned.append(
            replace(run, values=np.where(lone & ~spell[:, None], np.nan, run.values), labels=labels)
        )
    return cleaned, int(marks.sum())
