"""What `train` says of a vibration model."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from monitor.core.model import Model
from monitor.core.rates import Rates
from monitor.core.run import NORMAL, Run
from monitor.core.scoring import score_run
from monitor.core.vibration.baseline import ANY_SPEED, LIMIT
from monitor.core.vibration.detector import BandDetector
from monitor.core.vibration.geometry import DEFECTS
from monitor.core.vibration.spectra import BANDS
from monitor.core.vibration.waveform import LOAD, SCORES, VELOCITY
from monitor.core.vibration.zones import zone_of
from monitor.training.method import Method
from monitor.training.settings import Settings
from monitor.training.vibration.baselines import is_sound
from monitor.training.vibration.naming import labels_of

WELL_DETECTED = 0.9
MOST_LISTED = 10


def describe(model: Model, runs: Sequence[Run], learned: int, settings: Settings) -> list[str]:
    detector = model.detector
    assert isinstance(detector, BandDetector)
    waveform, (state,) = detector.waveform, detector.pooled.states
    limits = waveform.by_axis(state.points[:, LIMIT])[:, :, :BANDS]
    lines = [
        f"Learned from {learned:,} healthy windows of {waveform.window:,} samples "
        f"at {waveform.sample_rate:g} Hz.",
        f"It alarms when its worst bands rise by {limits.min():.1f} to {limits.max():.1f} dB.",
    ]
    if left_out := sum(int((labels_of(run) == NORMAL).sum()) for run in runs) - learned:
        lines.append(f"Left out {left_out:,} windows that were dead, clipped, stopped or of no known speed.")
    if len(detector.baselines) > 1:
        lines.append(
            f"It has a baseline for each of {len(detector.baselines):,} sensors, and a pooled one for others."
        )
    if state.speeds[0] == ANY_SPEED:
        lines.append("To follow the speed and to name faults it needs --rpm, or an rpm with each signal.")
    else:
        margin = 1 + model.rules.speed_margin
        span = f"{state.speeds[0] / margin:,.0f} to {state.speeds[-1] * margin:,.0f} rpm"
        lines.append(f"It knows the speeds from {span}. At others it is blind to all but gross faults.")
        if not waveform.speeds:
            lines.append(
                "Other tones in its signals pass for the shaft, so it needs an rpm with each signal."
            )
    if np.ptp(state.loads):
        lines.append(f"It follows the load from {state.loads.min():g} to {state.loads.max():g}.")
    elif any(np.isfinite(run.values[:, LOAD]).any() for run in runs):
        lines.append("To follow the load, every healthy recording needs one, and they must differ.")
    if waveform.orders:
        orders = ", ".join(
            f"{name} {order:.3f}" for name, order in zip(DEFECTS, waveform.orders, strict=True)
        )
        lines.append(f"It locates defects at these orders of the speed: {orders}.")
    else:
        lines.append("To locate a defect from the bearing's geometry, give --bearing.")
    lines += describe_damage(model, runs) + describe_faults(model, runs)
    if replace(settings, method=Method(), costs={}, textbook=False) != Settings():
        lines.append("Of the settings, only method, costs and textbook apply. --rise sets the limits.")
    return lines


def describe_damage(model: Model, runs: Sequence[Run]) -> list[str]:
    """The recordings that were given as healthy, and that show otherwise without any baseline."""
    detector, lines = model.detector, []
    assert isinstance(detector, BandDetector)
    for run in runs:
        healthy = run.values[(labels_of(run) == NORMAL) & is_sound(detector.waveform, run.values)]
        if not len(healthy):
            continue
        usual, signs = np.median(detector.waveform.by_axis(healthy), axis=0).max(axis=0), []
        if usual[SCORES].max() > model.rules.damaged_score:
            signs.append(f"the frequency of its {DEFECTS[usual[SCORES].argmax()]} stands out")
        velocity = 10 ** (usual[VELOCITY] / 20)
        if detector.zones and (zone := zone_of(velocity, detector.zones)) in "CD":
            signs.append(f"its velocity of {velocity:.1f} mm/s is in zone {zone}")
        if signs:
            lines.append(f"Warning: {run.name} looks damaged already: {', and '.join(signs)}.")
    more = len(lines) - MOST_LISTED
    return lines[:MOST_LISTED] + [f"So do {more:,} more recordings."] * (more > 0)


def describe_faults(model: Model, runs: Sequence[Run]) -> list[str]:
    if not model.diagnoser:
        return []
    rates = Rates()
    for run in runs:
        if run.labels is not None and (run.labels != NORMAL).any():
            rates.count(run.labels, score_run(model, run).diagnosis, model.names)
    return [f"It names these faults: {', '.join(model.diagnoser.faults)}."] + [
        f"Only {detected:.0%} of the windows of {fault} alarm. A lower --rise would catch more."
        for fault in rates.faults
        if (detected := rates.fdr(fault) or 0) < WELL_DETECTED
    ]
