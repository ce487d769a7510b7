"""The detector for process data: the steps that a batch of rows goes through, in their order."""

from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, field

from monitor.core.compiled import Fields, Record, boxed
from monitor.core.process.baselines import KINDS, Baseline, Tables, tabulate
from monitor.core.process.evidence import EVIDENCE
from monitor.core.process.holes import Solver, new_solver
from monitor.core.process.probes import (
    PROBING,
    MethodCharts,
    Probe,
    ProbeTables,
    follow_method,
    follow_probes,
    tabulate_probes,
)
from monitor.core.process.regimes import OPERATION, choose_regimes
from monitor.core.process.sensors import CELL, READINGS, STALL, screen
from monitor.core.process.statistics import JUMPS, Work, new_work
from monitor.core.process.surprises import Surprises, new_surprises
from monitor.core.process.watch import WATCH, Findings, watch_rows
from monitor.core.process.windows import WINDOW
from monitor.core.stages import Assessment, Detector, Memory

NAMED_ROWS = 2  # of a window, for the projection and the namer


class Screened(NamedTuple):
    """Rows by tags."""

    trusted: np.ndarray  # NaN where a value is left out
    cells: np.ndarray
    conditions: np.ndarray


class ProcessDetector(Detector):
    lags: Annotated[int, Meta(ge=0, le=64)]  # rows before the newest in a window
    pooled: Baseline  # for an asset that has none of its own
    baselines: dict[str, Baseline] = field(default_factory=dict)  # by asset
    probes: tuple[Probe, ...] = ()
    method: MethodCharts | None = None

    def assess(self, rules: Record, memory: Memory, rows: np.ndarray, values: np.ndarray) -> Assessment:
        screened = self.screen(rules, memory, rows, values)
        self.choose_regimes(rules, memory, rows, values, screened)
        windows, found = self.watch(rules, memory, rows, screened)
        if self.method:
            statistics = self.method.statistics(np.where(rows["ready"][:, None], self.named(windows), 0))
            follow_method(self.method.charts.copy(), memory["method"], rows, statistics)
        if self.probes:
            states = memory["probes"], memory["probe_waits"]
            follow_probes(
                boxed(rules), self._probes, *states, rows, screened.trusted, screened.cells, windows
            )
        usual = self.tables.regimes.means
        return Assessment(
            screened.trusted, found.expected, usual, screened.conditions, found.trouble, windows
        )

    def named(self, windows: np.ndarray) -> np.ndarray:
        return windows[:, : NAMED_ROWS * self.tags]

    def screen(self, rules: Record, memory: Memory, rows: np.ndarray, values: np.ndarray) -> Screened:
        """Leave out the values of failed sensors."""
        shape = values.shape
        trusted, cells, conditions = np.empty(shape), np.empty(shape, CELL), np.empty(shape, np.int8)
        readings, stalls = memory["readings"], memory["stall"]
        screen(boxed(rules), self.tables.sensors, readings, stalls, rows, values, trusted, cells, conditions)
        return Screened(trusted, cells, conditions)

    def choose_regimes(
        self, rules: Record, memory: Memory, rows: np.ndarray, values: np.ndarray, screened: Screened
    ) -> None:
        """Find whether the plant runs, and how."""
        if self._has_one_regime:
            return
        choose_regimes(
            boxed(rules),
            self.tables.baselines,
            self.tables.sensors,
            self.tables.regimes,
            self.tables.row.precision,
            self.tables.row.single,
            memory["operation"],
            rows,
            values,
            screened.trusted,
            screened.conditions,
            np.empty((2, self.tags), np.float32),
            self._work.solver,
        )

    def watch(
        self,
        rules: Record,
        memory: Memory,
        rows: np.ndarray,
        screened: Screened,
        solver: Solver | None = None,
        keep_statistics: bool = False,
        windows_only: bool = False,
    ) -> tuple[np.ndarray, Findings]:
        """Cut the windows, follow the charts, and find the tags in trouble. The options are for training."""
        shape, windows = screened.trusted.shape, np.empty((len(rows), self.width), np.float32)
        statistics = np.empty((len(rows) * keep_statistics, KINDS, self.tags + 1), np.float32)
        found = Findings(np.empty(shape), np.empty(shape, np.int8), statistics)
        watch_rows(
            boxed(rules),
            windows_only,
            self.method is not None,
            self.tables.sensors,
            self.tables.regimes,
            self.tables.charts,
            self.tables.banks,
            self.tables.doubts,
            self.tables.window,
            self.tables.row,
            memory["window"],
            memory["past"],
            memory["spike_rests"],
            memory["watch"],
            memory["charts"],
            memory["jumps"],
            memory["worn"],
            memory["trouble"],
            memory["evidence"],
            rows,
            screened.trusted,
            screened.cells,
            windows,
            found,
            self._work,
            self._surprises,
            solver or self._window_solver,
            self._sound_solver,
        )
        return windows, found

    def fields(self) -> Fields:
        tags, probes = (self.tags,), (max(len(self.probes), 1),)
        return [
            ("readings", READINGS, tags),
            ("stall", STALL),
            ("operation", OPERATION),
            ("window", WINDOW),
            ("past", np.float32, (self.width,)),
            ("spike_rests", np.int8, tags),
            ("watch", WATCH),
            ("charts", np.float32, (KINDS, self.tags + 1)),
            ("jumps", JUMPS, tags),
            ("worn", np.float32, tags),
            ("trouble", np.int8, tags),
            ("evidence", EVIDENCE, tags),
            ("probes", PROBING, probes),
            ("probe_waits", np.int8, probes),
            ("method", PROBING, (len(self.method.charts) if self.method else 1,)),
        ]

    @cached_property
    def tags(self) -> int:
        return len(self.pooled.sensors)

    @cached_property
    def width(self) -> int:
        """Of a window."""
        return (self.lags + 1) * self.tags

    @cached_property
    def tables(self) -> Tables:
        return tabulate([self.pooled, *self.baselines.values()])

    # Compiled code holds the interpreter's lock, so the engines of one model can share these.
    @cached_property
    def _work(self) -> Work:
        return new_work(self.tags)

    @cached_property
    def _surprises(self) -> Surprises:
        return new_surprises(self.tags, self.width)

    @cached_property
    def _window_solver(self) -> Solver:
        return new_solver(self.width)

    @cached_property
    def _sound_solver(self) -> Solver:
        return new_solver(self.width)

    @cached_property
    def _has_one_regime(self) -> bool:
        return len(self.tables.charts) == 1 and not self.pooled.sensors["witness"].any()

    @cached_property
    def _probes(self) -> ProbeTables:
        return tabulate_probes(self.probes)
