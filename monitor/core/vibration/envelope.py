"""How far each defect's frequency stands out in the envelope spectrum."""

import numpy as np
import scipy

from monitor.core.vibration.geometry import Orders
from monitor.core.vibration.spectra import TINY

SPEEDS = np.linspace(0.975, 1.025, 11)  # The stated speed may be off, and the balls slip.
HARMONICS = np.arange(1, 4)
# The cage's own frequency also modulates a ball's defect, so only its harmonics point to the cage.
CAGE_HARMONICS = np.arange(2, 8)
FEWEST_IMPACTS = 3
NEIGHBOURS = 40  # on each side of a bin, for its background
OVERTONE_EXCESS = 1.0


def envelope_spectrum(spectrum: np.ndarray, length: int, bins: int) -> np.ndarray:
    """Power over its local background, in steps of half the windows' resolution.

    Only the phases of `spectrum` are kept. That removes tones and resonances, and leaves the impacts.
    """
    band = spectrum[:, length // 24 : length * 5 // 12]  # 0.5 to 5 kHz, at 12 kHz
    size = scipy.fft.next_fast_len(band.shape[1], real=True)
    envelope = np.abs(scipy.fft.ifft(band * (1 / (np.abs(band) + TINY)), size))
    envelope -= envelope.mean(axis=1, keepdims=True)
    power = np.abs(scipy.fft.rfft(envelope, 2 * size)[:, : bins + NEIGHBOURS]) ** 2 + TINY
    power[:, 0] = power[:, 1]
    # Peaks hardly lift a geometric mean. For noise it is lower than the mean by Euler's constant.
    background = scipy.ndimage.uniform_filter1d(np.log(power), 2 * NEIGHBOURS + 1, mode="mirror")
    return (power / np.exp(background + np.euler_gamma))[:, :bins]


def defect_scores(spectrum: np.ndarray, length: int, turns: np.ndarray, orders: Orders) -> np.ndarray:
    """The mean of log(1 + power over background) at each defect's harmonics. Noise gives about 1.

    `turns` is how often the shaft turned in each window.
    """
    impacts = np.multiply.outer(orders, turns)
    # Harmonics by speeds by windows, so that the reductions run along whole rows.
    combs = [
        np.rint(2 * harmonics[:, None, None] * SPEEDS[:, None] * count).astype(np.intp)
        for count, harmonics in zip(impacts, (HARMONICS,) * 3 + (CAGE_HARMONICS,), strict=True)
    ]
    contrast = envelope_spectrum(spectrum, length, max(comb.max() for comb in combs) + 1)
    heights, bins = np.log(1 + contrast).ravel(), contrast.shape[1]
    scores = np.empty(impacts.shape)
    for defect, comb in enumerate(combs):
        peaks = heights[np.minimum(comb, bins - 1) + bins * np.arange(len(turns))]
        # One defect's overtone can fall on another's, so overtones count only beside their first.
        scores[defect] = np.minimum(peaks, peaks[0] + OVERTONE_EXCESS).mean(axis=0).max(axis=0)
    return (scores * (impacts >= FEWEST_IMPACTS)).T
