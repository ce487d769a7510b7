"""How a vibration model turns windows of samples into rows of features, for files and live data alike.

A row has the same features for each axis, and then the speed.
"""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import scipy  # It loads scipy.fft on first use, so a process model starts without it.

from monitor.core.errors import InputError
from monitor.core.stages import Frozen, Sensor
from monitor.core.vibration import classic, eemd, envelope, spectra
from monitor.core.vibration.geometry import DEFECTS, Orders
from monitor.core.vibration.spectra import BANDS, SEGMENT

# Columns of one axis.
LEVELS = slice(0, BANDS + 1)  # the bands, then the velocity, in dB
VELOCITY = BANDS
SCORES = slice(BANDS + 1, BANDS + 5)
SENSOR = BANDS + 5  # a Sensor value

MOST_AXES = 8
MOST_RPM = 1e6
FASTEST_RATE = 100  # times the model's
SLOWEST_RATE = 0.95  # Any slower, and the highest band would be missing.
CLIPPED_SHARE = 0.005
LARGEST = 1e12  # Beyond it, a sample is no measurement and its square overflows.
BATCH_SAMPLES = 1 << 18  # Keeps a batch's arrays in the processor's cache.

# Once glibc has freed so large a block, it stops returning each batch's memory to the kernel: a third faster.
np.empty(1 << 24, np.uint8)


