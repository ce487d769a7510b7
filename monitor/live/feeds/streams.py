"""One asset's samples become rows: wrong clocks are caught, and tags are aligned where they need it."""

import math
from typing import NamedTuple

import msgspec

from monitor.core.align import NEVER, Aligner, Cells, Grid, Row
from monitor.core.run import UNLABELLED
from monitor.core.times import GAP_PERIODS, SECOND, rfc3339
from monitor.live.feeds.feed import MAX_TAGS, BadMessage
from monitor.live.feeds.habits import Habits

PATIENCE = 2 * SECOND  # of silence, before a step that is over is closed, or a lone leap in time is believed


class Rules(NamedTuple):
    grid: Grid
    resting: frozenset[int]
    align: bool | None
    trust_clock: bool


class Reading(NamedTuple):
    time: int
    cells: Cells
    label: str | None


class Stream(msgspec.Struct, array_like=True, gc=False):
    newest: int = NEVER
    arrived: int = 0  # when the newest did
    habits: Habits = msgspec.field(default_factory=Habits)
    aligner: Aligner | None = None
    leap: list[Reading] = []  # from far after the newest: the next one tells a gap from a wrong clock
    heard: int = 0  # when the latest that waits arrived
    steady: bool = False  # A whole row in step need only move `newest` and `arrived`.

    def add(self, rules: Rules, reading: Reading, arrived: int, faults: list[BadMessage]) -> list[Row]:
        rows, time, period = [], reading.time, rules.grid.period
        self.heard, self.steady = arrived, False
        if self.leap and time > self.newest:
            beyond = time - self.leap[0].time
            if beyond <= -GAP_PERIODS * period or 2 * (time - self.newest) < -beyond:
                detail = (
                    f"{rfc3339(self.leap[0].time)} came between {self._newest_text()} and {rfc3339(time)}"
                )
                faults += [BadMessage("wrong_clock", detail)] * len(self.leap)
                self.leap = []
            elif 2 * beyond >= period or len(self.leap) >= MAX_TAGS:
                rows = self._believe(rules, faults)
            else:
                self.leap.append(reading)
                return []
        # Time that has really passed explains a step of any length.
        expected = arrived if self.newest == NEVER else self.newest + max(arrived - self.arrived, 0)
        if time - expected > GAP_PERIODS * period and not rules.trust_clock:
            self.leap = [reading]
            return rows
        return rows + self._take(rules, reading, faults)

    def due(self, rules: Rules) -> int | None:
        """When to stop waiting, if it waits."""
        if self.leap:
            return max(self.heard + PATIENCE, self.leap[0].time)
        if self.aligner and self.aligner.is_open:
            return max(self.heard + PATIENCE, self.aligner.step + rules.grid.period // 2)
        return None

    def release(self, rules: Rules, faults: list[BadMessage]) -> list[Row]:
        if self.leap:
            return self._believe(rules, faults)
        return self.aligner.close(rules.grid) if self.aligner else []

    def seed(self, rules: Rules, cells: Cells) -> None:
        """Take values of unknown age as the ones to hold until the first real readings."""
        self.aligner = self.aligner or self.habits.aligner(rules.grid, self.newest)
        for column, value in cells.items():
            if self.aligner.stamps[column] == NEVER:
                self.aligner.latest[column] = value

    def die(self, rules: Rules, faults: list[BadMessage]) -> list[Row]:
        rows = self._believe(rules, faults) + self.release(rules, faults)
        if self.aligner:
            self.aligner.latest = [math.nan] * len(self.aligner.latest)
        return rows

    def _believe(self, rules: Rules, faults: list[BadMessage]) -> list[Row]:
        leap, self.leap = self.leap, []
        return [row for reading in leap for row in self._take(rules, reading, faults)]

    def _take(self, rules: Rules, reading: Reading, faults: list[BadMessage]) -> list[Row]:
        (time, cells, label), newest = reading, self.newest
        if time > newest:
            self.newest, self.arrived = time, self.heard
        if not self.aligner:
            step = None if newest == NEVER else time - newest
            learned = self.habits.need_aligning(rules.grid, rules.resting, step, cells)
            if not (learned if rules.align is None else rules.align):
                self.steady = self.habits.steady and not self.leap
                values = [cells.get(column, math.nan) for column in range(len(rules.grid.stale))]
                return [(time, values, label or UNLABELLED)]
            self.aligner, self.habits = self.habits.aligner(rules.grid, newest), Habits()
        stamps = self.aligner.stamps
        if time <= newest and cells and all(stamps[column] >= time for column in cells):
            reason = "duplicate" if all(stamps[column] == time for column in cells) else "late"
            faults.append(BadMessage(reason, f"{rfc3339(time)} is no later than the values already held"))
            return []
        return self.aligner.add(rules.grid, time, cells, label)

    def _newest_text(self) -> str:
        return "the start" if self.newest == NEVER else rfc3339(self.newest)
