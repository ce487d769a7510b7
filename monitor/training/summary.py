"""What training learned and what it set aside, in a few sentences."""

from collections import defaultdict
from datetime import timedelta

import numpy as np

from monitor.core.process import ProcessDetector
from monitor.core.times import MONTH
from monitor.training.detection import DetectorFit
from monitor.training.history import History
from monitor.training.limits import alarmed

ENOUGH_ALARMS = (
    20  # A backtest vouches for a rate once the history would hold this many falsely alarmed rows.
)
WANDERING = 10


def summarise(
    history: History, fit: DetectorFit, detector: ProcessDetector, score: np.ndarray, outliers: int
) -> list[str]:
    rows, step = len(fit.normal), timedelta(seconds=history.period / 1e9)
    lines = [
        f"Learned from {rows:,} normal rows of {len(history.channels)} channels, {step} apart, "
        f"in windows of {detector.windower.lags + 1} rows."
    ]
    if len(detector.baselines) > 1:
        lines.append(f"It has {len(detector.baselines)} operating modes, each with its own baseline.")
    lines += _faults(fit, detector)
    lines += _set_aside(history, outliers)
    if wandering := [
        name for name, far in zip(history.channels, fit.allowance.wander, strict=True) if far > WANDERING
    ]:
        lines.append(
            f"These wander in the history, so a slow change in one alone raises no alarm: {_some(wandering)}."
        )

    alarm = alarmed(score)
    monthly = np.count_nonzero(np.diff(alarm, prepend=False) & alarm) * MONTH / history.period / rows
    lines.append(
        f"False alarms: at most {100 * fit.far:.3g}% of normal rows asked for. "
        f"The backtest expects {alarm.mean():.2%}, or {monthly:.1f} alarms a month."
    )
    if rows < (needed := max(ENOUGH_ALARMS / fit.far, 20 * len(history.channels))):
        lines.append(
            f"The history is too short to confirm that rate, so the limits are wider than they could be. "
            f"About {needed:,.0f} normal rows would do."
        )
    return lines


def _faults(fit: DetectorFit, detector: ProcessDetector) -> list[str]:
    names = list(np.unique(fit.faulty.labels))
    if not names:
        return ["It has no labelled faults, so it detects faults and calls them unknown."]
    lines = [f"It names {len(names)} fault{'s' * (len(names) > 1)}: {_some(names)}."]
    probed = [probe.fault for probe in detector.probes]
    if probed:
        lines.append(f"Weak faults that have a chart of their own: {_some(probed)}.")
    if faint := [
        name for name in names if name not in probed and fit.caught[fit.faulty.labels == name].mean() < 0.2
    ]:
        lines.append(f"Too faint to detect from this history: {_some(faint)}.")
    return lines


def _set_aside(history: History, outliers: int) -> list[str]:
    by_reason = defaultdict(list)
    for name, reason in history.set_aside.items():
        kind, _, original = reason.partition(" of ") if reason.startswith("a copy") else (reason, "", "")
        by_reason[kind].append(f"{name} (of {original})" if original else name)
    lines = [f"Set aside, {reason}: {_some(names, 40)}." for reason, names in by_reason.items()]
    return lines + [f"Set aside {outliers:,} outlying values."] * bool(outliers)


def _some(names: list[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)
