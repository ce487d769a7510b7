"""Hold out data by run or by time. Neighbouring rows are alike, so shuffling would flatter any method."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Literal

import numpy as np

from monitor.core.errors import InputError
from monitor.core.model import Model
from monitor.core.run import NORMAL, UNLABELLED, Run
from monitor.training.fit import fit_model
from monitor.training.sampling import latest
from monitor.training.settings import Settings

Rule = Literal["auto", "run", "time"]
Fit = Callable[[list[Run], Settings], Model]
HELD_OUT = 0.3
GIVEN = "the test data that was given"
BY_RUN = "each label's last files, held out"
BY_TIME = f"the latest {HELD_OUT:.0%} of each label's data, held out"


@dataclass(frozen=True)
class Split:
    fit: Callable[[Settings], Model]  # on the training side
    test: list[Run]
    rule: str

    def __post_init__(self) -> None:
        tested = frozenset[str]().union(*map(labels_in, self.test))
        if not tested - {NORMAL}:
            raise InputError("there are no labelled faults to test on: add a `label` column or --labels")
        if NORMAL not in tested:
            raise InputError(f"no row to test on is labelled {NORMAL!r}, so false alarms cannot be measured")

    def __str__(self) -> str:
        rows = sum(np.count_nonzero(run.labels != UNLABELLED) for run in self.test if run.labels is not None)
        return f"Tested on {rows:,} rows: {self.rule}."


def split_runs(runs: list[Run], test: list[Run], rule: Rule = "auto", fit: Fit = fit_model) -> Split:
    """As in training, a run without labels is normal."""
    runs = [
        replace(run, labels=np.full(len(run), NORMAL, object)) if run.labels is None else run for run in runs
    ]
    train, test, words = (runs, test, GIVEN) if test else by_run(runs, rule) or (*by_time(runs), BY_TIME)
    return Split(partial(fit, train), test, words)


def labels_in(run: Run) -> frozenset[str]:
    return frozenset(() if run.labels is None else run.labels) - {UNLABELLED}


def by_run(runs: list[Run], rule: Rule) -> tuple[list[Run], list[Run], str] | None:
    """Holds out the last files of each kind. None if the rule, or a rare label, calls for time."""
    kinds = list(map(labels_in, runs))
    wanted = {kind: max(round(HELD_OUT * count), 1) for kind, count in Counter(kinds).items()}
    left, held = Counter(label for kind in kinds for label in kind), set()
    for number, kind in reversed(list(enumerate(kinds))):
        # The only healthy file is the baseline, even if others begin with a few normal rows.
        baseline = kind == {NORMAL} and kinds.count(kind) == 1
        if wanted[kind] and not baseline and all(left[label] > 1 for label in kind):
            held.add(number)
            wanted[kind] -= 1
            left.subtract(kind)
    untested = set(left).difference(*(kinds[number] for number in held))
    if untested and rule == "run":
        raise InputError(f"no file with the label {min(untested)!r} can be spared: use --split time")
    if untested or rule == "time":
        return None
    return [run for n, run in enumerate(runs) if n not in held], [runs[n] for n in sorted(held)], BY_RUN


def by_time(runs: list[Run]) -> tuple[list[Run], list[Run]]:
    """A test run is whole, but only its held-out rows are labelled. If cut, it would start in mid-fault."""
    labels = np.concatenate([run.labels for run in runs if run.labels is not None])
    order = np.concatenate([run.times for run in runs]).argsort(kind="stable")
    held = np.empty(len(labels), bool)
    held[order] = latest(np.unique(labels.astype(str), return_inverse=True)[1][order], HELD_OUT)
    train, test = [], []
    for run, marks in zip(runs, np.split(held, np.cumsum([len(run) for run in runs])[:-1]), strict=True):
        stretches = pairwise([0, *np.flatnonzero(np.diff(marks)) + 1, len(run)])
        train += [run[start:end] for start, end in stretches if not marks[start]]
        if marks.any() and run.labels is not None:
            test.append(replace(run, labels=np.where(marks, run.labels, UNLABELLED)))
    return train, test
