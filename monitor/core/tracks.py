"""Recurrences along time, for many assets at once.

A batch holds each asset's rows together and in time order: one track an asset. Every operation here starts a
track from a named field of that asset's memory and leaves its last value there, so the result does not depend
on how a stream was cut into batches. A new asset's memory is all zeros.
"""

from typing import Any

import numpy as np
from scipy.linalg.lapack import dtbtrs

Fields = list[tuple[Any, ...]]  # entries of a structured dtype
LONGEST_STREAK = 2**29  # so that a count fits 32 bits for ever
COMPLETE = 2**30  # marks a count that reaches back to the start of its track
BLOCK = 8  # rows


class Tracks:
    def __init__(self, memory: np.ndarray, slots: np.ndarray) -> None:
        """`slots` gives each row's record in `memory`. There is at least one row."""
        self.memory, self.slots, self.rows = memory, slots, len(slots)
        edges = np.flatnonzero(slots[1:] != slots[:-1])
        self.single = len(edges) + 1 == self.rows  # Each track is one row long, as in a live feed.
        self.starts = slice(None) if self.single else np.concatenate(([0], edges + 1))
        self.ends = slice(None) if self.single else np.concatenate((edges, [self.rows - 1]))
        self.assets = slots[self.starts]

    def __len__(self) -> int:
        return self.rows

    def only(self, rows: np.ndarray) -> "Tracks":
        """The same tracks with the other rows left out."""
        return Tracks(self.memory, self.slots[rows])

    def keep(self, field: str, values: np.ndarray) -> np.ndarray:
        """Remember each track's last value."""
        self.memory[field][self.assets] = values[self.ends]
        return values

    def previous(self, field: str, values: np.ndarray) -> np.ndarray:
        """Each row's predecessor."""
        before = remembered = self.memory[field][self.assets]
        if not self.single:
            before = np.empty_like(values)
            before[1:] = values[:-1]
            before[self.starts] = remembered
        self.keep(field, values)
        return before

    def hold(self, field: str, values: np.ndarray, where: np.ndarray) -> np.ndarray:
        """The latest value at which `where` held. `where` marks whole rows or single cells."""
        taken = np.count_nonzero(where)
        if taken == where.size:
            return self.keep(field, values)
        if not taken:
            return self.memory[field][self.slots]
        held = values.copy()
        firsts, fresh = self.memory[field][self.assets], where[self.starts]
        firsts[fresh] = values[self.starts][fresh]
        held[self.starts] = firsts
        if not self.single:
            position = np.arange(self.rows).reshape(-1, *[1] * (where.ndim - 1))
            source = position * where
            source[self.starts] = position[self.starts]
            np.maximum.accumulate(source, out=source)
            held = held.take(source, axis=0) if where.ndim == 1 else np.take_along_axis(held, source, axis=0)
        return self.keep(field, held)

    def streak(self, field: str, where: np.ndarray) -> np.ndarray:
        """For how many rows in succession `where` has held, this one included."""
        counts = where.astype(np.int32)
        if not np.count_nonzero(where):
            return self.keep(field, counts)
        counts[self.starts] *= np.minimum(self.memory[field][self.assets], LONGEST_STREAK) + 1
        if not self.single:
            # By doubling: a count that spans all that it has looked at takes on the count before that.
            counts[self.starts] += COMPLETE
            span = 1
            while (open_ended := counts[span:] == span).any():
                counts[span:] += counts[:-span] * open_ended
                span *= 2
            counts &= COMPLETE - 1
        return self.keep(field, counts)

    def recur(self, field: str, carry: np.ndarray, values: np.ndarray) -> np.ndarray:
        """y[t] = carry[t] * y[t - 1] + values[t], with one carry a row. The values must be finite."""
        return self._accumulate(field, carry, values.astype(float))

    def smooth(self, field: str, values: np.ndarray, weight: float | np.ndarray) -> np.ndarray:
        """The EWMA. A row's weight of 1 starts it afresh, and 0 leaves it as it was."""
        weights = np.zeros(self.rows) + weight
        return self._accumulate(field, 1 - weights, (values.T * weights).T)

    def _accumulate(self, field: str, carry: np.ndarray, sums: np.ndarray) -> np.ndarray:
        sums[self.starts] += (self.memory[field][self.assets].T * carry[self.starts]).T
        if not self.single:
            carry = carry.copy()
            carry[self.starts] = 0
            sums = _scan(carry, sums.reshape(self.rows, -1)).reshape(sums.shape)
        return self.keep(field, sums)


def _scan(carry: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The recurrence from zero. It is a bidiagonal system, which LAPACK solves in one pass a column."""
    rows, columns = values.shape
    if columns < 16 or rows < 8 * BLOCK:
        bands = np.zeros((2, rows), order="F")
        bands[1, :-1] = -carry[1:]
        return dtbtrs(bands, values, uplo="L", diag="U")[0]
    # For many columns it is quicker to find what enters each block of rows, and multiply by its inverse.
    whole = rows - rows % BLOCK
    carries, blocks = carry[:whole].reshape(-1, BLOCK), values[:whole].reshape(-1, BLOCK, columns)
    inverses = np.eye(BLOCK)[:, :, None].repeat(len(blocks), axis=2)
    for row in range(1, BLOCK):
        np.multiply(inverses[row - 1, :row], carries[:, row], out=inverses[row, :row])
    inverses = inverses.transpose(2, 0, 1).copy()
    ends = _scan(inverses[:, -1, 0] * carries[:, 0], (inverses[:, -1:] @ blocks)[:, 0])
    blocks[1:, 0] += carries[1:, :1] * ends[:-1]
    sums = np.empty((rows, columns))
    np.matmul(inverses, blocks, out=sums[:whole].reshape(blocks.shape))
    for row in range(whole, rows):
        sums[row] = carry[row] * sums[row - 1] + values[row]
    return sums


def one_track(fields: Fields, rows: int) -> Tracks:
    """A new asset's, for following one whole series."""
    return Tracks(np.zeros(1, fields), np.zeros(rows, np.intp))
