"""What the commands that read DATA have in common."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from monitor.data.reading import Reading

if TYPE_CHECKING:
    from monitor.core.model import Model
    from monitor.core.run import Run

FILE = click.Path(dir_okay=False, path_type=Path)
model_argument = click.argument(
    "model_path", metavar="MODEL", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
data_argument = click.argument("data", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))


def tell(message: str) -> None:
    click.echo(message, err=True)


def read_for(model: "Model", data: tuple[Path, ...], reading: Reading) -> list["Run"]:
    """The runs in the form that this model takes."""
    if model.waveform:
        from monitor.data.waveforms import read_windows

        return read_windows(data, model)

    from monitor.core.run import channel_key
    from monitor.data.tables import read_runs

    runs = read_runs(data, reading, model.period, tell)
    for run in runs:
        present = set(map(channel_key, run.channels))
        if absent := [name for name in model.channels if channel_key(name) not in present]:
            tell(f"{run.name} lacks {len(absent)} of the model's channels: {', '.join(absent[:10])}")
    return runs


def refuse_overwriting(output: Path, *inputs: Path) -> None:
    if output.exists() and any(output.samefile(path) for path in inputs):
        raise click.UsageError(f"{output} is also an input, and writing to it would destroy it")
