"""Name an alarm's fault from its smoothed distances to the classes, or call it unknown."""

import numpy as np

from monitor.core.classifiers import Classifier
from monitor.core.gaussian import Gaussian
from monitor.core.projections import Projection, squared_distances
from monitor.core.stages import Namer
from monitor.core.tracks import Fields, Tracks

WORST_EXCESS = 20.0  # One row can count only so much against a class.


class Diagnoser(Namer):
    projection: Projection
    shapes: Gaussian  # says whether a class fits at all
    other_classifier: Classifier | None  # None where the shapes classify too
    class_centres: np.ndarray  # in the projected space, normal first
    spreads: np.ndarray  # each class's root mean square distance to its centre
    weight: float  # of the EWMA
    misfit_limits: np.ndarray  # for each fault
    temperature: float
    costs: np.ndarray  # of each name (columns) when each is true (rows)

    @property
    def classifier(self) -> Classifier:
        return self.other_classifier or self.shapes

    def fields(self) -> Fields:
        return [
            ("centre_distances", float, (len(self.centres),)),
            ("alarm_age", np.int32),
            ("evidence", float, (2 * len(self.faults),)),
        ]

    def distances(self, tracks: Tracks, window: np.ndarray, restart: np.ndarray) -> np.ndarray:
        distances = (
            np.sqrt(squared_distances(self.projection.apply(window), self.class_centres)) / self.spreads
        )
        return tracks.smooth("centre_distances", distances, np.where(restart, 1, self.weight))

    def name(self, tracks: Tracks, window: np.ndarray, raised: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        z = self.projection.apply(window)
        costs = self.classifier.costs(z)[:, 1:]
        excess = np.minimum(costs - costs.min(axis=1, keepdims=True), WORST_EXCESS)
        weight = np.maximum(1 / (1 + tracks.streak("alarm_age", ~raised)), self.weight)
        evidence = tracks.smooth("evidence", np.hstack((excess, excess)), weight)[:, : len(self.faults)]
        chances = np.exp((evidence.min(axis=1, keepdims=True) - evidence) / self.temperature)
        chances = np.column_stack((chances / chances.sum(axis=1, keepdims=True), np.zeros(len(z))))
        return (chances @ self.costs).argmin(axis=1), chances
