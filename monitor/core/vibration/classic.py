"""The 35 classic features. Positive ones are given in dB, which makes their spread the same at any level."""

from math import comb

import numpy as np

from monitor.core.vibration.spectra import BAND_EDGES, SEGMENT, TINY, decibels

TIME = (
    *("mean", "skewness", "rms", "mean_amplitude", "root_amplitude", "peak", "peak_to_peak", "kurtosis"),
    *("crest_factor", "shape_factor", "impulse_factor", "clearance_factor", "mobility", "autocorrelation"),
)
SPECTRAL = (
    *("spectral_skewness", "spectral_entropy", "spectral_mean", "spectral_deviation", "spectral_peak"),
    *("spectral_centroid", "spectral_rms", "spectral_spread", "spectral_kurtosis", "spectral_flatness"),
)
PACKETS = (*(f"packet_{node}" for node in range(8)), "packet_entropy", "packet_peak", "packet_deviation")
NAMES = (*TIME, *SPECTRAL, *PACKETS)


def time_features(x: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Of windows with their `mean` removed."""
    length, size = x.shape[1], np.abs(x)
    variance = np.vecdot(x, x).astype(float) / length + TINY**2
    rms = np.sqrt(variance)
    squares = np.square(x * (1 / rms).astype(np.float32)[:, None])
    ones = np.ones(length, np.float32)
    amplitude = np.vecdot(size, ones) / length + TINY
    root = (np.vecdot(np.sqrt(size, out=size), ones) / length) ** 2 + TINY
    highest, lowest = x.max(axis=1), x.min(axis=1)
    peak = np.maximum(highest, -lowest)
    skewness, kurtosis = np.vecdot(squares, x) / rms / length, np.vecdot(squares, squares) / length
    lag1, lag2 = (np.vecdot(x[:, lag:], x[:, :-lag]) / length / variance for lag in (1, 2))
    factors = peak / rms, rms / amplitude, peak / amplitude, peak / root, np.sqrt(np.abs(2 - 2 * lag1))
    positive = np.column_stack((rms, amplitude, root, peak, highest - lowest, kurtosis, *factors))
    return np.column_stack((mean, skewness, decibels(positive), lag2))


def spectral_features(power: np.ndarray, sample_rate: float) -> np.ndarray:
    """Of a power spectrum, over the bands."""
    hertz = np.arange(BAND_EDGES[0], BAND_EDGES[-1]) * sample_rate / SEGMENT
    power = power[:, BAND_EDGES[0] : BAND_EDGES[-1]].astype(float) + TINY**2
    share, amplitude = power / power.sum(axis=1, keepdims=True), np.sqrt(power)
    logs = np.log(share)
    centroid = np.vecdot(share, hertz)
    offsets = hertz - centroid[:, None]
    weighted = share * offsets * offsets
    spread = np.sqrt(weighted.sum(axis=1))
    skewness = np.vecdot(weighted, offsets) / spread**3
    kurtosis = np.vecdot(weighted, offsets * offsets) / spread**4
    flatness = np.exp(logs.mean(axis=1)) * len(hertz)
    sizes = amplitude.mean(axis=1), amplitude.std(axis=1), amplitude.max(axis=1)
    positive = np.column_stack((*sizes, centroid, np.hypot(centroid, spread), spread, kurtosis, flatness))
    return np.column_stack((skewness, -np.vecdot(share, logs), decibels(positive)))


def _packet_gains() -> np.ndarray:
    """The power responses of the level 3 Daubechies-4 packet filters, by bin and in order of frequency."""
    gains = np.ones((1, SEGMENT // 2 + 1))
    for level in range(3):
        sine = np.sin(np.linspace(0, np.pi / 2, SEGMENT // 2 + 1) * 2**level) ** 2
        low = (1 - sine) ** 4 * sum(comb(3 + k, k) * sine**k for k in range(4))
        gains = np.array([gain * half for gain in gains for half in (low, 1 - low)])
    return gains[[node ^ node >> 1 for node in range(8)]].clip(0).T


_PACKET_GAINS = _packet_gains()


def packet_features(power: np.ndarray) -> np.ndarray:
    """Each packet's share of the energy, from the spectrum: faster than filtering, and shift-invariant."""
    energy = power @ _PACKET_GAINS + TINY**2
    share = energy / energy.sum(axis=1, keepdims=True)
    entropy = -np.vecdot(share, np.log(share))
    return np.column_stack(
        (decibels(share), entropy, decibels(share.max(axis=1)), decibels(share.std(axis=1)))
    )
