import os
from collections.abc import Iterable, Sequence
from pathlib import Path

RECORDINGS = Path(os.environ.get("FAULTWATCH_DATA", Path(__file__).parents[2] / "shared" / "data"))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, each row as soon as it is measured."""
    print("|", " | ".join(header), "|")
    print("|" + "---|" * len(header))
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
