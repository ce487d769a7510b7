"""The methods side by side, on Tennessee Eastman and on the CWRU bearings. Name tables to run only those."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks import bearings
from benchmarks.common import RECORDINGS, print_table
from monitor.data.tables import read_runs
from monitor.reports.comparison import run_trial
from monitor.training.method import CLASSIFIERS, PROJECTIONS, Method
from monitor.training.settings import Settings
from monitor.training.splits import split_runs

TE = RECORDINGS / "te"
COLUMNS = {
    "FDR at equal FAR": "{fdr_at_equal_far:.1%}",
    "Mean FDR": "{mean_fdr:.1%}",
    "FAR": "{far:.1%}",
    "CDR": "{cdr:.1%}",
    "Median delay (rows)": "{median_delay}",
    "Dimension": "{dimension}",
    "µs a sample": "{microseconds_a_sample:.0f}",
    "Training (s)": "{training_seconds:.1f}",
}


def compare(*arguments, by="method", textbook=False):
    command = [Path(sys.executable).with_name("faultwatch"), "compare", *arguments, "--json"]
    start, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    trials = json.loads(
        subprocess.check_output(command + ["--textbook"] * textbook, stderr=subprocess.DEVNULL)
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    shown = [trial for trial in trials if trial["textbook"] == textbook]
    print_table(
        [by.title(), *COLUMNS], ([t[by], *(form.format(**t) for form in COLUMNS.values())] for t in shown)
    )
    cpu = sum(after[:2]) - sum(before[:2])
    print(f"\n{time.monotonic() - start:.0f} s ({cpu:.0f} s of CPU) and {after.ru_maxrss / 1e6:.2f} GB")


def projections():
    compare(TE / "train", "--test", TE / "test")


def textbook():
    compare(TE / "train", "--test", TE / "test", textbook=True)


def classifiers():
    compare(TE / "train", "--test", TE / "test", "--method", "ndge", "--classifier", "all", by="classifier")


def pairs():
    """FDR / FAR / CDR, trained and tested on normal data and faults 1, 2, 4, 6 and 7."""
    sides = (read_runs(sorted((TE / side).glob("d0[012467]*"))) for side in ("train", "test"))
    split = split_runs(*sides)

    def figures(method):
        rates = run_trial(split, Settings(method=method)).evaluation.rates
        return " / ".join(f"{100 * rate:.1f}" for rate in (rates.mean_fdr, rates.far, rates.cdr()))

    print_table(["", *CLASSIFIERS], ([p, *(figures(Method(p, c)) for c in CLASSIFIERS)] for p in PROJECTIONS))


def cwru():
    """Ten states, of location and size: trained at load 0, and tested at loads 1 to 3."""
    table = pd.read_csv(RECORDINGS / "cwru" / "manifest.csv")
    table["file"] = [RECORDINGS.resolve() / "cwru" / name for name in table["file"]]
    table["label"] += [f"_{size}" if size else "" for size in table["size_mil"]]
    with tempfile.TemporaryDirectory() as folder:
        train, test = Path(folder, "train.csv"), Path(folder, "test.csv")
        table[table["load_hp"] == 0].to_csv(train, index=False)
        table[table["load_hp"] > 0].to_csv(test, index=False)
        compare(train, "--test", test, "--vibration")


def states():
    """Without the bearing's geometry, so that the method alone names the fault."""
    tasks = {
        "Four states": bearings.four_states,
        "Ten states, another load": bearings.ten_states,
        "Unseen size": bearings.unseen_size,
    }
    rows = ([p, *(f"{task(Method(p), bearing=None):.1%}" for task in tasks.values())] for p in PROJECTIONS)
    print_table(["Method", *tasks], rows)


if __name__ == "__main__":
    for table in (projections, textbook, classifiers, pairs, cwru, states):
        if table.__name__ in (sys.argv[1:] or [table.__name__]):
            print(f"\n{table.__name__}\n")
            table()
