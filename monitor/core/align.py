"""Tags that report at their own times, put on one time grid. Long exports and feeds both come through here.

A step takes each tag's reading nearest to it, within half a period. A tag with none keeps its last value.
"""

import math
from typing import NamedTuple

import msgspec

from monitor.core.run import UNLABELLED
from monitor.core.times import GAP_PERIODS

NEVER = -(2**62)
MAX_FILL = 1000  # steps that one pause may add

Cells = dict[int, float]  # values by column
Row = tuple[int, list[float], str]  # time, values and label


class Grid(NamedTuple):
    period: int
    stale: list[float]  # how long each column's value holds; may be infinite
    origin: int = 0

    def nearest(self, time: int) -> int:
        shifted = time + self.period // 2
        return shifted - (shifted - self.origin) % self.period


class Aligner(msgspec.Struct, array_like=True, gc=False):
    """One asset's progress along a grid: a plain value, which can be stored and taken up again."""

    latest: list[float]
    stamps: list[int]  # of the latest values
    step: int = NEVER  # the newest one that a reading has reached
    is_open: bool = False
    settled: Cells = {}  # the open step's values that no later reading can improve
    pace: float = 1  # the usual number of steps between readings
    newest: int = NEVER
    label: str = UNLABELLED

    @classmethod
    def empty(cls, width: int) -> "Aligner":
        return cls([math.nan] * width, [NEVER] * width)

    def add(self, grid: Grid, time: int, cells: Cells, label: str | None = None) -> list[Row]:
        """Take the readings of one moment, and return the rows that they complete."""
        step = grid.nearest(time)
        rows = self._advance(grid, step) if step > self.step else []
        latest, stamps, settled, step = self.latest, self.stamps, self.settled, self.step
        past = time - step if self.is_open else -1
        for column, value in cells.items():
            before = stamps[column]
            if before < time:
                if past >= 0 and before < step:
                    settled[column] = value if past <= step - before else latest[column]
                latest[column], stamps[column] = value, time
        # A whole row, a period after the one before, has no nearer rival to wait for.
        whole = len(cells) == len(latest) and 4 * (time - self.newest) >= 3 * grid.period
        if time >= self.newest:
            self.newest = time
            self.label = self.label if label is None else label
        return rows + self.close(grid) if whole or len(settled) == len(latest) else rows

    def close(self, grid: Grid) -> list[Row]:
        """Stop waiting for the open step. Its late readings will count from the next one."""
        if not self.is_open:
            return []
        row = self._row(grid, self.step)
        self.is_open, self.settled = False, {}
        return [row]

    def _advance(self, grid: Grid, step: int) -> list[Row]:
        """A pause is filled with held values, unless it is long for this asset: then it stays a gap."""
        rows = self.close(grid)
        if self.step != NEVER:
            pause, usual = (step - self.step) // grid.period, GAP_PERIODS * self.pace
            if 1 < pause <= MAX_FILL and (pause <= usual or step - self.step <= min(grid.stale) < math.inf):
                rows += [self._row(grid, time) for time in range(self.step + grid.period, step, grid.period)]
            self.pace += (min(pause, usual) - self.pace) / 4
        self.step, self.is_open = step, True
        return rows

    def _row(self, grid: Grid, time: int) -> Row:
        values = [
            value if time - stamp <= stale else math.nan
            for value, stamp, stale in zip(self.latest, self.stamps, grid.stale, strict=True)
        ]
        for column, value in self.settled.items():
            values[column] = value
        return time, values, self.label
