"""Energy shares of the modes of an ensemble empirical mode decomposition. Optional, and slow."""

import numpy as np

from monitor.core.errors import InputError

MODES = 6
TRIALS = 8
NAMES = tuple(f"mode_{mode + 1}" for mode in range(MODES))


def mode_shares(x: np.ndarray) -> np.ndarray:
    """A mode that hardly correlates with the signal is an artefact, and has no share."""
    try:
        from PyEMD import EEMD
    except ImportError as error:
        raise InputError("EEMD features need an extra: pip install 'faultwatch[eemd]'") from error
    shares = np.zeros((len(x), MODES))
    for row in np.flatnonzero(x.std(axis=1) > 0):
        signal = x[row].astype(float) / x[row].std()
        eemd = EEMD(trials=TRIALS, noise_width=0.2 / np.ptp(signal), parallel=False)
        eemd.noise_seed(0)
        modes = eemd.eemd(signal, max_imf=MODES)[:MODES]
        correlations = np.abs(np.corrcoef(signal, modes)[0, 1:])
        best = correlations.max()
        energy = (modes**2).sum(axis=1) * (correlations >= best / max(10 * best - 3, 1))
        shares[row, : len(modes)] = energy / energy.sum()
    return shares
