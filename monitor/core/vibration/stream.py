"""Cut one sensor's blocks into the windows that its recording would give. None spans a break."""

from typing import NamedTuple

import msgspec
import numpy as np

from monitor.core.times import SECOND

# How far a block's timestamp may be from the end of the last: half a block, within these bounds.
LEAST_JITTER, MOST_JITTER = 0.0015 * SECOND, 0.025 * SECOND
NETWORK_JITTER = 0.5 * SECOND  # where the times are those of arrival


class Window(NamedTuple):
    samples: np.ndarray  # axes by samples
    time: int  # of its end


class Stream(msgspec.Struct, array_like=True):
    sample_rate: float = 0
    start: int = -(2**62)  # of the latest block
    end: int = -(2**62)
    latest: int = -(2**62)  # the latest window's time
    rest: bytearray = bytearray()  # float32 samples that are in no window yet
    begun: bool = False  # this burst has given a window
    label: str = ""

    def continues(self, start: int, duration: int, sample_rate: float, stamped: bool) -> bool:
        if sample_rate != self.sample_rate:
            return False
        if not stamped:
            return start - self.end < NETWORK_JITTER + duration / 2
        shorter = min(duration, self.end - self.start)
        return abs(start - self.end) <= min(max(shorter / 2, LEAST_JITTER), MOST_JITTER)

    def add(self, samples: np.ndarray, start: int, length: int) -> list[Window]:
        """`samples` is float32, by axes."""
        count, axes = samples.shape
        held, windows = len(self.rest) // (4 * axes), []
        self.start, self.end = start, start + round(count / self.sample_rate * SECOND)
        used = 0
        for end in range(length - held, count + 1, length):
            window = samples[used:end]
            if self.rest:
                window = np.concatenate((self._take_rest(axes), window))
            windows.append(self._stamp(window, start + round(end / self.sample_rate * SECOND)))
            used = end
        self.rest += samples[used:].tobytes()
        return windows

    def finish(self, axes: int) -> Window | None:
        """End the burst. One that was too short for a window is given whole."""
        rest = self._take_rest(axes)
        window = self._stamp(rest, self.end) if len(rest) and not self.begun else None
        self.begun = False
        return window

    def _take_rest(self, axes: int) -> np.ndarray:
        rest, self.rest = self.rest, bytearray()
        return np.frombuffer(rest, np.float32).reshape(-1, axes)

    def _stamp(self, samples: np.ndarray, time: int) -> Window:
        # Blocks that arrive, or are stamped, faster than they last would turn time back.
        self.latest, self.begun = max(time, self.latest + 1000), True
        return Window(samples.T, self.latest)
