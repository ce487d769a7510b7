"""Hold out data by run or by time. Neighbouring rows are alike, so shuffling would flatter any method."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Literal, TypeVar

import numpy as np

from monitor.core.errors import InputError
from monitor.core.model import Model
from monitor.core.run import NORMAL, UNLABELLED, Run
from monitor.core.vibration.recording import Recording
from monitor.training.fit import fit_model
from monitor.training.sampling import latest
from monitor.training.settings import Settings
from monitor.training.vibration import Vibration, choose_waveform, fit_vibration

Rule = Literal["auto", "run", "time"]
File = TypeVar("File", Run, Recording)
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
        return f"Tested on {sum(map(len, self.test)):,} rows: {self.rule}."


def split_runs(runs: list[Run], test: list[Run], rule: Rule = "auto") -> Split:
    """As in training, a run without labels is normal."""
    runs = [
        replace(run, labels=np.full(len(run), NORMAL, object)) if run.labels is None else run for run in runs
    ]
    train, test, words = (runs, test, GIVEN) if test else by_run(runs, rule) or (*by_time(runs), BY_TIME)
    return Split(partial(fit_model, train), test, words)


def split_recordings(
    files: list[Recording], test: list[Recording], vibration: Vibration, rule: Rule = "auto"
) -> Split:
    train, test, words = (
        (files, test, GIVEN) if test else by_run(files, rule) or (*cut_recordings(files), BY_TIME)
    )
    waveform = choose_waveform(train, vibration)
    return Split(partial(fit_vibration, train, vibration), [each.windows(waveform) for each in test], words)


def labels_in(file: Run | Recording) -> frozenset[str]:
    labels: Any = [file.label] if isinstance(file, Recording) else [] if file.labels is None else file.labels
    return frozenset(labels) - {UNLABELLED}


def by_run(files: list[File], rule: Rule) -> tuple[list[File], list[File], str] | None:
    """Holds out the last files of each kind. None if the rule, or a rare label, calls for time."""
    kinds = list(map(labels_in, files))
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
    return [f for n, f in enumerate(files) if n not in held], [files[n] for n in sorted(held)], BY_RUN


def by_time(runs: list[Run]) -> tuple[list[Run], list[Run]]:
    runs = sorted((run for run in runs if len(run)), key=lambda run: run.times[0])
    labels = np.concatenate([run.labels for run in runs if run.labels is not None])
    held = latest(np.unique(labels.astype(str), return_inverse=True)[1], HELD_OUT)
    sides: tuple[list[Run], list[Run]] = [], []
    for run, marks in zip(runs, np.split(held, np.cumsum([len(run) for run in runs])[:-1]), strict=True):
        for start, end in pairwise([0, *np.flatnonzero(np.diff(marks)) + 1, len(run)]):
            sides[int(marks[start])].append(run[start:end])
    return sides


def cut_recordings(files: list[Recording]) -> tuple[list[Recording], list[Recording]]:
    """Each is cut in two: between bursts if it has several."""
    earlier, later = [], []
    for file in files:
        axis = 0 if len(file.bursts) > 1 else 1
        first, last = np.split(file.bursts, [round((1 - HELD_OUT) * file.bursts.shape[axis])], axis)
        earlier.append(replace(file, bursts=first))
        later.append(replace(file, bursts=last))
    return earlier, later
