from pathlib import Path

import click

from monitor.cli._runs import FILE, model_argument, refuse_overwriting


@click.command()
@model_argument
@click.option(
    "-o", "--output", type=FILE, required=True, help="A .csv for the matrix, or a .npz for all arrays."
)
def export(model_path: Path, output: Path) -> None:
    """Write a model's projection matrix. For class probabilities, see score --probabilities."""
    from monitor.data.model_file import load_model
    from monitor.reports.export import write_projection

    refuse_overwriting(output, model_path)
    write_projection(output, load_model(model_path))
    click.echo(f"Wrote {output}")
