"""Tell failed sensors from a failing process."""

from typing import NamedTuple

import numpy as np

from monitor.core.stages import Frozen, Sensor
from monitor.core.tracks import Fields, Tracks

NEVER = 2**31 - 1  # as a count of repeats
DEAD_AFTER = 5  # rows without a value before a channel is reported; it is left out from the first


class Screening(NamedTuple):
    unusable: np.ndarray  # rows by channels
    blip: np.ndarray  # the row before held a lone spike
    stalled: np.ndarray  # most channels have stopped changing
    conditions: np.ndarray  # rows by channels, as reported


class Sensors(Frozen):
    low: np.ndarray  # A value that leaps past `low` or `high` is no measurement.
    high: np.ndarray
    leap: np.ndarray
    healthy_low: np.ndarray
    healthy_high: np.ndarray
    spike: np.ndarray  # a step this large is a spike if the next one undoes it
    doubted_after: np.ndarray  # repeats of one value before it is left out
    frozen_after: np.ndarray  # and before it is reported

    def fields(self) -> Fields:
        shape = self.low.shape
        return [
            ("reading", float, shape),
            ("step", float, shape),
            ("repeats", np.int32, shape),
            ("absences", np.int32, shape),
            ("since_jump", np.int32, shape),
            ("sudden", bool, shape),
            ("beyond", bool, shape),
            ("leapt", bool, shape),
        ]

    def screen(
        self, tracks: Tracks, values: np.ndarray, restart: np.ndarray, stopped: np.ndarray
    ) -> Screening:
        missing = ~np.isfinite(values)
        with np.errstate(invalid="ignore", over="ignore"):
            step = values - tracks.previous("reading", values)
            step[restart | stopped] = np.nan
            last_step = tracks.previous("step", step)
            sudden, same = np.abs(step) > self.spike, step == 0
            blip = tracks.previous("sudden", sudden)
            if blip.any():
                blip[blip] = np.abs(step[blip] / last_step[blip] + 1) < 0.3
        repeats = tracks.streak("repeats", same)
        doubted = repeats >= self.doubted_after
        wild = self._wild(tracks, values, step, missing | stopped[:, None])

        stalled = 2 * np.count_nonzero(doubted, axis=1) > np.count_nonzero(self.doubted_after < NEVER)
        conditions = (repeats >= self.frozen_after).view(np.int8) * np.int8(Sensor.FROZEN)
        # When most stand still, it is the plant or the gateway that has stopped.
        conditions[stalled] = Sensor.OK
        conditions[wild] = Sensor.OUT_OF_RANGE
        conditions[tracks.streak("absences", missing) >= DEAD_AFTER] = Sensor.DEAD
        doubted &= ~self._dead_stop(tracks, values, sudden | same, repeats)
        return Screening(missing | doubted | wild | stalled[:, None], blip, stalled, conditions)

    def _dead_stop(
        self, tracks: Tracks, values: np.ndarray, abrupt: np.ndarray, repeats: np.ndarray
    ) -> np.ndarray:
        """A sensor freezes on a healthy reading. A value that jumped out of range, or is far out, is real."""
        outside = ((values < self.healthy_low) | (values > self.healthy_high)) & abrupt
        jumped = tracks.streak("since_jump", outside) > repeats
        cells = _, channel = np.divmod(np.flatnonzero(outside), values.shape[1])
        low, high = self.healthy_low[channel], self.healthy_high[channel]
        jumped[cells] |= np.abs(values[cells] - (low + high) / 2) > high - low
        return jumped

    def _wild(self, tracks: Tracks, values: np.ndarray, step: np.ndarray, excused: np.ndarray) -> np.ndarray:
        """Far out of range, and got there in one leap. A process that runs away gets there by steps."""
        beyond = ((values < self.low) | (values > self.high)) & ~excused
        entered = beyond & ~tracks.previous("beyond", beyond)
        if not beyond.any():
            return beyond
        leapt = beyond & ~(np.abs(step) < self.leap)
        return beyond & tracks.hold("leapt", leapt, entered | leapt)
