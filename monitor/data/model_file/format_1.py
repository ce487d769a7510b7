"""Bring a model that 0.1.0 wrote up to today's format.

It keeps its own charts, limits and rules, so it raises and clears its alarms as it did. The slow charts need
the history, so only training again gives it those. Creep that its limits left unseen now gives a warning.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from monitor.core.charts import OFF, new_charts
from monitor.core.model import Model
from monitor.core.process.baselines import KINDS, LEVEL, SENSOR, SURPRISE, Baseline, Regime, Relations
from monitor.core.process.detector import ProcessDetector
from monitor.core.process.probes import MethodCharts, Probe
from monitor.core.rules import Rules
from monitor.core.stages import NONE
from monitor.data.model_file.format_1_vibration import vibration_model
from monitor.data.model_file.schema import build

Old = dict[str, Any]
# These parts have only been renamed, from the classes of that release.
SAME = {
    **{
        name: name.lower()
        for name in ("Linear", "Principal", "Kernel", "Encoder", "Chain", "Gaussian", "Centres")
    },
    **{name: name.lower() for name in ("Neighbours", "Logistic", "Tree", "Likeness", "Diagnoser")},
    "NaiveBayes": "naive_bayes",
    "SupportVectors": "support_vectors",
}
# The last two gave distances apart from those that do the naming.
DROPPED = ("type", "class_centres", "spreads")
SENSOR_FIELDS = ("low", "high", "leap", "healthy_low", "healthy_high", "doubted_after", "frozen_after")
SUDDEN = 8 * 2**0.5  # Its `spike` was this many times a tag's noise.


def from_format_1(old: Old, fetch: Callable[[Any], np.ndarray]) -> Model:
    namer, detector = _read(old["namer"], fetch), _read(old["detector"], fetch)
    is_process = detector["type"] == "ProcessDetector"
    rules = Rules(
        release=detector["release"],
        highest_usual=1,
        spike=OFF,
        strong=OFF,
        recovery=0,
        wavering=0,
        aftermath_rows=0,
        warning_rows=Rules().warning_rows * is_process,
    )
    if not is_process:
        return vibration_model(old, detector, namer, rules)
    fields = {"detector": _process(detector, namer.centres if namer else ()), "namer": namer, "rules": rules}
    return build(
        "model", {name: old[name] for name in ("channels", "period", "history", "notes", "resting")} | fields
    )


def _read(value: Any, fetch: Callable[[Any], np.ndarray]) -> Any:
    if isinstance(value, list):
        return [_read(each, fetch) for each in value]
    if not isinstance(value, dict):
        return value
    if "member" in value:
        return fetch(value)
    fields = {name: _read(each, fetch) for name, each in value.items()}
    if value["type"] == "Likeness":
        fields |= {"leniency": np.zeros(len(fields["means"])), "signatures": np.zeros(fields["means"].shape)}
    if value["type"] in SAME:
        return build(
            SAME[value["type"]], {name: each for name, each in fields.items() if name not in DROPPED}
        )
    return fields


def _process(old: Old, classes: tuple[str, ...]) -> ProcessDetector:
    windower, flat = old["windower"], _charts(old["charts"])
    tags, modes, running = windower["means"].shape[1], windower["modes"], windower["running"]
    # Its charts were each tag's level, each tag's surprise, the whole row's, and then the method's own.
    charts, doubt = new_charts((KINDS, tags + 1)), np.ones(tags)
    if old["general"]:
        charts[LEVEL, :tags], charts[SURPRISE], flat = (
            flat[:tags],
            flat[tags : 2 * tags + 1],
            flat[2 * tags + 1 :],
        )
    if wandering := old["wandering"]:
        doubt[wandering["channels"]] = wandering["widening"]
        charts[LEVEL]["warning"][wandering["channels"]] = 1 / wandering["widening"]

    told = modes and np.count_nonzero(modes["weights"]) == 1
    mode_channel = int(modes["weights"].argmax()) if told else NONE
    regimes = tuple(
        Regime(
            means=windower["means"][mode],
            scales=windower["scales"][mode],
            relations=_relations(baseline["precision"], tags),
            charts=charts,
            doubt=doubt,
            usual_score=float(old["usual_score"]),
            mode_value=float(modes["centres"][mode, mode_channel]) if told else 0.0,
        )
        for mode, baseline in enumerate(old["baselines"])
    )
    baseline = Baseline(_sensors(old), regimes, mode_channel, int(running["settling"]) if running else 0)
    own = old["own"] and MethodCharts(
        old["own"]["projection"], old["own"]["centre"], old["own"]["whitener"], flat
    )
    probes = [_probe(probe, tags, classes) for probe in old["probes"]]
    return build(
        "process",
        {"lags": windower["lags"], "pooled": baseline, "baselines": {}, "probes": probes, "method": own},
    )


def _charts(old: Old) -> np.ndarray:
    limits = old["limits"]
    return new_charts(
        len(limits),
        weight=old["weight"],
        limit=limits,
        usual=old["usual"] / limits,
        ceiling=old["ceilings"] / limits,
    )


def _relations(window: np.ndarray, tags: int) -> Relations:
    covariance = np.linalg.inv(window)[:tags, :tags]
    row = np.linalg.inv(covariance)
    return Relations(
        window,
        row,
        row,
        covariance / 2,
        np.zeros((tags, 0)),
        np.zeros((tags, 0, tags)),
        np.ones(tags),
        np.ones((0, tags)),
    )


def _sensors(old: Old) -> np.ndarray:
    stored, running = old["windower"]["sensors"], old["windower"]["running"]
    sensors = np.zeros(len(stored["low"]), SENSOR)
    for field in SENSOR_FIELDS:
        sensors[field] = stored[field]
    sensors["sudden"] = stored["spike"]
    sensors["noise"] = np.where(stored["spike"] > 0, stored["spike"] / SUDDEN, old["windower"]["scales"][0])
    sensors["finest"], sensors["hard_low"], sensors["hard_high"] = OFF, -OFF, OFF
    for probe in old[
        "probes"
    ]:  # Its other charts allow for four digits, so only the probes look for rounding.
        sensors["finest"][probe["fine_channels"]] = sensors["coarsest"][probe["fine_channels"]] = probe[
            "coarse_steps"
        ]
    if running:
        for field, value in (("witness", True), ("runs_low", running["low"]), ("runs_high", running["high"])):
            sensors[field][running["channel"]] = value
    return sensors


def _probe(old: Old, tags: int, classes: tuple[str, ...]) -> Probe:
    needed, coarse = np.isin(np.arange(tags), old["fine_cells"] % tags), np.full(tags, OFF)
    coarse[old["fine_channels"]] = old["coarse_steps"] / 2
    swing = old["swing"] and float(old["swing"])
    return Probe(
        old["fault"],
        classes.index(old["fault"]),
        old["direction"],
        swing,
        _charts(old["chart"]),
        needed,
        coarse,
    )
