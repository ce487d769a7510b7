"""Fit the diagnoser."""

import numpy as np

from monitor.core.diagnosis import Diagnoser
from monitor.core.run import NORMAL, UNLABELLED
from monitor.training.classifiers import fit_classifier
from monitor.training.gaussian import fit_gaussian
from monitor.training.projections import fit_projection
from monitor.training.settings import Settings


def fit_diagnoser(windows: list[np.ndarray], labels: list[np.ndarray], settings: Settings) -> Diagnoser:
    x, named = np.concatenate(windows), np.concatenate(labels)
    x, named = x[named != UNLABELLED], named[named != UNLABELLED]
    classes = (NORMAL, *sorted(set(named) - {NORMAL}))
    y = np.array([classes.index(label) for label in named])
    projection = fit_projection(settings.method, x, y)
    z = projection.apply(x)
    groups = [z[y == number] for number in range(len(classes))]
    other = settings.method.classifier != "gaussian"
    return Diagnoser(
        faults=classes[1:],
        centres=classes,
        projection=projection,
        shapes=fit_gaussian(z, y),
        other_classifier=fit_classifier(settings.method, z, y) if other else None,
        class_centres=np.array([group.mean(0) for group in groups]),
        spreads=np.array([np.sqrt(group.var(0).sum()) + 1e-9 for group in groups]),
        weight=1.0 if settings.textbook else 0.05,
        misfit_limits=np.zeros(len(classes) - 1),
        temperature=2.0,
        costs=1 - np.eye(len(classes)),
    )
