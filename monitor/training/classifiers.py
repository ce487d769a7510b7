"""Fit a method's classifier."""

import numpy as np

from monitor.core.classifiers import Classifier
from monitor.training.gaussian import fit_gaussian
from monitor.training.method import Method


def fit_classifier(method: Method, z: np.ndarray, y: np.ndarray) -> Classifier:
    return fit_gaussian(z, y)
