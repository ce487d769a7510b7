"""Frozen classifiers."""

from monitor.core.gaussian import Gaussian

Classifier = Gaussian
