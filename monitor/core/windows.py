"""The frozen scaler and the sliding window: raw rows in, windows of trusted and scaled values out."""

from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from monitor.core.operation import Modes, RunCondition
from monitor.core.sensors import Sensors
from monitor.core.stages import Frozen
from monitor.core.tracks import Fields, Tracks

PAUSE = 1.5  # After this many periods without a row, the rows before count as missing.
STALLED_AFTER = 5  # rows in which most channels stand still, before that is blindness
LARGEST = 1e9  # in deviations, so that squares stay finite


class Windows(NamedTuple):
    cells: np.ndarray  # each row and then those before it, newest first; NaN where there is no trusted value
    mode: np.ndarray
    ready: np.ndarray  # it can be scored
    blind: np.ndarray
    stalled: np.ndarray
    stopped: np.ndarray
    sensors: np.ndarray


class Windower(Frozen):
    lags: Annotated[int, Meta(ge=0, le=64)]
    means: np.ndarray  # modes by channels
    scales: np.ndarray
    sensors: Sensors
    modes: Modes | None
    running: RunCondition | None

    def fields(self) -> Fields:
        lags: Fields = [(f"lag{lag}", float, self.means.shape[1:]) for lag in range(self.lags)]
        parts = (part.fields() for part in (self.sensors, self.modes, self.running) if part)
        return [
            ("window_age", np.int32),
            ("stalled_for", np.int32),
            *lags,
            *(field for part in parts for field in part),
        ]

    def cut(self, tracks: Tracks, values: np.ndarray, steps: np.ndarray) -> Windows:
        rows, channels = values.shape
        stopped = self.running.stopped(tracks, values) if self.running else np.zeros(rows, bool)
        restart, broken = np.isinf(steps), steps > PAUSE
        screening = self.sensors.screen(tracks, values, restart, stopped)
        trusted = values.copy()
        trusted[screening.unusable] = np.nan
        mode = np.zeros(rows, np.intp)
        if self.modes:
            mode, changed = self.modes.follow(tracks, trusted)
            broken |= changed

        cells = np.empty((rows, self.lags + 1, channels))
        each = mode if self.modes else 0
        trusted -= self.means[each]
        trusted /= self.scales[each]
        row = cells[:, 0] = trusted.clip(-LARGEST, LARGEST, out=trusted)
        for lag in range(self.lags):
            row = tracks.previous(f"lag{lag}", row)
            row[broken] = np.nan
            if lag == 0:
                row[screening.blip] = np.nan
            cells[:, lag + 1] = row

        stalled = screening.stalled
        too_few = 2 * np.count_nonzero(screening.unusable, axis=1) > channels
        blind = np.where(stalled, tracks.streak("stalled_for", stalled) >= STALLED_AFTER, too_few) & ~stopped
        warm = tracks.streak("window_age", ~(restart | stopped)) >= self.lags
        ready = warm & ~(blind | stalled)
        return Windows(cells.reshape(rows, -1), mode, ready, blind, stalled, stopped, screening.conditions)
