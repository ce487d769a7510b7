"""Whether assets are still heard from, by the daemon's clock."""

import numpy as np

from monitor.core.times import GAP_PERIODS, SECOND
from monitor.live.state.history import FOREVER

LEAST_PATIENCE = 10 * SECOND
MISSED_DELIVERIES = 3
PULSE = np.dtype([("heard", "<i8"), ("deadline", "<i8"), ("pauses", "<i8", (2,))])


class Presence:
    """One pulse a slot of the engine. A deadline of 0 is an unused slot, and FOREVER a silent asset."""

    def __init__(self, period: int, silence: float | None) -> None:
        self.learns = silence is None
        self.least = max(GAP_PERIODS * period, LEAST_PATIENCE) if silence is None else int(silence * SECOND)
        self.pulses = np.zeros(0, PULSE)

    def fit(self, slots: int) -> None:
        if slots > len(self.pulses):
            self.pulses = np.concatenate((self.pulses, np.zeros(slots - len(self.pulses), PULSE)))

    def hear(self, slots: np.ndarray, now: int) -> None:
        heard, pauses = self.pulses["heard"], self.pulses["pauses"]
        paused = slots[(now - heard[slots] > SECOND) & (heard[slots] > 0)]
        if self.learns and len(paused):
            pauses[paused] = np.column_stack((pauses[paused, 1], now - heard[paused]))
        heard[slots] = now
        self.pulses["deadline"][slots] = now + self._patience(slots)

    def excuse(self, now: int) -> None:
        """The daemon was away, which says nothing about the assets."""
        deadlines = self.pulses["deadline"]
        slots = np.flatnonzero(deadlines > 0)
        deadlines[slots] = np.maximum(deadlines[slots], now + self._patience(slots))

    def give_up(self, slots: list[int]) -> None:
        """Their gateway has said that they are offline, so there is no need to wait."""
        self.pulses["deadline"][slots] = 1

    def fallen_silent(self, now: int) -> list[int]:
        deadlines = self.pulses["deadline"]
        slots = np.flatnonzero((deadlines < now) & (deadlines > 0))
        deadlines[slots] = FOREVER
        return slots.tolist()

    def silent_since(self, time: int) -> list[int]:
        return np.flatnonzero((self.pulses["deadline"] == FOREVER) & (self.pulses["heard"] < time)).tolist()

    def _patience(self, slots: np.ndarray) -> np.ndarray:
        # One long pause is an outage. Two in a row are the rhythm of a gateway that sends batches or bursts.
        rhythm = self.pulses["pauses"][slots].min(axis=1) * self.learns
        return np.maximum(self.least, MISSED_DELIVERIES * rhythm)
