"""The detection cases, shared by the benchmark and by the tests that hold its figures."""

from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.common import RECORDINGS
from monitor.core.run import NORMAL, UNKNOWN
from monitor.core.scoring import score_run
from monitor.data.reading import Reading
from monitor.data.tables import read_runs
from monitor.reports.evaluation import evaluate
from monitor.training.fit import fit_model

SHORT, LONG = ("te/train",), ("te/train", "te-long/train")
DETECTABLE = [f"idv{number:02}" for number in range(1, 21) if number not in (3, 9, 15)]
SKAB_TRAINING_ROWS = 400


@cache
def runs_in(*folders):
    return read_runs([RECORDINGS / folder for folder in folders])


@cache
def model_of(history):
    return fit_model(runs_in(*history))


def left_out(history, test):
    """The share of alarmed rows called unknown, and FDR, as means over faults that training never saw."""
    unknown, detected = [], []
    for fault in DETECTABLE:
        model = fit_model([run for run in runs_in(*history) if fault not in run.labels])
        (run,) = (run for run in runs_in(test) if fault in run.labels)
        decisions, faulty = score_run(model, run), run.labels == fault
        unknown.append(np.mean(decisions.diagnosis[faulty & decisions.alarm] == model.names.index(UNKNOWN)))
        detected.append(decisions.alarm[faulty].mean())
    return fmean(unknown), fmean(detected)


def few_examples(rows):
    """Learn every other fault from its first rows, and then the rest. Shares of te/test's alarmed rows:
    of a known fault named rightly, and wrongly, and of another fault given a known one's name.
    """
    healthy, *faulty = runs_in(*SHORT)
    right, wrong, lent = [], [], []
    for half in (faulty[::2], faulty[1::2]):
        model = fit_model([healthy, *(run[:rows] for run in half)])
        for run in runs_in("te/test"):
            decisions, fault = score_run(model, run), run.labels[-1]
            names = np.array(model.names)[decisions.diagnosis[decisions.alarm & (run.labels != NORMAL)]]
            if fault in model.names:
                right.extend(names == fault)
            (wrong if fault in model.names else lent).extend(~np.isin(names, (fault, UNKNOWN)))
    return fmean(right), fmean(wrong), fmean(lent)


def short_history(rows, blank=0.0, trials=10):
    """Learn from stretches of te-long/train's healthy run, with a share of their values blank.

    On te-long/test: the shares of healthy rows alarmed and warned, and the detectable faults' mean FDR.
    """
    (healthy,) = (run for run in runs_in("te-long/train") if set(run.labels) == {NORMAL})
    tests, random, figures = runs_in("te-long/test"), np.random.default_rng(0), []
    for start in np.linspace(0, len(healthy) - rows, trials).astype(int):
        history = healthy[start : start + rows]
        values = np.where(random.random(history.values.shape) < blank, np.nan, history.values)
        found = evaluate(fit_model([replace(history, values=values)]), tests)
        warned = [
            each.warning[run.labels == NORMAL] for run, each in zip(tests, found.decisions, strict=True)
        ]
        figures.append(
            (found.rates.far, np.concatenate(warned).mean(), fmean(map(found.rates.fdr, DETECTABLE)))
        )
    return np.mean(figures, axis=0)


def recovery(history):
    """For each run, the rows from its fault's end to the alarm's."""
    ends = [(run, np.flatnonzero(run.labels != NORMAL)[-1] + 1) for run in runs_in("te-long/recovery")]
    return [int(score_run(model_of(history), run).alarm[end:].argmin()) for run, end in ends]


def dead_channels(history, test, trials):
    """FAR and the detectable faults' mean FDR, for random choices of three channels that die at row 80."""
    random, figures = np.random.default_rng(0), []
    for _ in range(trials):
        dead = np.isin(np.arange(52), random.choice(52, 3, replace=False))
        after = np.arange(960)[:, None] >= 80
        runs = [replace(run, values=np.where(after & dead, np.nan, run.values)) for run in runs_in(test)]
        rates = evaluate(model_of(history), runs).rates
        figures.append((rates.far, fmean(map(rates.fdr, DETECTABLE))))
    return np.array(figures)


def rounded(history, test, digits=4):
    def round_off(values):
        step = 10 ** (np.floor(np.log10(np.abs(values) + 1e-30)) + 1 - digits)
        return (values / step).round() * step

    return evaluate(model_of(history), [replace(r, values=round_off(r.values)) for r in runs_in(test)]).rates


def faultwatch_alarms(history):
    model = fit_model(history)
    return lambda run: score_run(model, run).alarm


def skab(monitor=faultwatch_alarms):
    """F1 and FAR by SKAB's protocol: train on each file's first rows, unlabelled, and pool the others."""
    alarms, faults = [], []
    for run in runs_in("skab"):
        history, rest = replace(run[:SKAB_TRAINING_ROWS], labels=None), run[SKAB_TRAINING_ROWS:]
        alarms.append(monitor([history])(rest))
        faults.append(rest.labels != NORMAL)
    alarm, faulty = np.concatenate(alarms), np.concatenate(faults)
    return 2 * np.sum(alarm & faulty) / (alarm.sum() + faulty.sum()), alarm[~faulty].mean()


def real_plant():
    """The share of alarmed rows before, during and after the marked event, and the channels blamed."""
    path = next(Path(find_spec("bibmon").origin).parent.rglob("real_process_data.csv"))
    model = fit_model(read_runs([path], Reading(until="2018-01-01")))
    (run,) = read_runs([path], Reading(start="2018-01-01"))
    decisions = score_run(model, run)
    event = np.array(["2018-01-02T06:00", "2018-01-02T09:01"], "datetime64[ns]").astype(np.int64)
    figures = []
    for rows in np.split(np.arange(len(run)), np.searchsorted(run.times, event)):
        blamed = decisions.top_channels[rows][decisions.alarm[rows]]
        counts = np.bincount(blamed[blamed >= 0], minlength=len(model.channels))
        figures.append(
            (decisions.alarm[rows].mean(), [model.channels[c] for c in np.argsort(-counts)[:3] if counts[c]])
        )
    return figures
