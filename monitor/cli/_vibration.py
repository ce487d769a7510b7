"""The options of `train --vibration`."""

import functools
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from monitor.core.model import Model
    from monitor.core.run import Run
    from monitor.training.settings import Settings

POSITIVE = click.FloatRange(1e-9, 1e6)
OPTIONS: dict[str, dict[str, Any]] = {
    "bearing": {"metavar": "BEARING", "help": "6203, 6205, dimensions or defect orders, to locate defects."},
    "rpm": {"type": POSITIVE, "metavar": "RPM", "help": "The speed of signals that state none."},
    "window": {"type": click.IntRange(512, 2**20), "help": "Samples in a window.  [default: from the speed]"},
    "rise": {"type": POSITIVE, "metavar": "DB", "help": "The rise over healthy that alarms.  [default: 6]"},
    "unit": {"type": POSITIVE, "metavar": "G", "help": "The samples' unit, in g.  [default: 1]"},
    "eemd": {"is_flag": True, "default": None, "help": "Add EEMD energy shares to the features. Slow."},
}


def vibration_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Passes `vibration`: None without --vibration, else the fields of `Vibration` that were given."""

    @functools.wraps(command)
    def wrapper(vibration: bool, **arguments: Any) -> Any:
        given = {field: value for field in OPTIONS if (value := arguments.pop(field)) is not None}
        for field, value in given.items():
            if not vibration:
                raise click.UsageError(f"--{field} needs --vibration")
            if isinstance(value, float) and math.isnan(value):
                raise click.UsageError(f"--{field} must be a number")
        return command(vibration=given if vibration else None, **arguments)

    decorated: Callable[..., Any] = wrapper
    for field, option in reversed(OPTIONS.items()):
        decorated = click.option(f"--{field}", **option)(decorated)
    return click.option("--vibration", is_flag=True, help="DATA is a manifest of waveforms.")(decorated)


def read_vibration(
    paths: Sequence[Path], vibration: dict[str, Any], progress: Callable[[str], object]
) -> tuple[list["Run"], Callable[[list["Run"], "Settings"], "Model"]]:
    """The recordings' windows, and what fits a model to any part of them."""
    from monitor.data.waveforms import read_recordings
    from monitor.training.vibration import Vibration, choose_waveform, fit_windows

    progress("Reading the recordings")
    recordings, options = list(read_recordings(paths)), Vibration(**vibration)
    waveform = choose_waveform(recordings, options)
    runs = [recording.windows(waveform) for recording in recordings]
    return runs, functools.partial(fit_windows, waveform=waveform, vibration=options)


def train_vibration(
    paths: Sequence[Path], vibration: dict[str, Any], settings: "Settings", progress: Callable[[str], object]
) -> "Model":
    runs, fit = read_vibration(paths, vibration, progress)
    return fit(runs, settings)


def retrain_vibration(
    model: "Model", paths: Sequence[Path], extra: list["Run"], progress: Callable[[str], object]
) -> "Model":
    """With the same features and settings, on the recordings and on stored rows."""
    import msgspec

    from monitor.data.waveforms import read_windows
    from monitor.training.settings import Settings
    from monitor.training.vibration import Vibration, fit_windows

    assert model.waveform
    progress("Reading the recordings")
    settings = msgspec.convert(model.notes["settings"], Settings)
    vibration = msgspec.convert(model.notes["vibration"], Vibration)
    return fit_windows(read_windows(paths, model) + extra, settings, model.waveform, vibration)
