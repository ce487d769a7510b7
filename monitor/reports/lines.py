"""Plain lines for the terminal: never wrapped or cut, so that a tag's name can be searched for and copied."""

from collections.abc import Iterator, Sequence

import click
from rich.cells import cell_len


def say(*lines: str) -> None:
    """Names come from files and gateways, so control characters are spelled out."""
    for line in lines:
        click.echo("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line))


def columns(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows) if rows else ():
        yield "".join(
            f"  {c}{' ' * (width - cell_len(c))}" for c, width in zip(row, widths, strict=True)
        ).rstrip()
