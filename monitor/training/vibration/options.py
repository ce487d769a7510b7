"""What a user can choose about a vibration model, and how its windows follow from the recordings."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median_low
from typing import Any

import msgspec
import numpy as np
from msgspec import structs

from monitor.core.errors import InputError
from monitor.core.rules import Rules
from monitor.core.run import NORMAL, UNLABELLED
from monitor.core.vibration.geometry import parse_bearing
from monitor.core.vibration.recording import Recording
from monitor.core.vibration.spectra import SHORTEST_WINDOW
from monitor.core.vibration.tolerances import Tolerances
from monitor.core.vibration.waveform import RPM, Waveform

WINDOW_SECONDS, WINDOW_TURNS, LONGEST_WINDOW = 0.25, 7, 2**20  # A window lasts both of the first two.
RESOLVING_TURNS = 14  # that tell a race's frequency from a shaft harmonic that lies within its slip
SLOW = 0.1  # the quantile of the speeds that the window must suit. The very slowest may be a run-down.
USUAL_RPM = (300.0, 7200.0)  # where a speed that nothing states is sought
SEARCH_SECONDS, SEARCH_BURSTS = 1.0, 20  # the length of a window for that, and how many bursts will do
MOST_SEARCHED = 50  # recordings
AGREEMENT = 0.8  # the share of a recording's windows, and then of the recordings, that must show a speed


class Vibration(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    bearing: str | None = None
    rpm: float | None = None  # for recordings that state none
    window: int | None = None  # samples
    rise: float = 6.0  # dB above the healthy range: twice the amplitude
    unit: float = 1.0  # in g
    eemd: bool = False
    sample_rate: float | None = None
    machine: str | None = None  # its group and support, for the velocity zones


def choose_waveform(recordings: Sequence[Recording], vibration: Vibration) -> Waveform:
    """By default at the lowest sample rate, so that no class differs from another by its bandwidth alone."""
    lowest = min(recording.sample_rate for recording in recordings)
    rate, axes = float(vibration.sample_rate or lowest), recordings[0].bursts.shape[2]
    if rate > lowest:
        raise InputError(f"--sample-rate may be {lowest:g} at most, which is the slowest recording's")
    burst = median_low(int(each.bursts.shape[1] * rate / each.sample_rate) for each in recordings)

    def window(samples: float) -> int:
        return min(max(int(samples), SHORTEST_WINDOW), LONGEST_WINDOW)

    stated = [vibration.rpm if each.rpm is None else each.rpm for each in recordings]
    searching = Waveform(rate, window(min(SEARCH_SECONDS * rate, burst)), axes, speeds=(USUAL_RPM,))
    healthy = _some_healthy(recordings, stated)
    shown = _shown_speeds(healthy, searching)
    speeds = list(filter(None, stated)) or shown
    orders = parse_bearing(vibration.bearing) if vibration.bearing else None
    near_shaft = any(abs(round(race) / race - 1) < Tolerances().slip for race in (orders or ())[:2])
    turns = RESOLVING_TURNS if near_shaft else WINDOW_TURNS
    seconds = max(WINDOW_SECONDS, turns * 60 / np.quantile(speeds, SLOW, method="lower") if speeds else 0)
    margin = 1 + Rules().speed_margin
    steady = speeds and max(speeds) <= margin * min(speeds)  # Otherwise no one speed stands for the machine.
    rpm = vibration.rpm or (median_low(speeds) if steady else None)
    labelled = any(recording.label not in (None, NORMAL, UNLABELLED) for recording in recordings)
    waveform = Waveform(
        sample_rate=rate,
        window=window(vibration.window or min(2 ** np.ceil(np.log2(seconds * rate)), burst)),
        axes=axes,
        rpm=None if rpm is None else float(rpm),
        orders=orders,
        unit=vibration.unit,
        classic=labelled,
        eemd=vibration.eemd,
        rhythm=labelled,
        speeds=_search_ranges([rpm] if rpm else speeds, bool(shown)),
    )
    if rpm:
        return structs.replace(waveform, shaft_shows=bool(shown) or _is_traced(healthy, waveform))
    return structs.replace(waveform, speeds=()) if speeds and _is_misled(healthy, waveform) else waveform


def _search_ranges(speeds: Sequence[float], is_clear: bool) -> tuple[tuple[float, float], ...]:
    """The known speeds, and then others if the shaft is one that shows. If not, any tone may pass for it."""
    near = 1 + Rules().speed_margin / 2
    margins = (near, Tolerances().furthest) if is_clear else (near,)
    return tuple((min(speeds) / margin, max(speeds) * margin) for margin in margins if speeds)


def _some_healthy(recordings: Sequence[Recording], stated: Sequence[float | None]) -> list[Recording]:
    running = (replace(each, rpm=rpm) for each, rpm in zip(recordings, stated, strict=True) if rpm != 0)
    healthy = [each for each in running if each.label in (None, NORMAL)]
    return healthy[:: len(healthy) // MOST_SEARCHED + 1]


def _found_speeds(recording: Recording, searching: Waveform) -> np.ndarray:
    """In its first windows, as if it stated none."""
    samples = SEARCH_BURSTS * searching.length(recording.sample_rate)
    start = replace(recording, bursts=recording.bursts[:SEARCH_BURSTS, :samples], rpm=None)
    return start.windows(searching).values[:, RPM]


def _shown_speeds(healthy: Sequence[Recording], searching: Waveform) -> list[float]:
    """Those that the recordings show clearly, if nearly all show one, and it is as stated."""
    shown = []
    for recording in healthy:
        found = _found_speeds(recording, searching)
        usual = recording.rpm or float(np.median(np.nan_to_num(found, nan=np.inf)))
        if (abs(found / usual - 1) < searching.tolerances.speed_error).mean() >= AGREEMENT:
            shown.append(usual)
    return shown if len(shown) >= AGREEMENT * len(healthy) else []


def _is_misled(healthy: Sequence[Recording], waveform: Waveform) -> bool:
    """Whether the search takes another tone for the shaft, such as a second order that drowns the first."""
    slowest, fastest = waveform.speeds[0]
    # A little slower than any recording, an overtone may come into the range.
    reach = slowest, fastest * (1 + Rules().speed_margin)
    searching = _bare(waveform, speeds=(reach,), tolerances=Tolerances(clear_half=np.inf))
    errors = (abs(_found_speeds(each, searching) / each.rpm - 1) for each in healthy if each.rpm)
    return any((error > Rules().speed_margin).mean() > 1 - AGREEMENT for error in errors)


def _is_traced(healthy: Sequence[Recording], waveform: Waveform) -> bool:
    """Whether the first harmonic of the one speed is clear, though its overtones are not."""
    strict = Tolerances(clear_overtone=Tolerances().clear_first)
    searching = _bare(waveform, rpm=waveform.rpm, shaft_shows=True, tolerances=strict)
    return all(np.isfinite(_found_speeds(each, searching)).mean() >= AGREEMENT for each in healthy)


def _bare(waveform: Waveform, **fields: Any) -> Waveform:
    """With the same windows, and none of the costlier features."""
    return Waveform(waveform.sample_rate, waveform.window, waveform.axes, **fields)
