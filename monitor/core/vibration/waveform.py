"""How a vibration model turns windows of samples into rows of features, for files and live data alike.

A row has the same features for each axis, and then the load and the speed.
"""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import scipy  # It loads scipy.fft on first use, so a process model starts without it.

from monitor.core.errors import InputError
from monitor.core.stages import Frozen, Sensor
from monitor.core.vibration import classic, eemd, envelope, shaft, spectra
from monitor.core.vibration.geometry import DEFECTS, Orders
from monitor.core.vibration.spectra import BANDS, SEGMENT, SHORTEST_WINDOW
from monitor.core.vibration.tolerances import Tolerances

# Columns of one axis.
LEVELS = slice(0, BANDS + 4)  # the bands, the velocity and the shaft's orders, in dB
VELOCITY = BANDS
ORDERS = slice(BANDS + 1, BANDS + 4)  # NaN without a speed, or with too few turns in the window
SCORES = slice(BANDS + 4, BANDS + 8)
SENSOR = BANDS + 8  # a Sensor value
RHYTHM = slice(-2, None)  # the strongest one's order and score, in a waveform that has it
# Columns of the row, NaN where unknown.
LOAD, RPM = -2, -1

MOST_AXES = 8
MOST_RPM = 1e6
FASTEST_RATE = 100  # times the model's
SLOWEST_RATE = 0.95  # Any slower, and the highest band would be missing.
LARGEST = 1e12  # Beyond it, a sample is no measurement and its square overflows.
BATCH_SAMPLES = 1 << 18  # Keeps a batch's arrays in the processor's cache.

# Once glibc has freed so large a block, it stops returning each batch's memory to the kernel: a third faster.
np.empty(1 << 24, np.uint8)


