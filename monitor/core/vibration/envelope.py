"""How far each defect's frequency stands out in the envelope spectrum."""

import numpy as np
import scipy.fft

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
    band = spectrum[:, length // 10 : length * 5 // 12]
    size = scipy.fft.next_fast_len(length // 2)
    envelope = np.abs(scipy.fft.ifft(band * (1 / (np.abs(band) + TINY)), size, overwrite_x=True))
    envelope -= envelope.mean(axis=1, keepdims=True)
    power = np.abs(scipy.fft.rfft(envelope, 2 * size)[:, 1 : bins + NEIGHBOURS]) ** 2 + TINY
    # Peaks hardly lift a geometric mean. For noise it is lower than the mean by Euler's constant.
    logs = np.pad(np.log(power), ((0, 0), (NEIGHBOURS + 2, NEIGHBOURS)), "reflect").cumsum(axis=1)
    width = 2 * NEIGHBOURS + 1
    background = np.exp((logs[:, width:] - logs[:, :-width]) / width + np.euler_gamma)
    return (np.pad(power, ((0, 0), (1, 0))) / background)[:, :bins]


def defect_scores(spectrum: np.ndarray, length: int, turns: np.ndarray, orders: Orders) -> np.ndarray:
    """The mean of log(1 + power over background) at each defect's harmonics. Noise gives about 1.

    `turns` is how often the shaft turned in each window.
    """
    impacts = turns[:, None] * orders
    combs = [
        np.rint(2 * count[:, None, None] * harmonics[:, None] * SPEEDS).astype(np.intp)
        for count, harmonics in zip(impacts.T, (HARMONICS,) * 3 + (CAGE_HARMONICS,), strict=True)
    ]
    contrast = envelope_spectrum(spectrum, length, max(comb.max() for comb in combs) + 1)
    scores, rows = np.empty(impacts.shape), np.arange(len(turns))[:, None, None]
    for defect, comb in enumerate(combs):
        peaks = np.log1p(contrast[rows, np.minimum(comb, contrast.shape[1] - 1)])
        # One defect's overtone can fall on another's, so overtones count only beside their first.
        scores[:, defect] = np.minimum(peaks, peaks[:, :1] + OVERTONE_EXCESS).mean(axis=1).max(axis=1)
    return scores * (impacts >= FEWEST_IMPACTS)
