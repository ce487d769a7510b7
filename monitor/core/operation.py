"""Whether the plant is running, and in which of its modes."""

import numpy as np

from monitor.core.stages import Frozen
from monitor.core.tracks import Fields, Tracks


class RunCondition(Frozen):
    """The plant runs while one channel is between two bounds, and has been for the settling time."""

    channel: int
    low: float
    high: float
    settling: int  # rows

    def fields(self) -> Fields:
        return [("off", bool), ("ever_off", bool), ("running_for", np.int32)]

    def stopped(self, tracks: Tracks, values: np.ndarray) -> np.ndarray:
        value = values[:, self.channel]
        off = tracks.hold("off", (value < self.low) | (value > self.high), np.isfinite(value))
        return tracks.hold("ever_off", off, off) & (tracks.streak("running_for", ~off) <= self.settling)


class Modes(Frozen):
    """A row is in the mode with the nearest centre. A mode given by a channel weighs only that channel."""

    centres: np.ndarray  # modes by channels
    weights: np.ndarray  # of each channel's difference

    def fields(self) -> Fields:
        return [("mode", np.int64), ("mode_before", np.int64)]

    def nearest(self, values: np.ndarray) -> np.ndarray:
        distances = [np.nansum(((values - centre) * self.weights) ** 2, axis=1) for centre in self.centres]
        return np.argmin(distances, axis=0)

    def follow(self, tracks: Tracks, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's mode, and whether it differs from the row before."""
        told = ~np.isnan(values[:, self.weights > 0]).all(axis=1)
        mode = tracks.hold("mode", self.nearest(values), told)
        return mode, mode != tracks.previous("mode_before", mode)
