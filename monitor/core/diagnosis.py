"""Name an alarm's fault from its smoothed distances to the classes, or call it unknown."""

from functools import cached_property

import numpy as np

from monitor.core.classifiers import Classifier
from monitor.core.gaussian import Gaussian
from monitor.core.likeness import Likeness
from monitor.core.projections import Projection
from monitor.core.stages import Namer, Weight
from monitor.core.tracks import Fields, Tracks

# These three are in the classifier's unit: -2 log likelihood.
WORST_EXCESS = 10.0  # One row can count only so much against a class.
HINT = 10.0  # what a fault gains while its own probe holds the alarm
TELLING = 2.0  # A row that fits normal within this of the best class says nothing of which fault it is.


def excesses(costs: np.ndarray) -> np.ndarray:
    return np.minimum(costs - costs.min(axis=1, keepdims=True), WORST_EXCESS)


def posterior(evidence: np.ndarray, age: np.ndarray, temperature: float, youth: float) -> np.ndarray:
    """Class probabilities. A young alarm has averaged few rows, and is the less sure for it."""
    odds = np.exp((evidence.min(axis=1, keepdims=True) - evidence) / (temperature + youth / age)[:, None])
    return odds / odds.sum(axis=1, keepdims=True)


class Diagnoser(Namer):
    projection: Projection
    shapes: Gaussian
    other_classifier: Classifier | None  # None where the shapes classify
    likeness: Likeness | None  # Without it, the best fault is always good enough.
    class_centres: np.ndarray  # in the projected space, normal first
    spreads: np.ndarray  # each class's deviation along each dimension, and no less than normal's
    weight: Weight
    temperature: float
    youth: float
    costs: np.ndarray  # of giving each name (columns) when each is true (rows)

    @property
    def classifier(self) -> Classifier:
        return self.other_classifier or self.shapes

    def fields(self) -> Fields:
        classes = (len(self.centres),)
        own: Fields = [
            ("centre_distances", float, classes),
            ("evidence", float, classes),
            ("rows_told", float),
        ]
        return own + (self.likeness.fields() if self.likeness else [])

    def distances(self, tracks: Tracks, window: np.ndarray, restart: np.ndarray) -> np.ndarray:
        z = self.projection.apply(window)
        square, linear, constant = self._distance_terms
        distances = np.sqrt(np.maximum(z**2 @ square + z @ linear + constant, 0))
        return tracks.smooth("centre_distances", distances, np.where(restart, 1, max(self.weight, 0.15)))

    def name(
        self, tracks: Tracks, window: np.ndarray, raised: np.ndarray, hints: dict[str, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        z = self.projection.apply(window)
        centre_costs = self.shapes.centre_costs(z) if self.likeness or not self.other_classifier else z
        costs = (
            self.other_classifier.costs(z) if self.other_classifier else self.shapes.by_class(centre_costs)
        )
        for fault, hinted in hints.items():
            costs[hinted, self.centres.index(fault)] -= HINT
        excess = excesses(costs)
        # Rows that look normal, as between a fault's bursts and after its end, leave the name as it is.
        telling = (excess[:, 0] > TELLING) | raised
        age = tracks.recur("rows_told", 1.0 - raised, telling)
        evidence = tracks.smooth("evidence", excess, telling * np.maximum(1 / age, self.weight))
        chances = posterior(evidence, age, self.temperature, self.youth)
        if self.likeness:
            best = 1 + evidence[:, 1:].argmin(axis=1)
            centre = self.shapes.nearest_centre(centre_costs, best)
            chances *= 1 - self.likeness.doubt(tracks, window, centre, best, telling, raised)[:, None]
        # An alarm that looks normal is of no known fault either.
        chances = np.column_stack((chances[:, 1:], (1 - chances[:, 1:].sum(axis=1)).clip(0)))
        return (chances @ self.costs).argmin(axis=1), chances

    @cached_property
    def _distance_terms(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the squared distance in spreads. Width counts against a class, or the widest is nearest."""
        weights = 1 / self.spreads**2 / self.spreads.shape[1]
        width = 2 * np.log(self.spreads / self.spreads[0]).mean(axis=1)
        constant = (weights * self.class_centres**2).sum(axis=1) + width
        return weights.T.copy(), -2 * (weights * self.class_centres).T.copy(), constant
