"""Bring a vibration model that 0.1.0 wrote up to today's format.

It keeps its one spectrum for every speed, and its limits, so it alarms as it did. Following the speed and
judging the shaft's orders need the history, so only training again gives it those.
"""

from typing import Any

import numpy as np
from msgspec.structs import replace

from monitor.core.model import Model
from monitor.core.rules import Rules
from monitor.core.vibration.baseline import (
    ANY_SPEED,
    HEALTHY,
    LIMIT,
    LOWEST,
    UNMEASURED,
    BandBaseline,
    NormalState,
)
from monitor.core.vibration.locator import PLACES
from monitor.core.vibration.shaft import ORDERS
from monitor.core.vibration.tolerances import Tolerances
from monitor.core.vibration.waveform import VELOCITY, Waveform
from monitor.data.model_file.schema import build

Old = dict[str, Any]
# It trusts the speed, and any peak near a defect's frequency.
AS_STATED = Tolerances(speed_error=0, lead=-1000)
WAVEFORM_FIELDS = ("sample_rate", "window", "axes", "rpm", "orders", "unit", "classic", "eemd")


def vibration_model(old: Old, detector: Old, locator: Old, rules: Rules) -> Model:
    """Its rows gain channels. Its namer goes on seeing the ones that it had."""
    stated = {name: detector["waveform"][name] for name in WAVEFORM_FIELDS}
    waveform = build(
        "waveform", stated | {"rhythm": False, "speeds": (), "shaft_shows": False, "tolerances": AS_STATED}
    )
    inputs = np.array([waveform.channels.index(name) for name in old["channels"]])
    bands = {
        "waveform": waveform,
        "pooled": _baseline(detector, waveform, inputs),
        "baselines": {},
        "weight": detector["weight"],
        "zones": None,
        "inputs": inputs,
        "gain": detector["gain"],
        "offset": (detector["healthy"] - detector["centre"]) * detector["gain"],
    }
    namer = {
        **{name: locator[name] for name in ("centres", "columns", "diagnoser")},
        "faults": tuple(dict.fromkeys((*locator["faults"], *PLACES))),
        "order_columns": np.zeros((0, len(ORDERS)), int),
        "signatures": np.zeros((0, len(inputs))),
        "rhythms": None,
    }
    fields = {
        **{name: old[name] for name in ("period", "notes", "resting")},
        "channels": waveform.channels,
        "history": dict.fromkeys(waveform.channels, (0.0, 0.0, 0.0)) | old["history"],
        "detector": build("bands", bands),
        "namer": build("locator", namer),
        "rules": replace(rules, rotor_weight=0, axes_exponent=0),
    }
    return build("model", fields)


def _baseline(old: Old, waveform: Waveform, inputs: np.ndarray) -> BandBaseline:
    point, levels = np.zeros((3, len(waveform.channels))), waveform.columns(slice(VELOCITY + 1))
    point[LIMIT] = UNMEASURED
    point[HEALTHY, inputs], point[LIMIT, inputs] = old["healthy"], 1
    point[LIMIT, levels], point[LOWEST, levels] = old["limits"], old["lowest"]
    return BandBaseline((NormalState(np.array([ANY_SPEED]), np.zeros(1), point[None]),))
