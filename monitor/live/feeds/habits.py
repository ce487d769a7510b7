"""Whether a JSON publisher sends whole rows, or tags that need aligning.

Whole rows are scored as they come, just as the rows of a wide table are, and an absent key is a missing
value. That is assumed until the publisher shows otherwise.
"""

import math
from array import array

import msgspec

from monitor.core.align import NEVER, Aligner, Cells, Grid
from monitor.core.times import GAP_PERIODS

QUICK = 0.6  # of a period: a shorter step is too quick for the model
# How many times in succession a thing must happen to be a habit, and not chance in an irregular recording.
OFF_PACE, OFF_PACE_AT_FIRST, RETURNS, ALL_CHANGED = 16, 3, 10, 8


class Habits(msgspec.Struct, array_like=True, gc=False):
    last: bytes = b""  # each column's latest value, kept only while there is doubt
    absent: frozenset[int] = frozenset()  # from the previous sample
    returns: dict[int, int] = {}  # how many times in succession a column has come after an absence
    quick: int = OFF_PACE - OFF_PACE_AT_FIRST
    gaps: int = OFF_PACE - OFF_PACE_AT_FIRST
    doubt: int = ALL_CHANGED  # A publisher that repeats an unchanged value does not report on change.

    @property
    def steady(self) -> bool:
        """Whether one more whole row, in step, would teach nothing."""
        return not (self.last or self.absent or self.returns or self.quick or self.gaps or self.doubt)

    def need_aligning(self, grid: Grid, resting: frozenset[int], step: int | None, cells: Cells) -> bool:
        """Learn from a sample that came `step` after the newest. `resting` columns often keep their value."""
        if not cells:
            return False
        width = len(grid.stale)
        absent = frozenset(range(width)).difference(cells) if len(cells) < width else frozenset()
        if step is None:
            if 2 * len(absent) >= width:
                return True
        elif abs(step) < QUICK * grid.period and self.absent.issuperset(cells):
            return True  # another part of the same row
        elif step <= 0:
            return False
        elif self._off_pace(step, grid.period) or self._on_change(cells, resting & (absent - self.absent)):
            return True
        else:
            self.returns = {c: n for c, n in self.returns.items() if c in absent or c in self.absent}
            for column in self.absent - absent:
                self.returns[column] = self.returns.get(column, 0) + 1
            if RETURNS in self.returns.values():
                return True  # a tag that is slower than the others
        self.absent = absent
        self._remember(cells, width)
        return False

    def aligner(self, grid: Grid, newest: int) -> Aligner:
        """One that goes on from the rows already scored."""
        aligner = Aligner.empty(len(grid.stale))
        if newest != NEVER:
            aligner.step, aligner.newest = grid.nearest(newest), newest
            aligner.pace = GAP_PERIODS if self.gaps >= OFF_PACE else 1
        for column, value in enumerate(array("d", self.last)):
            if not math.isnan(value):
                aligner.latest[column], aligner.stamps[column] = value, newest
        return aligner

    def _off_pace(self, step: int, period: int) -> bool:
        self.quick = self.quick + 1 if step < QUICK * period else 0
        self.gaps = self.gaps + 1 if step > GAP_PERIODS * period else 0
        return max(self.quick, self.gaps) >= OFF_PACE

    def _on_change(self, cells: Cells, withheld: frozenset[int]) -> bool:
        if not self.doubt:
            return False
        last = array("d", self.last)
        if any(last[column] == value for column, value in cells.items()):
            self.doubt = 0
            return False
        self.doubt -= 1
        return bool(withheld)

    def _remember(self, cells: Cells, width: int) -> None:
        if not (self.doubt or self.absent or self.returns):
            self.last = b""
            return
        last = array("d", self.last or [math.nan] * width)
        for column, value in cells.items():
            last[column] = value
        self.last = last.tobytes()
