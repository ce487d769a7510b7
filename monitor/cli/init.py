from pathlib import Path

import click

import monitor


def shipped_configs() -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    package = Path(monitor.__file__).parent
    return package / "configs" if (package / "configs").is_dir() else package.parent / "configs"


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Copy the example configuration, dashboard, rules and deployment files to FOLDER.

    A file that is already there is kept.
    """
    configs = shipped_configs()
    for source in sorted(filter(Path.is_file, configs.rglob("*"))):
        target = folder / source.relative_to(configs)
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with target.open("xb") as copy:
                copy.write(source.read_bytes())
            click.echo(f"wrote {target}")
        except FileExistsError:
            click.echo(f"kept  {target}")