class Waveform(Frozen):
    sample_rate: float
    window: int  # samples
    axes: int = 1
    rpm: float | None = None  # for signals that state none, and show none
    orders: Orders | None = None  # of the bearing's defects
    unit: float = 1.0  # in g
    classic: bool = False  # adds the features that tell trained faults apart
    eemd: bool = False
    rhythm: bool = False  # adds the strongest rhythm of impacts, likewise
    speeds: tuple[tuple[float, float], ...] = ()  # ranges of rpm in which an unstated speed is sought
    shaft_shows: bool = False  # Its first harmonic stood out in the healthy recordings.
    tolerances: Tolerances = Tolerances()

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
            *shaft.ORDERS,
            *(f"envelope_{defect}" for defect in DEFECTS),
            "signal",
            *((*spans("floor", spectra.FLOOR_EDGES), *classic.NAMES) if self.classic else ()),
            *(eemd.NAMES if self.eemd else ()),
            *(("rhythm_order", "rhythm_score") if self.rhythm else ()),
        )

    @cached_property
    def channels(self) -> tuple[str, ...]:
        prefixes = [f"axis{axis + 1}_" for axis in range(self.axes)] if self.axes > 1 else [""]
        return (*(prefix + feature for prefix in prefixes for feature in self.features), "load", "rpm")

    def by_axis(self, rows: np.ndarray) -> np.ndarray:
        """A view of rows, by axis and feature."""
        return rows[:, :LOAD].reshape(len(rows), self.axes, len(self.features))

    def columns(self, features: slice) -> np.ndarray:
        """Where these features are in a row: axes by features."""
        return self.by_axis(np.arange(len(self.channels))[None])[0, :, features].copy()

    def length(self, sample_rate: float) -> int:
        """How many samples at this rate make a window."""
        if not SLOWEST_RATE <= sample_rate / self.sample_rate <= FASTEST_RATE:
            raise InputError(
                f"its sample rate of {sample_rate:g} Hz cannot be resampled to the model's "
                f"{self.sample_rate:g} Hz (it must be the same, or up to {FASTEST_RATE} times higher): "
                "train with --sample-rate"
            )
        return round(self.window * sample_rate / self.sample_rate)

    def check_burst(self, samples: int, sample_rate: float) -> None:
        """A burst shorter than a window is taken whole, down to a least length."""
        if samples < (fewest := round(SHORTEST_WINDOW * sample_rate / self.sample_rate)):
            raise InputError(f"a burst of {samples} samples is too short: a window needs {fewest}")

    def check_axes(self, axes: int) -> None:
        if axes != self.axes:
            raise InputError(f"its number of axes is {axes}, and the model's is {self.axes}")

    def rows(self, windows: Any, sample_rate: float, rpm: np.ndarray, load: Any = np.nan) -> np.ndarray:
        """`windows` is a sequence of equal arrays, each axes by samples. An `rpm` of NaN is not stated."""
        rows = np.empty((len(windows), len(self.channels)))
        rows[:, LOAD] = load
        step = max(1, BATCH_SAMPLES // windows[0].size)
        for start in range(0, len(windows), step):
            batch = slice(start, start + step)
            x = np.array(windows[batch], np.float32)
            features, rows[batch, RPM] = self._features(x.reshape(-1, x.shape[2]), sample_rate, rpm[batch])
            rows[batch, :LOAD] = features.reshape(len(x), -1)
        return rows

    def _features(self, x: np.ndarray, sample_rate: float, rpm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`x` has a row for each axis of each window. Returns their features, and each window's speed."""
        sensor = sensor_faults(x, self.tolerances)
        x[sensor == Sensor.DEAD] = 0
        mean = x.mean(axis=1)
        x -= mean[:, None]
        x, spectrum = self._resampled(x, sample_rate)
        length, segments = x.shape[1], spectra.segment_spectra(x)
        rpm = self._speeds(spectrum, length, rpm)
        turns, orders = self._shaft(spectrum, length, rpm)
        velocities = np.column_stack((spectra.velocity_rms(spectrum, length, self.sample_rate), orders))
        scores, rhythms = self._impacts(spectrum, length, turns)
        columns = [spectra.band_levels(segments), spectra.decibels(velocities * self.unit), scores, sensor]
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
        if self.rhythm:
            columns.append(rhythms)
        return np.column_stack(columns), rpm

    def _speeds(self, spectrum: np.ndarray, length: int, stated: np.ndarray) -> np.ndarray:
        """In rpm: as stated, or else as the shaft's harmonics show it, or else the model's."""
        seconds, by_window = length / self.sample_rate, spectrum.reshape(len(stated), self.axes, -1)
        minutes = seconds / 60
        turns = stated * minutes
        for number, (slowest, fastest) in enumerate(self.speeds, 1):
            bounds, is_last = (slowest * minutes, fastest * minutes), number == len(self.speeds)
            shaft.find_turns(self.tolerances.record, by_window, seconds, bounds, is_last, turns)
        usual = np.full(len(turns), self.rpm or np.nan)
        if self.rpm and self.shaft_shows:
            # Damage may bury its overtones. With no trace of it at all, the machine is at some other speed.
            shaft.drop_untraced(self.tolerances.record, by_window, seconds, usual)
        return np.where(np.isnan(stated), np.where(np.isnan(turns), usual, turns / minutes), stated)

    def _shaft(self, spectrum: np.ndarray, length: int, rpm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row of the spectrum: the shaft's turns in its window, and its orders' velocities."""
        by_window = spectrum.reshape(len(rpm), self.axes, -1)
        turns = np.nan_to_num(rpm) / 60 * length / self.sample_rate
        shaft.refine_turns(self.tolerances.record, by_window, turns)
        powers = np.empty((len(rpm), self.axes, len(shaft.ORDERS)))
        shaft.order_powers(self.tolerances.record, by_window, turns, powers)
        return turns.repeat(self.axes), spectra.to_velocity(
            powers.reshape(len(spectrum), -1), self.sample_rate
        )

    def _impacts(self, spectrum: np.ndarray, length: int, turns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row of the spectrum: the defects' scores, and the strongest rhythm."""
        scores, rhythms = np.zeros((len(turns), len(DEFECTS))), np.zeros((len(turns), 2))
        tolerances = self.tolerances.record
        if self.orders or self.rhythm:
            contrasts = envelope.contrasts_for(tolerances, spectrum, length, turns, self.orders, self.rhythm)
        if self.orders:
            envelope.score_defects(tolerances, contrasts, turns, np.array(self.orders, float), scores)
        if self.rhythm:
            envelope.find_rhythms(tolerances, contrasts, turns, rhythms)
        return scores, rhythms

    def _resampled(self, x: np.ndarray, sample_rate: float) -> tuple[np.ndarray, np.ndarray]:
        """The windows at the model's rate, and their transforms."""
        length = max(SHORTEST_WINDOW, round(x.shape[1] * self.sample_rate / sample_rate))
        spectrum = scipy.fft.rfft(x)
        if length == x.shape[1]:
            return x, spectrum
        x = scipy.fft.irfft(spectrum * (length / x.shape[1]), length)
        return x, scipy.fft.rfft(x)

    def envelope(self, window: np.ndarray, sample_rate: float, rpm: float) -> dict[str, Any]:
        """One window's envelope spectrum, on its most impulsive axis, for a chart."""
        x = np.array(window, np.float32)
        x[sensor_faults(x, self.tolerances) == Sensor.DEAD] = 0
        x, spectrum = self._resampled(x - x.mean(axis=1, keepdims=True), sample_rate)
        (found,) = self._speeds(spectrum, x.shape[1], np.array([rpm], float)).tolist()
        speed = None if np.isnan(found) else found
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


def sensor_faults(x: np.ndarray, tolerances: Tolerances) -> np.ndarray:
    """A window is dead if it is flat or not all numbers, and clipped if its samples pile up at an extreme."""
    highest, lowest = x.max(axis=1, keepdims=True), x.min(axis=1, keepdims=True)
    alive = ((highest > lowest) & (highest < LARGEST) & (lowest > -LARGEST))[:, 0]
    faults = np.where(alive, Sensor.OK, Sensor.DEAD)
    extreme = np.bitwise_count(np.packbits((x == highest) | (x == lowest), axis=1)).sum(axis=1)
    for row in np.flatnonzero(alive & (extreme > max(4, tolerances.clipped_share * x.shape[1]))):
        # A quiet signal of few counts also repeats its extremes, but less often than the values next to them.
        counts = np.unique(x[row], return_counts=True)[1]
        if len(counts) == 2 or counts[0] > 3 * counts[1] + 2 or counts[-1] > 3 * counts[-2] + 2:
            faults[row] = Sensor.CLIPPED
    return faults
