"""A small synthetic plant, for tests that need no recordings."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from monitor.core.run import Run
from monitor.core.times import SECOND
from monitor.training.fit import fit_model

CHANNELS = ("flow", "pressure", "temperature", "level", "speed", "current", "valve", "torque")
START = 1_767_225_600 * SECOND  # 2026-01-01
PERIOD = 60 * SECOND
MIXING = np.random.default_rng(0).normal(size=(3, len(CHANNELS)))
# Each fault shifts these channels, in deviations of their own noise. No model here is trained on `surge`.
FAULTS = {"leak": {"flow": -12, "level": -6}, "overheat": {"temperature": 14}, "surge": {"torque": 14}}


def plant_run(rows=600, seed=0, fault=None, start=None, end=None, name=None, memory=0.8):
    """Correlated channels around 50, with `fault` from row `start` (a third of the way) to `end`."""
    random = np.random.default_rng(seed)
    drivers = lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=(rows + 500, 3)), axis=0)[
        500:
    ]
    values = 50 + drivers @ MIXING + 0.3 * random.normal(size=(rows, len(CHANNELS)))
    labels = np.full(rows, "normal", object)
    if fault:
        spell = slice(rows // 3 if start is None else start, end)
        labels[spell] = fault
        for channel, shift in FAULTS[fault].items():
            values[spell, CHANNELS.index(channel)] += 0.3 * shift
    return Run(
        name or f"{fault or 'normal'}-{seed}", START + PERIOD * np.arange(rows), CHANNELS, values, labels
    )


def batch_run(rows, seed):
    """A reactor that fills, heats, holds, drains and waits, so its tags jump about when it is healthy."""
    random = np.random.default_rng(seed)
    lengths = random.integers((18, 28, 55, 18, 10), (23, 33, 65, 23, 30), (rows // 100, 5))
    step = np.tile(np.arange(5), len(lengths)).repeat(lengths.ravel())[: rows + 200]

    def settling(targets, speed):
        return lfilter([speed], [1, speed - 1], np.array(targets, float)[step])

    heat = settling([25, 80, 80, 40, 25], 0.12)
    tags = {
        "temperature": (heat, 0.3),
        "level": (settling([80, 80, 80, 0, 0], 0.2), 0.3),
        "stirrer": (settling([0, 20, 22, 10, 0], 1), 0.2),
        "steam": (settling([0, 80, 20, 0, 0], 1), 0.5),
        "pressure": (1 + heat / 40, 0.02),
        "seal": (30 + heat / 10, 0.2),
    }
    values = np.column_stack([random.normal(*each)[200:] for each in tags.values()]).round(2)
    return replace(plant_run(rows, seed), channels=tuple(tags), values=values)


def training_runs():
    return [plant_run(1500, 1), plant_run(400, 2, "leak"), plant_run(400, 3, "overheat")]


@cache
def plant_model():
    """Knows `leak` and `overheat`."""
    return fit_model(training_runs())


def write_csv(run, path):
    table = pd.DataFrame(run.values, columns=run.channels)
    table.insert(0, "timestamp", pd.to_datetime(run.times).strftime("%Y-%m-%dT%H:%M:%SZ"))
    if run.labels is not None:
        table["label"] = run.labels
    table.to_csv(path, index=False)
    return path


@cache
def healthy_model():
    """Knows no fault, and has history enough to vouch for creep."""
    return fit_model([plant_run(6000, 1)])


def with_tag(run, name, values):
    column = np.broadcast_to(values, len(run))
    return replace(run, channels=(*run.channels, name), values=np.column_stack((run.values, column)))


def blamed_first(model, decisions):
    """For each row, the name of the channel listed first, or ''."""
    return np.array([*model.channels, ""])[decisions.top_channels[:, 0]]
