"""Fit the scaler, and cut the history into windows with the engine's own code."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.core.errors import InputError
from monitor.core.operation import Modes
from monitor.core.run import NORMAL, UNLABELLED
from monitor.core.tracks import Tracks, one_track
from monitor.core.windows import Windower
from monitor.training.history import FEWEST_ROWS, History, is_normal, spread_out
from monitor.training.operation import fit_modes, fit_run_condition
from monitor.training.sensors import fit_sensors, without_wild
from monitor.training.settings import Settings

MOST_LAGS = 4
WIDEST_WINDOW = 1200
ROWS_A_CELL = 20  # A window is as long as the history can support.
MOST_CELLS = 30_000_000  # Of a longer history, stretches are taken evenly from all of it.
STRETCH = 1000


@dataclass(frozen=True)
class Examples:
    """The labelled windows that can be scored, in time order."""

    cells: np.ndarray
    mode: np.ndarray
    labels: np.ndarray
    spell: np.ndarray  # a number that changes with the run, and with the label

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: np.ndarray) -> "Examples":
        return Examples(self.cells[rows], self.mode[rows], self.labels[rows], self.spell[rows])

    def spells(self) -> list[np.ndarray]:
        """The row numbers of each stretch of one label."""
        edges = np.flatnonzero(np.diff(self.spell)) + 1
        return np.split(np.arange(len(self)), edges) if len(self) else []


def fit_windower(history: History, settings: Settings) -> tuple[Windower, dict[str, Any]]:
    """Also each channel's profile."""
    running = fit_run_condition(history, settings)
    healthy = [is_normal(run) for run in history.runs]
    for rows, run in zip(healthy, history.runs, strict=True):
        if running:
            rows &= ~running.stopped(one_track(running.fields(), len(run)), run.values)
    if sum(rows.sum() for rows in healthy) < FEWEST_ROWS:
        raise InputError(f"fewer than {FEWEST_ROWS} normal rows meet the run condition {settings.running!r}")
    sensors, profile = fit_sensors(history, np.concatenate(healthy))

    taken = np.concatenate(healthy)
    taken[taken] = spread_out(int(taken.sum()), MOST_CELLS // 5 // len(history.channels))
    by_run = np.split(taken, np.cumsum([len(run) for run in history.runs])[:-1])
    normal = np.concatenate([run.values[rows] for run, rows in zip(history.runs, by_run, strict=True)])
    normal[~((normal >= sensors.low) & (normal <= sensors.high))] = np.nan
    modes = fit_modes(history, normal, settings)
    means, scales, fewest = _scalers(
        normal, modes, fallback=np.array([profile[name][1] for name in history.channels])
    )
    cells = min(fewest / ROWS_A_CELL, WIDEST_WINDOW)
    lags = 0 if settings.textbook else int(np.clip(cells // len(history.channels) - 1, 1, MOST_LAGS))
    return Windower(lags, means, scales, sensors, modes, running), profile


def _scalers(
    normal: np.ndarray, modes: Modes | None, fallback: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """Each mode's means and scales, and the rows in the smallest mode."""
    mode = modes.nearest(normal) if modes else np.zeros(len(normal), int)
    counts = np.bincount(mode, minlength=len(modes.centres) if modes else 1)
    if counts.min() < FEWEST_ROWS:
        raise InputError(
            f"one of the modes has {counts.min()} rows and needs {FEWEST_ROWS}: ask for fewer modes"
        )
    means, scales = np.zeros((2, len(counts), normal.shape[1]))
    for number, column in np.ndindex(means.shape):
        if len(values := without_wild(normal[mode == number, column])):
            means[number, column], scales[number, column] = values.mean(), values.std()
    fallback = np.where(fallback > 1e-12 * np.abs(means).max(axis=0), fallback, 1)
    return means, np.where(scales > 1e-6 * fallback, scales, fallback), counts.min()


def cut_examples(history: History, windower: Windower) -> Examples:
    width = (windower.lags + 1) * len(history.channels)
    share = min(1, MOST_CELLS / width / sum(int(is_normal(run).sum()) for run in history.runs))
    parts, credit, spells = [], 1.0, 0
    for run in history.runs:
        assert run.labels is not None
        memory, steps = np.zeros(1, windower.fields()), run.steps(history.period)
        spell = spells + np.cumsum(np.concatenate(([True], run.labels[1:] != run.labels[:-1])))
        spells = spell[-1]
        for start in range(0, len(run), STRETCH):
            rows = slice(start, start + STRETCH)
            labels = run.labels[rows]
            windows = windower.cut(
                Tracks(memory, np.zeros(len(labels), np.intp)), run.values[rows], steps[rows]
            )
            wanted = windows.ready & (labels != UNLABELLED)
            if credit >= 1:
                credit -= 1
            else:
                wanted &= labels != NORMAL
            credit += share
            parts.append((windows.cells[wanted], windows.mode[wanted], labels[wanted], spell[rows][wanted]))
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))
