"""Split the periods labelled in production, to compare a new model with the current one fairly."""

from dataclasses import replace

import numpy as np

from monitor.core.run import UNLABELLED, Run

HELD_OUT = 1 / 3


def labelled(run: Run) -> Run:
    return run[np.asarray(run.labels) != UNLABELLED]


def hold_out(run: Run, seen_until: int) -> tuple[Run, Run]:
    """Rows to learn from, and the whole run with labels only on the last third of each label's rows.

    Rows that the current model has learned from, those up to `seen_until`, are never held out.
    """
    assert run.labels is not None
    held = np.zeros(len(run), bool)
    for label in set(run.labels) - {UNLABELLED}:
        rows = np.flatnonzero((run.labels == label) & (run.times > seen_until))
        held[rows[len(rows) - int(HELD_OUT * len(rows)) :]] = True
    return labelled(run[~held]), replace(run, labels=np.where(held, run.labels, UNLABELLED))
