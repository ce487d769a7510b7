"""Whether the right tag is blamed, on the trial's plants: one tag goes wrong, and later another."""

from dataclasses import replace
from statistics import fmean

import numpy as np

from benchmarks import field
from benchmarks.common import print_table
from monitor.core.scoring import score_run
from monitor.core.times import rfc3339
from monitor.training.fit import fit_model
from monitor.training.sensitivity import sensitivity

SIZE = 3  # times what training states could go unnoticed
TOLD_WITHIN = 200  # rows


def faults(model, rows, start):
    """By kind: what each adds to each tag, rows by tags."""
    stated, since = sensitivity(model.detector.pooled), np.arange(rows)[:, None] - start
    noise = np.random.default_rng(start).normal(size=(rows, 1))
    return {
        "Step": SIZE * stated.creep * (since >= 0),
        "Creep": SIZE * stated.creep * since.clip(0) / (rows - start),
        "Noise": SIZE * stated.step * noise * (since >= 0),
    }


def with_fault(run, added, column):
    values = run.values.copy()
    values[:, column] += added[:, column]
    return replace(run, values=values)


def trials(plant):
    """For each kind and tag: whether it led the list, a healthy tag was news, and it was told as a second."""
    history = [replace(run, labels=None) for run in field.runs_of(plant, "train")]
    model, host = fit_model(history), field.longest_normal(field.runs_of(plant, "test"))
    host = replace(host, channels=model.channels, values=host.select(model.channels))
    healthy, middle = score_run(model, host), len(host) // 2
    listed_anyway = {model.channels[column] for column in np.unique(healthy.top_channels) if column >= 0}
    known = np.concatenate([run.select(model.channels) for run in history])
    columns = [n for n, values in enumerate(known.T) if len(np.unique(values)) > field.ANALOGUE]
    first, second = faults(model, len(host), field.QUIET_ROWS), faults(model, len(host), middle)
    begin, end = (rfc3339(time) for time in host.times[[middle, middle + TOLD_WITHIN]])
    for kind in first:
        for before, column in zip(np.roll(columns, 1), columns, strict=True):
            name, alone = model.channels[column], score_run(model, with_fault(host, first[kind], column))
            leads = alone.top_channels[alone.alarm & ~healthy.alarm, 0] == column
            news = {event.channels[0].name for event in alone.events if event.type == "changed"}
            both = with_fault(with_fault(host, first["Step"], before), second[kind], column)
            told = any(
                event.timestamp >= begin
                and (event.timestamp <= end or kind == "Creep")
                and name in {blame.name for blame in event.channels}
                for event in score_run(model, both).events
            )
            yield kind, leads.sum() > len(leads) / 2, bool(news - listed_anyway - {name}), told


def main():
    found = [trial for plant in field.plants() for trial in trials(plant)]
    lines = []
    for kind in dict.fromkeys(trial[0] for trial in found):
        _, *measures = zip(*(trial for trial in found if trial[0] == kind), strict=True)
        lines.append((kind, *(f"{fmean(measure):.0%}" for measure in measures)))
    print_table(("Fault", "Listed first", "`changed` for a healthy tag", "Told as a second fault"), lines)


if __name__ == "__main__":
    main()