class Waveform(Frozen):
    sample_rate: float
    window: int  # samples
    axes: int = 1
    rpm: float | None = None  # for signals that state none
    orders: Orders | None = None
    unit: float = 1.0  # in g
    classic: bool = False  # adds the features that tell trained faults apart
    eemd: bool = False

    @cached_property
    def features(self) -> tuple[str, ...]:
        def spans(kind: str, edges: np.ndarray) -> list[str]:
            return [
                f"{kind}_{low:.0f}_{high:.0f}_hz"
                for low, high in pairwise(edges * self.sample_rate / SEGMENT)
            ]

        return (
            *spans("band", spectra.BAND_EDGES),
            "velocity",
            *(f"envelope_{defect}" for defect in DEFECTS),
            "signal",
            *((*spans("floor", spectra.FLOOR_EDGES), *classic.NAMES) if self.classic else ()),
            *(eemd.NAMES if self.eemd else ()),
        )

    @cached_property
    def channels(self) -> tuple[str, ...]:
        prefixes = [f"axis{axis + 1}_" for axis in range(self.axes)] if self.axes > 1 else [""]
        return (*(prefix + feature for prefix in prefixes for feature in self.features), "rpm")

    def by_axis(self, rows: np.ndarray) -> np.ndarray:
        """A view of rows, by axis and feature."""
        return rows[:, :-1].reshape(len(rows), self.axes, len(self.features))

    def length(self, sample_rate: float) -> int:
        """How many samples at this rate make a window."""
        if not SLOWEST_RATE <= sample_rate / self.sample_rate <= FASTEST_RATE:
            raise InputError(
                f"its sample rate of {sample_rate:g} Hz cannot be resampled to the model's "
                f"{self.sample_rate:g} Hz (it must be the same, or up to {FASTEST_RATE} times higher)"
            )
        return round(self.window * sample_rate / self.sample_rate)

    def check_burst(self, samples: int, sample_rate: float) -> None:
        """A burst shorter than a window is taken whole, down to one segment."""
        if samples < (fewest := round(SEGMENT * sample_rate / self.sample_rate)):
            raise InputError(f"a burst of {samples} samples is too short: a window needs {fewest}")

    def check_axes(self, axes: int) -> None:
        if axes != self.axes:
            raise InputError(f"its number of axes is {axes}, and the model's is {self.axes}")

    def rows(self, windows: Any, sample_rate: float, rpm: np.ndarray) -> np.ndarray:
        """`windows` is a sequence of equal arrays, each axes by samples. An `rpm` of NaN is not stated."""
        rows = np.empty((len(windows), len(self.channels)))
        rows[:, -1] = rpm if self.rpm is None else np.where(np.isnan(rpm), self.rpm, rpm)
        step = max(1, BATCH_SAMPLES // windows[0].size)
        for start in range(0, len(windows), step):
            x, batch = np.array(windows[start : start + step], np.float32), rows[start : start + step]
            features = self._features(x.reshape(-1, x.shape[2]), sample_rate, batch[:, -1].repeat(self.axes))
            batch[:, :-1] = features.reshape(len(x), -1)
        return rows

    def _features(self, x: np.ndarray, sample_rate: float, rpm: np.ndarray) -> np.ndarray:
        sensor = sensor_faults(x)
        x[sensor == Sensor.DEAD] = 0
        mean = x.mean(axis=1)
        x -= mean[:, None]
        x, spectrum = self._resampled(x, sample_rate)
        length, segments = x.shape[1], spectra.segment_spectra(x)
        velocity = spectra.velocity_rms(spectrum, length, self.sample_rate) * self.unit
        scores = np.zeros((len(x), len(DEFECTS)))
        if self.orders:
            turns = np.nan_to_num(rpm) / 60 * length / self.sample_rate
            scores = envelope.defect_scores(spectrum, length, turns, self.orders)
        columns = [spectra.band_levels(segments), spectra.decibels(velocity), scores, sensor]
        if self.classic:
            power = np.einsum("nsb,nsb->nb", segments, segments) / segments.shape[1]
            columns += [
                spectra.floor_levels(segments),
                classic.time_features(x, mean),
                classic.spectral_features(power, self.sample_rate),
                classic.packet_features(power),
            ]
        if self.eemd:
            columns.append(eemd.mode_shares(x))
        return np.column_stack(columns)

    def _resampled(self, x: np.ndarray, sample_rate: float) -> tuple[np.ndarray, np.ndarray]:
        """The windows at the model's rate, and their transforms."""
        length = max(SEGMENT, round(x.shape[1] * self.sample_rate / sample_rate))
        spectrum = scipy.fft.rfft(x)
        if length == x.shape[1]:
            return x, spectrum
        x = scipy.fft.irfft(spectrum * (length / x.shape[1]), length)
        return x, scipy.fft.rfft(x)

    def envelope(self, window: np.ndarray, sample_rate: float, rpm: float) -> dict[str, Any]:
        """One window's envelope spectrum, on its most impulsive axis, for a chart."""
        x = np.array(window, np.float32)
        x[sensor_faults(x) == Sensor.DEAD] = 0
        x, spectrum = self._resampled(x - x.mean(axis=1, keepdims=True), sample_rate)
        speed = self.rpm if np.isnan(rpm) else rpm
        orders = zip(DEFECTS, self.orders, strict=True) if self.orders else ()
        defects = {defect: order * speed / 60 for defect, order in orders} if speed else {}
        step = self.sample_rate / x.shape[1] / 2
        highest = 3.5 * max(defects.values(), default=self.sample_rate / 80)
        contrast = envelope.envelope_spectrum(spectrum, x.shape[1], int(highest / step) + 2)
        amplitudes = np.sqrt(contrast[contrast.max(axis=1).argmax()], dtype=float)
        return {
            "frequencies": (np.arange(len(amplitudes)) * step).round(2).tolist(),
            "amplitudes": amplitudes.round(2).tolist(),
            "defects": defects,
            "rpm": speed,
        }


def sensor_faults(x: np.ndarray) -> np.ndarray:
    """A window is dead if it is flat or not all numbers, and clipped if its samples pile up at an extreme."""
    highest, lowest = x.max(axis=1, keepdims=True), x.min(axis=1, keepdims=True)
    alive = ((highest > lowest) & (highest < LARGEST) & (lowest > -LARGEST))[:, 0]
    faults = np.where(alive, Sensor.OK, Sensor.DEAD)
    extreme = np.bitwise_count(np.packbits((x == highest) | (x == lowest), axis=1)).sum(axis=1)
    for row in np.flatnonzero(alive & (extreme > max(4, CLIPPED_SHARE * x.shape[1]))):
        # A quiet signal of few counts also repeats its extremes, but less often than the values next to them.
        counts = np.unique(x[row], return_counts=True)[1]
        if len(counts) == 2 or counts[0] > 3 * counts[1] + 2 or counts[-1] > 3 * counts[-2] + 2:
            faults[row] = Sensor.CLIPPED
    return faults
