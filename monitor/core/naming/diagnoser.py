"""Name an alarm's fault from its smoothed distances to the classes, or call it unknown.

A distance is -2 log likelihood under the classifier, less that of the row's best class. They are smoothed
afresh from each alarm's start, and are the ones that the metrics and the page show.
"""

import numpy as np

from monitor.core.alarms import Change
from monitor.core.compiled import Fields, Record, boxed, compiled, inlined, plain, record_type
from monitor.core.naming.classifiers import Classifier
from monitor.core.naming.gaussian import Gaussian
from monitor.core.naming.likeness import (
    FITTING,
    NO_LIKENESS,
    Likeness,
    LikenessTables,
    doubt,
    follow_signature,
)
from monitor.core.naming.projections import Projection
from monitor.core.stages import Memory, Namer, Weight

NAMING = record_type([("rows_told", float), ("quiet", bool)])


class Diagnoser(Namer):
    projection: Projection
    shapes: Gaussian
    other_classifier: Classifier | None  # None where the shapes classify
    likeness: Likeness | None  # Without it, the best fault is always good enough.
    weight: Weight
    temperature: float
    youth: float  # added to the temperature, over the alarm's age: a young one has averaged few rows
    costs: np.ndarray  # of giving each name (columns) when each is true (rows)

    @property
    def classifier(self) -> Classifier:
        return self.other_classifier or self.shapes

    @property
    def dimension(self) -> int:
        return len(self.shapes.whiteners)

    def fields(self) -> Fields:
        return [
            ("naming", NAMING),
            ("distances", float, (len(self.centres),)),
            ("fitting", FITTING),
            ("cell_misfits", float, (self.likeness or NO_LIKENESS).means.shape[1:]),
            ("cell_squares", float, (self.likeness or NO_LIKENESS).means.shape[1:]),
        ]

    def name(
        self, rules: Record, memory: Memory, rows: np.ndarray, decided: np.ndarray, window: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        z = self.projection.apply(window)
        centre_costs = self.shapes.centre_costs(z) if self.likeness or not self.other_classifier else z
        costs = (
            self.other_classifier.costs(z) if self.other_classifier else self.shapes.by_class(centre_costs)
        )
        likeness, chances = (self.likeness or NO_LIKENESS).tables, np.zeros((len(rows), len(self.centres)))
        name_rows(
            boxed(rules),
            (float(self.weight), float(self.temperature), float(self.youth)),
            self.shapes.bounds,
            likeness,
            memory["naming"],
            memory["distances"],
            memory["fitting"],
            memory["cell_misfits"],
            memory["cell_squares"],
            rows,
            decided,
            plain(window, np.float32),
            plain(costs),
            plain(centre_costs),
            chances,
            np.empty((2, likeness.means.shape[1]), np.float32),
        )
        # Rounded, or the last digit of a product, which depends on the batch, would decide a tie.
        return np.rint(chances @ self.costs * 1e9).argmin(axis=1), chances


@compiled
def name_rows(
    boxed_rules: np.ndarray,
    smoothing: tuple[float, float, float],
    bounds: np.ndarray,
    likeness: LikenessTables,
    namings: np.ndarray,
    all_distances: np.ndarray,
    fittings: np.ndarray,
    cell_misfits: np.ndarray,
    cell_squares: np.ndarray,
    rows: np.ndarray,
    decided: np.ndarray,
    windows: np.ndarray,
    all_costs: np.ndarray,
    centre_costs: np.ndarray,
    all_chances: np.ndarray,
    work: np.ndarray,
) -> None:
    """Fills `all_chances`, over the faults and then unknown. Classes are normal and then the faults."""
    rules = boxed_rules[0]
    weight, temperature, youth = smoothing
    is_lenient = likeness.leniency.any()
    for number in range(len(rows)):
        row, costs, chances = rows[number], all_costs[number], all_chances[number]
        naming, distances = namings[row.slot], all_distances[row.slot]
        if not decided[number].alarm:
            costs[0] -= rules.hint
            smooth(rules, distances, costs, rules.quiet_weight if naming.quiet else 1.0)
            naming.quiet = True
            continue

        raised = naming.quiet or decided[number].changes & Change.RAISED.value != 0
        for place in range(len(row.hints)):
            costs[row.hints[place]] -= rules.hint if row.hints[place] else 0
        # Rows that look normal, as between a fault's bursts and after its end, leave the name as it is.
        telling = raised or not naming.rows_told or costs[0] - costs[lowest(costs)] > rules.telling
        naming.quiet, naming.rows_told = False, 1 if raised else naming.rows_told + telling
        if telling:
            smooth(rules, distances, costs, max(1 / naming.rows_told, weight))

        trust, best = 1.0, 1 + lowest(distances[1:])
        if len(likeness.means):
            centre = bounds[best] + lowest(centre_costs[number, bounds[best] : bounds[best + 1]])
            states = fittings[row.slot], cell_misfits[row.slot], cell_squares[row.slot]
            if telling and is_lenient:
                share = max(1 / naming.rows_told, rules.misfit_weight)
                follow_signature(likeness, cell_squares[row.slot], windows[number], share, work)
            trust -= doubt(rules, likeness, *states, windows[number], centre, best, telling, raised, work)
        to_chances(distances, temperature + youth / naming.rows_told, trust, chances)


@compiled
def _smooth_rows(rules: Record, costs: np.ndarray, weights: np.ndarray, distances: np.ndarray) -> None:
    for number in range(len(costs)):
        for name in range(costs.shape[1]):
            distances[number, name] = distances[number - 1, name]
        smooth(rules, distances[number], costs[number], weights[number])


def smoothed_distances(rules: Record, costs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Along one series, for training."""
    distances = np.zeros(costs.shape)
    _smooth_rows(rules, costs, weights, distances)
    return distances


@inlined
def smooth(rules: Record, distances: np.ndarray, costs: np.ndarray, weight: float) -> None:
    least = costs[lowest(costs)]
    for name in range(len(costs)):
        distances[name] += weight * (min(costs[name] - least, rules.worst_excess) - distances[name])


@inlined
def to_chances(distances: np.ndarray, temperature: float, trust: float, chances: np.ndarray) -> None:
    """An alarm that looks normal is of no known fault either, so normal's share goes to unknown."""
    least = distances[lowest(distances)]
    total, faults = np.exp((least - distances[0]) / temperature), len(distances) - 1
    for fault in range(faults):
        chances[fault] = np.exp((least - distances[fault + 1]) / temperature)
        total += chances[fault]
    known = 0.0
    for fault in range(faults):
        chances[fault] *= trust / total
        known += chances[fault]
    chances[faults] = max(1 - known, 0)


@inlined
def lowest(values: np.ndarray) -> int:
    place = 0
    for other in range(1, len(values)):
        if values[other] < values[place]:
            place = other
    return place
