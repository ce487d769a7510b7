"""Detection and diagnosis with default settings, beside BibMon and textbook PCA."""

import warnings
from statistics import fmean

import numpy as np
import pandas as pd

from benchmarks import cases
from benchmarks.cases import LONG, SHORT, runs_in
from benchmarks.common import print_table
from monitor.core.run import NORMAL
from monitor.reports.evaluation import evaluate

NAMES = {SHORT: "te/train", LONG: "te/train and te-long/train"}
SPLITS = [(SHORT, "te/test"), (SHORT, "te-long/test"), (LONG, "te-long/test")]


def normal_rows(history):
    return np.vstack(
        [run.values if run.labels is None else run.values[run.labels == NORMAL] for run in history]
    )


def textbook_pca(history):
    """T² or SPE on 90% of the variance, each over its in-sample 99% limit."""
    rows = normal_rows(history)
    mean, scale = rows.mean(axis=0), rows.std(axis=0)
    _, sizes, axes = np.linalg.svd((rows - mean) / scale, full_matrices=False)
    kept = np.searchsorted(np.cumsum(sizes**2) / np.sum(sizes**2), 0.9) + 1

    def statistics(values):
        scores = (values - mean) / scale @ axes.T
        return np.column_stack(
            (((scores / sizes)[:, :kept] ** 2).sum(axis=1), (scores[:, kept:] ** 2).sum(axis=1))
        )

    limits = np.quantile(statistics(rows), 0.99, axis=0)
    return lambda run: (statistics(run.values) > limits).any(axis=1)


def bibmon_pca(history):
    """With its limit reset on validation rows."""
    import bibmon

    def frame(values):
        return pd.DataFrame(values, pd.date_range("2020", periods=len(values), freq="min")).add_prefix("x")

    model = bibmon.PCA()
    model.fit(frame(normal_rows(history)), redefine_limit=True)

    def alarms(run):
        model.predict(frame(run.values))
        return np.asarray(model.alarms["alarmOutlier"], bool)

    return alarms


PEERS = {"BibMon PCA": bibmon_pca, "textbook PCA": textbook_pca}


def peer_figures(alarms, runs):
    """Mean FDR, FAR and mean delay. Each run holds one spell of one fault at most."""
    judged = [(alarms(run), run.labels != NORMAL) for run in runs]
    spells = [alarm[faulty] for alarm, faulty in judged if faulty.any()]
    far = np.concatenate([alarm[~faulty] for alarm, faulty in judged]).mean()
    return (
        fmean(spell.mean() for spell in spells),
        far,
        fmean(spell.argmax() for spell in spells if spell.any()),
    )


def comparisons():
    for history, test in SPLITS:
        evaluation = evaluate(cases.model_of(history), runs_in(test))
        rates, split = evaluation.rates, (NAMES[history], test)
        delays = f"{evaluation.delay():.0f}", f"{evaluation.delay(*cases.DETECTABLE):.0f}"
        yield *split, "faultwatch", f"{rates.mean_fdr:.1%}", f"{rates.far:.2%}", f"{rates.cdr():.1%}", *delays
        detectable = [run for run in runs_in(test) if run.labels[-1] in cases.DETECTABLE]
        for name, peer in PEERS.items():
            alarms = peer(runs_in(*history))
            (fdr, far, delay), (*_, quick) = (
                peer_figures(alarms, runs_in(test)),
                peer_figures(alarms, detectable),
            )
            yield "", "", name, f"{fdr:.1%}", f"{far:.2%}", "", f"{delay:.0f}", f"{quick:.0f}"


def robustness():
    splits = SPLITS[0], SPLITS[2]
    unseen = [cases.left_out(*split) for split in splits]
    yield "A fault left out of training: alarmed rows called `unknown`", *(f"{u:.0%}" for u, _ in unseen)
    yield "Its FDR", *(f"{fdr:.1%}" for _, fdr in unseen)
    yield (
        "Rows from a fault's end to the alarm's",
        *(" and ".join(map(str, cases.recovery(h))) for h, _ in splits),
    )
    dead = [cases.dead_channels(*split, trials=20).T for split in splits]
    yield (
        "Three dead channels: FAR, mean (worst) of 20",
        *(f"{d[0].mean():.2%} ({d[0].max():.2%})" for d in dead),
    )
    yield "Their FDR, mean (worst)", *(f"{d[1].mean():.1%} ({d[1].min():.1%})" for d in dead)
    rounded = [cases.rounded(*split) for split in splits]
    yield "Test files rounded to 4 digits: FAR", *(f"{rates.far:.2%}" for rates in rounded)
    yield "Their mean FDR", *(f"{rates.mean_fdr:.1%}" for rates in rounded)


def poor_histories():
    for rows, blank in ((60, 0), (120, 0), (250, 0), (500, 0), (3000, 0), (3000, 0.2)):
        yield rows, f"{blank:.0%}", *(f"{share:.1%}" for share in cases.short_history(rows, blank))


def main():
    warnings.simplefilter("ignore")
    print_table(
        ("Trained on", "Tested on", "Monitor", "Mean FDR", "FAR", "CDR", "Delay", "Delay, detectable"),
        comparisons(),
    )
    print()
    print_table(("Case", "te/train, on te/test", "Both histories, on te-long/test"), robustness())
    print()
    print_table(("Healthy rows", "Blank", "FAR", "Warned", "FDR, detectable"), poor_histories())
    print()
    print_table(
        ("Labelled rows of each fault", "Named rightly", "Named wrongly", "An unseen fault given a name"),
        ((rows, *(f"{share:.0%}" for share in cases.few_examples(rows))) for rows in (25, 60, 150, 480)),
    )
    print()
    figures = {
        name: cases.skab(monitor)
        for name, monitor in ({"faultwatch": cases.faultwatch_alarms} | PEERS).items()
    }
    print_table(
        ("SKAB", "F1", "FAR"), ((name, f"{f1:.2f}", f"{far:.1%}") for name, (f1, far) in figures.items())
    )
    print()
    periods = zip(
        ("Before the event", "2018-01-02, 06:00 to 09:00", "After it"), cases.real_plant(), strict=True
    )
    rows = ((period, f"{share:.0%}", ", ".join(blamed)) for period, (share, blamed) in periods)
    print_table(("Real plant", "Rows alarmed", "Blamed most"), rows)


if __name__ == "__main__":
    main()
