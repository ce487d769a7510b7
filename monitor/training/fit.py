"""Training, from runs to a model."""

from collections.abc import Callable

import msgspec
import numpy as np

from monitor.core.diagnosis import Diagnoser
from monitor.core.errors import InputError
from monitor.core.model import Model
from monitor.core.projections import Projection
from monitor.core.run import NORMAL, Run
from monitor.core.times import MONTH
from monitor.training.clean import clean
from monitor.training.detection import DetectorFit
from monitor.training.diagnosis import fit_diagnoser
from monitor.training.history import FEWEST_FAULT_ROWS, FEWEST_ROWS, History, gather
from monitor.training.method import DISCRIMINANTS
from monitor.training.operation import needed_channels
from monitor.training.projections import fit_projection
from monitor.training.sensors import resting_channels
from monitor.training.settings import Settings
from monitor.training.summary import summarise
from monitor.training.windows import Examples, cut_examples, fit_windower

SHORTEST_ALARM = 3  # rows, on average, that a false alarm lasts at the least


def fit_model(
    runs: list[Run], settings: Settings = Settings(), progress: Callable[[str], object] = lambda step: None
) -> Model:
    outliers = 0
    if settings.clean:
        progress("Looking for outliers")
        runs, outliers = clean(runs)
    progress("Learning the sensors and the modes")
    history = gather(runs, needed_channels(settings))
    windower, profile = fit_windower(history, settings)
    normal, faulty = _split(history, cut_examples(history, windower), len(windower.means))

    progress("Learning normal behaviour")
    far = settings.far
    if settings.alarms_per_month:
        far = float(np.clip(settings.alarms_per_month * SHORTEST_ALARM * history.period / MONTH, 1e-12, 0.5))
    fit = DetectorFit(windower, normal, faulty, far, settings.smoothing)

    namer: Diagnoser | None = None
    projection: Projection | None = None
    if len(faulty):
        progress("Learning the faults")
        shown = [spell[_onset(fit.caught[spell]) :] for spell in faulty.spells()]
        windows = [fit.named(normal), *(fit.named(faulty)[rows] for rows in shown)]
        labels = [normal.labels, *(faulty.labels[rows] for rows in shown)]
        namer = fit_diagnoser(windows, labels, settings, open_set=not settings.textbook)
        projection = namer.projection
    elif settings.textbook or settings.method.projection not in DISCRIMINANTS:
        projection = fit_projection(settings.method, fit.named(normal), np.zeros(len(normal), int))

    progress("Setting the limits")
    detector, score = (
        fit.finish_textbook(projection) if settings.textbook and projection else fit.finish(projection)
    )
    notes = {
        "summary": summarise(history, fit, detector, score, outliers),
        "settings": msgspec.to_builtins(settings),
    }
    return Model(history.channels, history.period, detector, namer, profile, notes, resting_channels(history))


def _split(history: History, examples: Examples, modes: int) -> tuple[Examples, Examples]:
    """The normal examples, and those of the faults that have enough."""
    healthy = examples.labels == NORMAL
    if (fewest := np.bincount(examples.mode[healthy], minlength=modes).min()) < FEWEST_ROWS - 10:
        raise InputError(
            f"only {fewest} normal rows{' of one mode' * (modes > 1)} can be learned from, and about "
            f"{FEWEST_ROWS} are needed: the others follow a gap, or are mostly missing or frozen"
        )
    faulty = examples[~healthy]
    for name, count in zip(*np.unique(faulty.labels, return_counts=True), strict=True):
        if count < FEWEST_FAULT_ROWS:
            history.set_aside[f"label {name}"] = f"only {count} usable rows"
            faulty = faulty[faulty.labels != name]
    return examples[healthy], faulty


def _onset(caught: np.ndarray) -> int:
    """Where a spell's fault begins to show. The rows before would teach that it looks normal."""
    first = int(caught.argmax())
    return max(first - 2, 0) if caught.mean() > 0.5 and len(caught) - first >= FEWEST_FAULT_ROWS else 0
