"""Recurrences along time, for many assets at once.

A batch holds each asset's rows together and in time order: one track an asset. Every operation here starts a
track from a named field of that asset's memory and leaves its last value there, so the result does not depend
on how a stream was cut into batches. A new asset's memory is all zeros.
"""

from typing import Any

import numpy as np
from scipy.linalg.lapack import dtbtrs

Fields = list[tuple[Any, ...]]  # entries of a structured dtype
LONGEST_STREAK = 2**30  # so that a count fits 32 bits for ever


class Tracks:
    def __init__(self, memory: np.ndarray, slots: np.ndarray) -> None:
        """`slots` gives each row's record in `memory`. There is at least one row."""
        self.memory = memory
        self.slots = slots
        edges = np.flatnonzero(slots[1:] != slots[:-1])
        self.starts = np.concatenate(([0], edges + 1))
        self.ends = np.concatenate((edges, [len(slots) - 1]))
        self.assets = slots[self.starts]

    def __len__(self) -> int:
        return len(self.slots)

    def only(self, rows: np.ndarray) -> "Tracks":
        """The same tracks with the other rows left out."""
        return Tracks(self.memory, self.slots[rows])

    def keep(self, field: str, values: np.ndarray) -> np.ndarray:
        """Remember each track's last value."""
        self.memory[field][self.assets] = values[self.ends]
        return values

    def previous(self, field: str, values: np.ndarray) -> np.ndarray:
        """Each row's predecessor."""
        before = np.empty_like(values)
        before[1:] = values[:-1]
        before[self.starts] = self.memory[field][self.assets]
        self.keep(field, values)
        return before

    def hold(self, field: str, values: np.ndarray, where: np.ndarray) -> np.ndarray:
        """The latest value at which `where` held. `where` marks whole rows or single cells."""
        if where.all():
            return self.keep(field, values)
        held = values.copy()
        taken = where[self.starts].reshape(-1, *where.shape[1:], *[1] * (values.ndim - where.ndim))
        held[self.starts] = np.where(taken, values[self.starts], self.memory[field][self.assets])
        if len(self.starts) < len(self):
            position = self._positions(where)
            source = position * where
            source[self.starts] = position[self.starts]
            np.maximum.accumulate(source, out=source)
            held = held[source] if where.ndim == 1 else np.take_along_axis(held, source, axis=0)
        return self.keep(field, held)

    def streak(self, field: str, where: np.ndarray) -> np.ndarray:
        """For how many rows in succession `where` has held, this one included."""
        counts = where.astype(np.int32)
        counts[self.starts] *= np.minimum(self.memory[field][self.assets], LONGEST_STREAK) + 1
        if len(self.starts) < len(self) and where.any():
            totals = counts.cumsum(axis=0, dtype=np.int64)
            base = totals * ~where
            base[self.starts] = totals[self.starts] - counts[self.starts]
            counts = totals - np.maximum.accumulate(base)
        return self.keep(field, counts)

    def recur(self, field: str, carry: np.ndarray, values: np.ndarray) -> np.ndarray:
        """y[t] = carry[t] * y[t - 1] + values[t], with one carry a row. The values must be finite."""
        sums = np.array(values.reshape(len(self), -1), dtype=float, order="F")
        before = self.memory[field][self.assets].reshape(len(self.assets), -1)
        sums[self.starts] += carry[self.starts, None] * before
        if len(self.starts) < len(self):
            # The recurrence is a bidiagonal system, which LAPACK solves in one pass.
            bands = np.zeros((2, len(self)), order="F")
            bands[1, :-1] = -carry[1:]
            bands[1, self.ends] = 0
            sums, _ = dtbtrs(bands, sums, uplo="L", diag="U", overwrite_b=True)
        return self.keep(field, sums.reshape(values.shape))

    def smooth(self, field: str, values: np.ndarray, weight: float | np.ndarray) -> np.ndarray:
        """The EWMA. A row's weight of 1 starts it afresh, and 0 leaves it as it was."""
        weights = np.full(len(self), weight, dtype=float)
        return self.recur(field, 1 - weights, (values.T * weights).T)

    def _positions(self, like: np.ndarray) -> np.ndarray:
        return np.arange(len(self)).reshape(-1, *[1] * (like.ndim - 1))


def one_track(fields: Fields, rows: int) -> Tracks:
    """A new asset's, for following one whole series."""
    return Tracks(np.zeros(1, fields), np.zeros(rows, np.intp))
