"""Run a detector's own steps over history, so that training sees exactly what the engine will."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.core.alarms import DECISION, TIMERS, latch_alarm
from monitor.core.compiled import Record, compiled, plain
from monitor.core.model import Model
from monitor.core.process.detector import ProcessDetector, Screened
from monitor.core.process.holes import Solver, new_solver
from monitor.core.rules import Rules
from monitor.core.run import Run
from monitor.core.stages import ROW, Detector, Memory

CHUNK_ROWS = 8192
DRAWS = 1009  # before they repeat: a prime, so that they fall in with no cycle of the holes


@dataclass(frozen=True)
class Stretches:
    """Screened rows in time order: those of one regime, say, with all others cut out."""

    trusted: np.ndarray  # NaN where a value was left out
    cells: np.ndarray
    steps: np.ndarray  # periods since the row before
    run: np.ndarray  # each row's run, by number

    def __len__(self) -> int:
        return len(self.steps)

    @cached_property
    def absences(self) -> np.ndarray:
        """For each tag, the share of rows in which no value came. Later data may well have them all."""
        return self.cells["absent"].mean(axis=0)

    def __getitem__(self, marks: np.ndarray) -> "Stretches":
        """A row that follows a cut follows a pause."""
        if marks.all():
            return self
        rows = np.flatnonzero(marks)
        steps = self.steps[rows] + np.diff(rows, prepend=-1) - 1
        return Stretches(self.trusted[rows], self.cells.take(rows, axis=0), steps, self.run[rows])


def new_memory(detector: Detector) -> Memory:
    memory = np.zeros(2, np.dtype(detector.fields(), align=True))
    return {name: memory[name] for name in memory.dtype.names or ()}


def new_rows(steps: np.ndarray, baseline: int = 0) -> np.ndarray:
    rows = np.zeros(len(steps), ROW)
    rows["steps"], rows["baseline"] = steps, baseline
    return rows


def screen(
    detector: ProcessDetector, rules: Rules, runs: list[Run], period: int
) -> tuple[Stretches, np.ndarray]:
    """All rows of the runs on the pooled baseline, and their ROW records, which have their regimes."""
    parts = []
    for number, run in enumerate(runs):
        memory, rows = new_memory(detector), new_rows(run.steps(period))
        values = plain(run.values)
        screened = detector.screen(rules.record, memory, rows, values)
        detector.choose_regimes(rules.record, memory, rows, values, screened)
        parts.append((screened.trusted, screened.cells, rows["steps"], np.full(len(run), number), rows))
    *columns, rows = map(_joined, zip(*parts, strict=True))
    return Stretches(*columns), rows


def _joined(parts: tuple[np.ndarray, ...]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, dtype=parts[0].dtype)


def cut(detector: ProcessDetector, rules: Rules, history: Stretches) -> tuple[np.ndarray, np.ndarray]:
    """Marks the rows that have a window, and gives those windows, in the detector's first regime."""
    rows, screened = new_rows(history.steps), Screened(history.trusted, history.cells, np.empty(0))
    memory, solver = new_memory(detector), _drawing(detector, history)
    windows, _ = detector.watch(rules.record, memory, rows, screened, solver, windows_only=True)
    return rows["ready"], windows[rows["ready"]].astype(float)


def watch(
    detector: ProcessDetector, rules: Rules, memory: Memory, history: Stretches, order: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Likewise for the rows with these numbers, but with what the charts are given in place of windows."""
    rows = new_rows(history.steps[order])
    screened = Screened(history.trusted[order], history.cells.take(order, axis=0), np.empty(0))
    _, found = detector.watch(
        rules.record, memory, rows, screened, _drawing(detector, history), keep_statistics=True
    )
    return rows["ready"], found.statistics[rows["ready"]]


def _drawing(detector: ProcessDetector, history: Stretches) -> Solver | None:
    """Absent values are drawn at random. Expected ones are never surprising, and would narrow every limit."""
    return new_solver(detector.width, _noise(history, detector.lags)) if history.absences.any() else None


def _noise(history: Stretches, lags: int) -> np.ndarray:
    """For each place in a window. A tag that stands still gets none."""
    varies = np.fmax.reduce(history.trusted) > np.fmin.reduce(history.trusted)
    drawn = np.tile(varies & (history.absences > 0), lags + 1)
    return np.random.default_rng(0).normal(size=(DRAWS, len(drawn))) * drawn


def assess(
    detector: Detector, rules: Rules, run: Run, period: int
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Chunk by chunk: the rows' places, their ROW records and their whole windows."""
    memory, steps = new_memory(detector), run.steps(period)
    for start in range(0, len(run), CHUNK_ROWS):
        part = slice(start, start + CHUNK_ROWS)
        rows = new_rows(steps[part], detector.baseline_number(run.asset or run.name))
        seen = detector.assess(rules.record, memory, rows, plain(run.values[part]))
        yield part, rows, np.where(rows["ready"][:, None], seen.window, 0)


def windows_at(model: Model, run: Run, wanted: np.ndarray) -> np.ndarray:
    """What the namer sees of the rows marked `wanted`. The run must have rows."""
    run = Run(run.name, run.times, model.channels, run.select(model.channels), asset=run.asset)
    chunks = assess(model.detector, model.rules, run, model.period)
    return np.concatenate(
        [model.detector.named(windows[wanted[part]]) for part, _, windows in chunks], dtype=float
    )


@compiled
def _latch_series(
    rules: Record, asset: Record, timers: Record, scores: np.ndarray, alarm: np.ndarray
) -> None:
    for number in range(len(scores)):
        asset.score = scores[number]
        latch_alarm(rules, 0.0, 0.0, 0, asset, timers)
        alarm[number] = asset.alarm


def alarmed(scores: np.ndarray, rules: Rules) -> np.ndarray:
    """Whether an alarm is open at each of one series of scores."""
    alarm, asset, timers = np.empty(len(scores), bool), np.zeros(1, DECISION)[0], np.zeros(1, TIMERS)[0]
    _latch_series(rules.record, asset, timers, plain(scores), alarm)
    return alarm
