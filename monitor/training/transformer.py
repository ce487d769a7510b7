"""The projections as a scikit-learn transformer."""

from typing import Any, Self

import msgspec
import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from monitor.core.run import NORMAL
from monitor.training.method import Method
from monitor.training.projections import fit_projection

DEFAULT = Method()


class Projector(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Any of the projections. It does not scale its input, so put a scaler before it.

    >>> x = np.random.default_rng(0).normal(size=(60, 5))
    >>> Projector("ndge", dimension=2).fit_transform(x, ["normal", "leak"] * 30).shape
    (60, 2)
    """

    def __init__(
        self,
        projection: str = DEFAULT.projection,
        *,
        dimension: int | None = None,
        front: str = DEFAULT.front,
        front_dimension: int = DEFAULT.front_dimension,
        neighbours: int = DEFAULT.neighbours,
        rivals: int = DEFAULT.rivals,
        heat: float = DEFAULT.heat,
        kernel_width: float = DEFAULT.kernel_width,
        regularisation: float = DEFAULT.regularisation,
    ) -> None:
        self.projection = projection
        self.dimension = dimension
        self.front = front
        self.front_dimension = front_dimension
        self.neighbours = neighbours
        self.rivals = rivals
        self.heat = heat
        self.kernel_width = kernel_width
        self.regularisation = regularisation

    def fit(self, X: Any, y: Any = None) -> Self:
        """Without `y`, all rows are of one class."""
        given = {name: np.asarray(value).item() for name, value in self.get_params().items()}
        method = msgspec.convert(given, Method)
        x = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        labels = np.full(len(x), NORMAL) if y is None else np.asarray(y).astype(str).reshape(len(x))
        classes = np.unique(np.where(labels == NORMAL, "", labels), return_inverse=True)[
            1
        ]  # Normal sorts first.
        self.projection_ = fit_projection(method, x, classes)
        self.spectrum_ = self.projection_.spectrum
        self._n_features_out = self.projection_.apply(x[:1]).shape[1]
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.projection_.apply(validate_data(self, X, dtype=np.float64, reset=False))
