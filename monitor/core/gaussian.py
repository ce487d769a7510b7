"""The default classifier: a heavy-tailed Gaussian for each class, or for each of its phases."""

import numpy as np

from monitor.core.stages import Frozen


class Gaussian(Frozen):
    whiteners: np.ndarray  # dimensions by (centres × dimensions)
    offsets: np.ndarray  # centres by dimensions, whitened
    penalties: np.ndarray  # each centre's log-determinant and log-weight
    firsts: np.ndarray  # each class's first centre
    degrees: float  # of Student's t

    def distances(self, z: np.ndarray) -> np.ndarray:
        """Squared Mahalanobis distances to every centre."""
        whitened = (z @ self.whiteners).reshape(len(z), *self.offsets.shape)
        whitened -= self.offsets
        return np.einsum("nkd,nkd->nk", whitened, whitened)

    def costs(self, z: np.ndarray) -> np.ndarray:
        tails = (self.degrees + z.shape[1]) * np.log1p(self.distances(z) / self.degrees)
        return np.minimum.reduceat(tails + self.penalties, self.firsts, axis=1)
