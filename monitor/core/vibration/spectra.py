"""Levels from the spectrum. Every function takes windows as rows of float32, with their means removed."""

import math

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

SEGMENT = 512  # The shortest window. Averaging over segments makes levels independent of a window's length.
BANDS = 16
# Bins of a segment: 94 Hz to 5 kHz, at 12 kHz. Above them, anti-alias filters differ between instruments.
BAND_EDGES = np.linspace(4, 212, BANDS + 1, dtype=int)
FLOOR_EDGES = np.arange(4, 213, 8)
VELOCITY_HZ = (10, 1000)
GRAVITY = 9806.65  # mm/s²
TINY = 1e-18

_HANN = np.hanning(SEGMENT + 1)[:-1]
_TAPER = (_HANN * np.sqrt(2 / SEGMENT / (_HANN**2).sum())).astype(np.float32)


def decibels(amplitude: np.ndarray) -> np.ndarray:
    return np.log(amplitude + TINY) * (20 / math.log(10))  # NumPy's log10 is several times slower.


def segment_spectra(x: np.ndarray) -> np.ndarray:
    """Windows by half-overlapping segments by bins. A segment's squares add up to its variance."""
    segments = sliding_window_view(x, SEGMENT, axis=1)[:, :: SEGMENT // 2]
    return np.abs(scipy.fft.rfft(segments * _TAPER))


def _averager(edges: np.ndarray) -> np.ndarray:
    bins = np.arange(SEGMENT // 2 + 1)[:, None]
    return (((edges[:-1] <= bins) & (bins < edges[1:])) / np.diff(edges)).astype(np.float32)


_BANDS, _FLOORS = _averager(BAND_EDGES), _averager(FLOOR_EDGES)


def band_levels(segments: np.ndarray) -> np.ndarray:
    """In dB: the RMS, over segments, of each band's mean amplitude.

    Tones, which move with the load, would dominate a band's mean power. One knock falls in two segments, so
    the loudest two count only as much as the third.
    """
    count = segments.shape[1]
    amplitudes = (_BANDS.T @ segments.reshape(-1, len(_BANDS)).T).reshape(BANDS, -1, count)
    amplitudes.sort()
    amplitudes = np.minimum(amplitudes, amplitudes[:, :, -1 - min(2, count // 4), None])
    return decibels(np.sqrt(np.einsum("bns,bns->nb", amplitudes, amplitudes) / count))


def floor_levels(segments: np.ndarray) -> np.ndarray:
    """The spectrum between its tones, in dB. It shows which resonances a defect excites, at any speed."""
    return decibels(segments).mean(axis=1) @ _FLOORS


def velocity_rms(spectrum: np.ndarray, length: int, sample_rate: float) -> np.ndarray:
    """In mm/s, from the plain transform of an acceleration in g."""
    step = sample_rate / length
    low = max(2, int(np.ceil(VELOCITY_HZ[0] / step)))
    high = max(low, min(int(VELOCITY_HZ[1] / step) + 1, length // 2))
    # A Hann taper, applied to the transform, keeps strong tones from leaking into the lowest bins.
    tapered = 2 * spectrum[:, low:high] - spectrum[:, low - 1 : high - 1] - spectrum[:, low + 1 : high + 1]
    speeds = np.abs(tapered) / (2 * np.pi * step * np.arange(low, high, dtype=np.float32))
    return GRAVITY / length * np.sqrt(np.vecdot(speeds, speeds) / 3)
