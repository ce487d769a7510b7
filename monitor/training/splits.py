"""Hold out data by run or by time. Neighbouring rows are alike, so a shuffled split would flatter any method."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from monitor.core.errors import InputError
from monitor.core.run import NORMAL, UNLABELLED, Run
from monitor.training.sampling import latest

Rule = Literal["auto", "run", "time"]
HELD_OUT = 0.3


@dataclass(frozen=True)
class Split:
    train: list[Run]
    test: list[Run]
    rule: str  # in words

    def __post_init__(self) -> None:
        tested = set().union(*map(labels_in, self.test))
        if not tested - {NORMAL}:
            raise InputError("there are no labelled faults to test on: add a `label` column or --labels")
        if NORMAL not in tested:
            raise InputError(f"no row to test on is labelled {NORMAL!r}, so false alarms cannot be measured")

    def __str__(self) -> str:
        train, test = (sum(map(len, runs)) for runs in (self.train, self.test))
        return f"Trained on {train:,} rows and tested on {test:,}: {self.rule}."


def labels_in(run: Run) -> set[str]:
    return set() if run.labels is None else set(run.labels) - {UNLABELLED}


def split(runs: list[Run], rule: Rule = "auto") -> Split:
    """By run where every label is in several, and otherwise by time. As in training, no labels means normal."""
    runs = [
        replace(run, labels=np.full(len(run), NORMAL, object)) if run.labels is None else run for run in runs
    ]
    held = held_out_runs(runs)
    untested = set().union(*map(labels_in, runs)).difference(*(labels_in(runs[number]) for number in held))
    if rule == "time" or (rule == "auto" and untested):
        return split_by_time(runs)
    if untested:
        raise InputError(
            f"no file with the label {min(untested)!r} can be spared for testing: use --split time"
        )
    train = [run for number, run in enumerate(runs) if number not in held]
    return Split(train, [runs[number] for number in sorted(held)], "each label's last files were held out")


def held_out_runs(runs: list[Run]) -> set[int]:
    """The last runs of each kind, as long as every label stays in training too."""
    kinds = [frozenset(labels_in(run)) for run in runs]
    wanted = {kind: max(round(HELD_OUT * count), 1) for kind, count in Counter(kinds).items()}
    left = Counter(label for kind in kinds for label in kind)
    left_of_kind, held = Counter(kinds), set()
    for number, kind in reversed(list(enumerate(kinds))):
        # The only healthy recording is the baseline, even if other runs begin with a few normal rows.
        baseline = kind == {NORMAL} and left_of_kind[kind] == 1
        if wanted[kind] and not baseline and all(left[label] > 1 for label in kind):
            held.add(number)
            wanted[kind] -= 1
            left_of_kind[kind] -= 1
            left.subtract(kind)
    return held


def split_by_time(runs: list[Run]) -> Split:
    runs = sorted((run for run in runs if len(run)), key=lambda run: run.times[0])
    labels = np.concatenate([run.labels for run in runs if run.labels is not None])
    held = latest(np.unique(labels.astype(str), return_inverse=True)[1], HELD_OUT)
    sides: tuple[list[Run], list[Run]] = [], []
    for run, marks in zip(runs, np.split(held, np.cumsum([len(run) for run in runs])[:-1]), strict=True):
        for start, end in pairwise([0, *np.flatnonzero(np.diff(marks)) + 1, len(run)]):
            sides[int(marks[start])].append(run[start:end])
    return Split(*sides, f"the latest {HELD_OUT:.0%} of each label's rows were held out")
